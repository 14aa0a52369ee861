package monitor

import (
	"context"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
)

// failuresPerLook bounds the tasks whose last failed timer one look reads, since each takes a request.
const failuresPerLook = 10

// timerWatch keeps the counts of the timers in one service's ledger. Only that service's look touches it.
type timerWatch struct {
	service string
	ledgers *TimerLedgers
	clock   *Clock

	reading *timerReading
	// readAt is when the reading was taken, by this dispatcher's clock. catalog and changes are as they were then.
	readAt  int64
	catalog *Catalog
	changes int
	// moving says that the counts were not those of the reading before.
	moving bool
}

// stale says that the counts are to be read. While nothing happens that is only every 10 s, since the executors' own
// polling takes most of what an idle service may ask of its database.
func (w *timerWatch) stale(c *Catalog) bool {
	_, changes := w.ledgers.seen(w.service)
	age, r := w.clock.Now()-w.readAt, w.reading
	if c != w.catalog || changes != w.changes || age < 0 || age > w.clock.overdueAfter/6 {
		return true
	}
	return r != nil && (w.moving || r.unreadFor > 0 || slices.ContainsFunc(r.Counts, func(t wire.TimerCounts) bool { return t.FirstDue > r.Now && t.FirstDue <= r.Now+age }))
}

// look is given the service's executors, and the error with which its ledger has just failed, if it has. It returns
// the error of its own request, if it has made one.
func (w *timerWatch) look(ctx context.Context, c *Catalog, executors []api.Executor, failed error) (err error) {
	if failed == nil && slices.ContainsFunc(executors, func(x api.Executor) bool { return x.Timers }) {
		if !w.stale(c) {
			return nil
		}
		if err = w.read(ctx, c); err == nil {
			return nil
		}
	}
	if w.reading != nil { // the timers are still there
		last := *w.reading
		last.unreadFor, w.reading = max(1, w.clock.Now()-w.readAt), &last
	}
	if g, _ := errors.AsType[*gap](err); g != nil && g.cause == api.NoTimers { // an instance was replaced since it told
		return nil
	}
	return err
}

// lookAlone is the whole look at a service that has no task.
func (w *timerWatch) lookAlone(ctx context.Context, c *Catalog) *report {
	if w.stale(c) {
		var executors []api.Executor
		err := w.ledgers.lookUp(ctx, w.service)
		if err == nil {
			executors = w.ledgers.services.executors(ctx, w.service)
		}
		_ = w.look(ctx, c, executors, err) // it has no task that could be called unknown
	}
	r := w.reading
	// One that stays away has been shut down for good.
	return &report{timers: r, finished: r == nil || len(r.Counts) == 0 || r.unreadFor > health.KeptFor.Milliseconds()}
}

func (w *timerWatch) read(ctx context.Context, c *Catalog) error {
	_, changes := w.ledgers.seen(w.service)
	answer, err := w.ledgers.ask(ctx, w.service, wire.Timers{Counts: &wire.TimerCountsQuery{UpTo: api.DefaultTimerCount}})
	if err != nil {
		return err
	}
	before, r := w.reading, &timerReading{service: w.service, TimersAnswer: answer, upTo: api.DefaultTimerCount, latest: map[string]*wire.Timer{}}
	if before == nil {
		before = &timerReading{}
	}
	w.readAt, w.catalog, w.changes, w.moving = w.clock.Now(), c, changes, !slices.Equal(before.Counts, r.Counts)
	left := failuresPerLook
	for _, counts := range r.Counts {
		switch known := before.latest[counts.TaskID]; {
		case counts.Failed == 0:
		case known != nil && known.Due == counts.LastFailed:
			r.latest[counts.TaskID] = known
		case left > 0:
			left--
			// Without it the concern has only the count.
			page, _ := w.ledgers.ask(ctx, w.service, wire.Timers{List: &wire.TimerListQuery{TaskID: counts.TaskID, State: wire.TimerFailed, From: counts.LastFailed, Limit: 1}})
			if len(page.Timers) > 0 {
				r.latest[counts.TaskID] = &page.Timers[0]
			}
		}
	}
	w.reading = r
	return nil
}
