package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

const timersPerPage = 50

// overdue is listed like a state. It is those waiting timers whose time has come.
const overdue wire.TimerState = "overdue"

// timersOf is a task whose timers a page shows, and the service in whose ledger they are.
type timersOf struct {
	TaskID, Service, Name string
	// Listed says that the task has a page.
	Listed bool
}

// whose leaves a task that cannot be read without a name and without links. Its timers are there all the same.
func (c *console) whose(ctx context.Context, taskID, service string) timersOf {
	task, err := c.service.Task(ctx, taskID)
	if err != nil {
		return timersOf{TaskID: taskID, Service: service, Name: taskID}
	}
	return timersOf{TaskID: taskID, Service: cmp.Or(service, task.Service), Name: cmp.Or(task.Name, taskID), Listed: true}
}

// Link leads to the list of the task's timers.
func (t timersOf) Link() string { return link("timers", nil, "task", t.TaskID, "service", t.Service) }

// KeyLink leads to one of them.
func (t timersOf) KeyLink(key string) string {
	return link("timer", nil, "task", t.TaskID, "service", t.Service, "key", key)
}

type timersData struct {
	timersOf
	// Here counts those in this ledger, and Others those of the same task in further ones.
	Here   api.TaskTimers
	Others []api.TaskTimers
	Tiles  []timerTile

	State    wire.TimerState
	From, To int64
	After    string
	Page     api.TimerPage
}

// timers draws the tasks that have timers, or the timers of one.
func (c *console) timers(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	if query.Get("task") == "" {
		counts, err := c.service.TimerCounts(r.Context(), api.TimerCountsQuery{})
		v.now = counts.Now
		return page{name: "timertasks", Title: v.say("nav.timers"), Section: "timers", Refresh: usualRefresh, Missing: counts.Missing, Data: counts}, err
	}
	d := timersData{State: wire.TimerState(query.Get("state")), After: query.Get("after")}
	var err error
	if d.From, err = v.parseField(query.Get("from")); err != nil {
		return page{}, err
	}
	if d.To, err = v.parseField(query.Get("to")); err != nil {
		return page{}, err
	}
	var reads sync.WaitGroup
	reads.Go(func() { d.timersOf = c.whose(r.Context(), query.Get("task"), query.Get("service")) })
	counts, err := c.service.TimerCounts(r.Context(), api.TimerCountsQuery{TaskID: query.Get("task"), Service: query.Get("service")})
	if reads.Wait(); err != nil {
		return page{}, err
	}
	v.now = counts.Now
	d.place(counts.Tasks)
	if d.State == "" {
		if d.State = wire.TimerWaiting; d.Here.Waiting.N == 0 && d.Here.Failed.N > 0 {
			d.State = wire.TimerFailed
		}
	}
	if q := d.query(counts.Now); q.To == 0 || q.From <= q.To {
		if d.Page, err = c.service.Timers(r.Context(), q); err != nil {
			return page{}, err
		}
	}
	d.Tiles = v.timerTiles(d.Here.TimerTally, url.Values{"task": {d.TaskID}, "service": {query.Get("service")}})
	for i := range d.Tiles {
		d.Tiles[i].Current = d.Tiles[i].State == d.State
	}
	return page{name: "timers", Title: v.say("timers.of", d.Name), Section: "timers", Refresh: usualRefresh,
		Missing: gaps(counts.Missing, d.Page.Missing), Data: d}, nil
}

// place sorts the counts by ledger. A task in no list has no service of its own, so it gets the first that has timers.
func (d *timersData) place(all []api.TaskTimers) {
	for _, t := range all {
		if d.Service = cmp.Or(d.Service, t.Service); t.Service == d.Service {
			d.Here = t
		} else {
			d.Others = append(d.Others, t)
		}
	}
}

func (d *timersData) query(now int64) api.TimerQuery {
	q := api.TimerQuery{TaskID: d.TaskID, Service: d.Service, State: d.State, From: d.From, To: d.To, After: d.After, Limit: timersPerPage}
	if q.To != 0 && q.To%second == 0 { // the list shows whole seconds, and a timer is seldom due at the start of one
		q.To += second - 1
	}
	if d.State == overdue {
		q.State, q.To = wire.TimerWaiting, min(cmp.Or(q.To, now), now)
	}
	return q
}

// timerTile counts the timers in one state.
type timerTile struct {
	State wire.TimerState
	Count api.Count
	// Tone is the status whose colour it has, if any, and Note a few words below the count.
	Tone, Icon, Note, Link string
	Current                bool
}

// timerTiles has a tile for each state. Given the query that names a task, each leads to its list.
func (v *viewer) timerTiles(t api.TimerTally, query url.Values) []timerTile {
	tiles := []timerTile{
		{State: wire.TimerWaiting, Count: t.Waiting, Tone: pending, Icon: "timer"},
		{State: overdue, Count: t.Overdue, Tone: overdueTone(t), Icon: "clock", Note: v.say("timers.overdueBy", v.duration(t.OverdueMs))},
		{State: wire.TimerRunning, Count: t.Running, Tone: running, Icon: "play"},
		{State: wire.TimerFailed, Count: t.Failed, Tone: "failed", Icon: "cross", Note: v.say("timers.lastFailed", v.relative(min(t.LastFailed, v.now)))},
	}
	if t.FirstDue > v.now {
		tiles[0].Note = v.say("timers.nextDue", v.relative(t.FirstDue))
	}
	for i := range tiles {
		tile := &tiles[i]
		if tile.Link = "timers"; query != nil {
			tile.Link = link("timers", query, "state", tile.State)
		}
		if tile.Count.N == 0 {
			tile.Tone, tile.Note = "", ""
		}
	}
	return tiles
}

// tabs returns the tiles of a task's timers in one ledger.
func (v *viewer) tabs(t api.TaskTimers) []timerTile {
	return v.timerTiles(t.TimerTally, url.Values{"task": {t.TaskID}, "service": {t.Service}})
}

// tally returns the tiles that count any timers, of one task or with no ID of all.
func (v *viewer) tally(t *api.TimerTally, taskID string) []timerTile {
	if t == nil {
		return nil
	}
	var query url.Values
	if taskID != "" {
		query = url.Values{"task": {taskID}}
	}
	return slices.DeleteFunc(v.timerTiles(*t, query), func(tile timerTile) bool { return tile.Count.N == 0 })
}

// overdueTone warns only after a minute, as a concern does. A busy task always has a few that are overdue by a moment.
func overdueTone(t api.TimerTally) string {
	if t.OverdueMs > minute {
		return string(api.Overdue)
	}
	return pending
}

func count(c api.Count) string {
	if c.Capped {
		return number(c.N) + "+"
	}
	return number(c.N)
}

// usesTimers says that a task has timers, or has lately had some.
func usesTimers(t api.Task) bool {
	return t.Timers != nil || slices.ContainsFunc(t.Recent, func(run wire.RunSummary) bool { return run.Kind() == wire.KindTimer })
}

// onlyTimers says that it has no schedule besides.
func onlyTimers(t api.Task) bool {
	return usesTimers(t) && !scheduled(t.Schedule) && len(t.After) == 0
}

func scheduled(s api.Schedule) bool {
	return s.Cron != "" || s.EveryMs != 0 || s.FixedDelayMs != 0 || s.At != 0
}
