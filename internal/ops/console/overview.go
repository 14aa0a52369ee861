package console

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
)

// shownConcerns is how many the overview lists before it folds the rest away.
const shownConcerns = 6

// kinds always have a tile. The others have one while they have a concern.
var kinds = []api.Kind{api.Failed, api.Stuck, api.Overdue, api.Waiting, api.Slow, api.Rejected}

type overviewData struct {
	api.Overview
	Tiles []tile
	// Only is the one kind that is listed, if its tile was chosen.
	Only          api.Kind
	Shown, Folded []api.Concern
	// Cut are the tiles that count more than is listed here.
	Cut   []tile
	Trend trend
}

// tile counts the concerns of one kind. Link leads to as many rows, and All to where they are if the overview has too many.
type tile struct {
	Kind      api.Kind
	Count     int
	Link, All string
}

func newTile(kind api.Kind, count int, ofTimers bool) tile {
	t := tile{Kind: kind, Count: count, Link: link("./", nil, "kind", kind), All: "cluster"}
	switch {
	case kind == api.Rejected: // an entry that has never been in force is no task
		t.All = "list"
	case ofTimers: // their task may be in no list, or have a concern of this kind about its runs too
		t.All = link("tasks", nil, "state", kind)
	case !kind.OfList() && !kind.OfService():
		t.Link = link("tasks", nil, "state", kind)
		t.All = t.Link
	}
	return t
}

// arrange sorts the concerns into tiles and rows.
func (d *overviewData) arrange(only api.Kind) {
	listed, ofTimers := map[api.Kind]int{}, map[api.Kind]bool{}
	for _, concern := range d.Concerns {
		listed[concern.Kind]++
		ofTimers[concern.Kind] = ofTimers[concern.Kind] || concern.Timers
	}
	if listed[only] > 0 {
		d.Only = only
	}
	further := slices.DeleteFunc(slices.Clone(health.Gravity), func(k api.Kind) bool { return d.Counts[k] == 0 || slices.Contains(kinds, k) })
	for _, kind := range slices.Concat(kinds, further) {
		t := newTile(kind, d.Counts[kind], ofTimers[kind])
		if d.Tiles = append(d.Tiles, t); t.Count > listed[kind] && cmp.Or(d.Only, kind) == kind {
			d.Cut = append(d.Cut, t)
		}
	}
	if d.Only != "" {
		d.Shown = slices.DeleteFunc(slices.Clone(d.Concerns), func(c api.Concern) bool { return c.Kind != only })
		return
	}
	shown := min(len(d.Concerns), shownConcerns)
	d.Shown, d.Folded = d.Concerns[:shown], d.Concerns[shown:]
}

func (c *console) overview(r *http.Request, v *viewer) (page, error) {
	var d overviewData
	var err error
	var reads sync.WaitGroup
	reads.Go(func() { d.Trend = c.trend(r, v, "./", "", "1h") })
	d.Overview, err = c.service.Overview(r.Context())
	reads.Wait()
	if err != nil {
		return page{}, err
	}
	v.now = d.Now
	env := d.Env
	c.env.Store(&env)
	d.arrange(api.Kind(r.URL.Query().Get("kind")))
	return page{name: "overview", Title: v.say("nav.overview"), Section: "overview", Refresh: usualRefresh,
		Missing: gaps(d.Missing, d.Trend.missing), Data: d}, nil
}

func (c *console) cluster(r *http.Request, v *viewer) (page, error) {
	cluster, err := c.service.Cluster(r.Context())
	if err != nil {
		return page{}, err
	}
	v.now = cluster.Now
	return page{name: "cluster", Title: v.say("nav.cluster"), Section: "cluster", Refresh: usualRefresh,
		Missing: cluster.Missing, Data: cluster}, nil
}
