package console

import (
	"net/http"
	"sync"

	"github.com/nacron/nacron/internal/api"
)

// shownConcerns is how many the overview lists before it folds the rest away.
const shownConcerns = 6

var kinds = []api.Kind{api.Failed, api.Stuck, api.Overdue, api.Waiting, api.Slow, api.Rejected}

type overviewData struct {
	api.Overview
	Kinds         []api.Kind
	Shown, Folded []api.Concern
	Trend         trend
}

func (c *console) overview(r *http.Request, v *viewer) (page, error) {
	d := overviewData{Kinds: kinds}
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
	shown := min(len(d.Concerns), shownConcerns)
	d.Shown, d.Folded = d.Concerns[:shown], d.Concerns[shown:]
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
