package monitor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
)

const (
	roundEvery = 3 * time.Second
	// roundPatience is how long a round waits for a service before it goes by what it last knew of it.
	roundPatience = time.Second
	// changeSettlesIn lets the planner hear of a change first, and spaces the rounds out.
	changeSettlesIn = 250 * time.Millisecond
	// surveyEvery is how often a service that has no task is asked whether it has timers, in misfire thresholds.
	surveyEvery = 5
)

// Watcher owns what needs attention. Every few seconds it has each service looked at, and sums that up as a [Round].
type Watcher struct {
	lists    *Lists
	peers    *Peers
	services *Services
	clock    *Clock
	ledgers  *TimerLedgers
	status   plannerStatus
	endings  endings
	// watches has a *serviceWatch for each service's name.
	watches sync.Map
	fixed   []string
	// surveyed is the catalog by which the services that have no task were last looked for, at surveyedAt.
	surveyed   *Catalog
	surveyedAt int64

	changed signal
	wanted  atomic.Bool
	// begun is closed after the first round.
	begun  chan struct{}
	latest atomic.Pointer[Round]
}

// Want has the ledgers watched from now on. Until then, Run sends no request unless a list has alerts.
func (w *Watcher) Want() {
	w.wanted.Store(true)
	w.changed.raise()
}

// Run calls fn with each round until ctx ends. It calls woke after any change and every few seconds, even while nothing
// is watched.
func (w *Watcher) Run(ctx context.Context, woke func(), fn func(*Round)) {
	var looking sync.WaitGroup
	defer looking.Wait()
	defer w.latest.Store(nil)
	begin := sync.OnceFunc(func() { close(w.begun) })
	since, timers := firstSeen{}, &health.TimerJudge{OverdueAfter: w.clock.overdueAfter, Patience: w.clock.overdueAfter / 4}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
			time.Sleep(changeSettlesIn)
		case <-time.After(roundEvery):
		}
		woke()
		lists := w.lists.All()
		if len(lists) == 0 || (!w.wanted.Load() && w.latest.Load() == nil && !slices.ContainsFunc(lists, hasAlerts)) {
			continue
		}
		c := w.lists.Catalog()
		round := w.sumUp(c, w.lookRound(ctx, c, &looking), timers)
		if ctx.Err() != nil { // its requests were cut short, which says nothing of the services
			return
		}
		since = since.date(round.Concerns, w.clock.Now())
		round.order()
		w.latest.Store(round)
		begin()
		fn(round)
	}
}

// Survey returns one round, for a caller that does not watch. It cannot tell what only shows over time, such as an
// instance that has left.
func (w *Watcher) Survey(ctx context.Context) *Round {
	c := w.lists.Catalog()
	watches := make([]*serviceWatch, len(c.services))
	Each(c.services, func(i int, name string) {
		s := w.newServiceWatch(name)
		s.once = true
		s.look(ctx, c) // this finds out which runs the next is to read
		s.report.Store(s.look(ctx, c))
		watches[i] = s
	})
	round := w.sumUp(c, watches, &health.TimerJudge{OverdueAfter: w.clock.overdueAfter})
	round.order()
	return round
}

func hasAlerts(l List) bool { return l.Alerts != nil }

// watched returns the catalog's services, and then those that have no task and may have timers all the same: this
// process's own, and those that were seen to have some. Now and then it adds every other that it knows by name.
func (w *Watcher) watched(c *Catalog) []string {
	taskless := []string{w.peers.self.Serves}
	if now := w.clock.Now(); c != w.surveyed || now-w.surveyedAt > surveyEvery*w.clock.overdueAfter {
		w.surveyed, w.surveyedAt, taskless = c, now, append(taskless, w.fixed...)
		for _, l := range c.lists {
			taskless = append(taskless, l.FormerServices...)
		}
	}
	for key, stored := range w.watches.Range {
		name, s := key.(string), stored.(*serviceWatch)
		switch r := s.report.Load(); {
		case c.byService[name] != nil || slices.Contains(taskless, name):
		case r == nil || r.timers != nil && !r.finished: // with no report, its first look is under way
			taskless = append(taskless, name)
		default:
			w.watches.Delete(name)
		}
	}
	taskless = slices.DeleteFunc(taskless, func(name string) bool { return name == "" || c.byService[name] != nil })
	return slices.Concat(c.services, slices.Compact(slices.Sorted(slices.Values(taskless))))
}

// lookRound has each service looked at that is not being already, and returns their watches.
func (w *Watcher) lookRound(ctx context.Context, c *Catalog, looking *sync.WaitGroup) []*serviceWatch {
	services := w.watched(c)
	watches, done, started := make([]*serviceWatch, len(services)), make(chan struct{}, len(services)), 0
	for i, name := range services {
		stored, _ := w.watches.LoadOrStore(name, w.newServiceWatch(name))
		s := stored.(*serviceWatch)
		if watches[i] = s; s.busy.CompareAndSwap(false, true) {
			started++
			looking.Go(func() {
				s.report.Store(s.look(ctx, c))
				s.busy.Store(false)
				done <- struct{}{}
			})
		}
	}
	for enough := time.After(roundPatience); started > 0; started-- {
		select {
		case <-done:
		case <-enough:
			return watches
		}
	}
	return watches
}

// stuck returns the concern about the run that holds a task up in the latest round, if it has one.
func (w *Watcher) stuck(taskID string) *api.Concern {
	if r := w.latest.Load(); r != nil {
		if i := slices.IndexFunc(r.Concerns, func(c api.Concern) bool {
			return c.Kind == api.Stuck && c.TaskID == taskID && c.Cause != api.Replaced && !c.Timers
		}); i >= 0 {
			return &r.Concerns[i]
		}
	}
	return nil
}

// round returns the latest round. Just after the start it waits for the first.
func (w *Watcher) round(ctx context.Context) (*Round, error) {
	select {
	case <-w.begun:
		if round := w.latest.Load(); round != nil {
			return round, nil
		}
	case <-ctx.Done():
	case <-time.After(callPatience):
	}
	return nil, api.Errorf(api.Unavailable, "the dispatcher is not running, or has not read its lists yet")
}

// RunEnded takes in the outcome of a shard on an executor that has no ledger.
func (w *Watcher) RunEnded(e planner.Ending) {
	if w.latest.Load() != nil { // or nobody would read it, or forget it
		w.endings.add(e, w.clock.Now())
	}
}
