package inspect

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/internal/planner"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// reprobeEvery is how often instances that are all well are asked for their handlers again.
	reprobeEvery = 30 * time.Second
	// keptFor is how long a failure stays a concern once it is over, or its task is paused.
	keptFor = 10 * time.Minute
)

// sentry watches one service's tasks.
type sentry struct {
	in      *Inspector
	service string
	report  atomic.Pointer[report]

	// busy is set during a look, which alone touches the fields below.
	busy      atomic.Bool
	instances []planner.Instance
	executors []api.Executor
	probedAt  time.Time
	// troubles and late are the ledger's last word.
	troubles []wire.Trouble
	late     []lateRequest
	// waiting has since when each task's first request has been seen to wait with none at work.
	waiting map[protocol.BatchID]int64
	// orphaned says that the timetable has only the tasks that [sentry.orphans] judges.
	orphaned bool
	timetable
}

// report is the result of a look.
type report struct {
	concerns  []api.Concern
	gaps      []api.Gap
	instances int
	// cut says that the ledger has more trouble than it has told.
	cut bool
}

func (s *sentry) look(ctx context.Context, c *catalog) *report {
	if s.in.beyondReach(s.service) {
		return &report{concerns: s.orphans(c), gaps: gapsOf(s.service, errBeyondReach(s.service)), instances: len(s.in.executors(ctx, s.service))}
	}
	if s.orphaned {
		s.timetable, s.orphaned = timetable{}, false
	}
	s.follow(c.byService[s.service], s.in.zoneOf)
	err := s.read(ctx)
	g, _ := errors.AsType[*gap](err)
	ledgerless := g != nil && g.cause == api.NoLedger
	s.probe(ctx, err != nil)
	r := &report{instances: len(s.executors), cut: len(s.troubles) >= wire.MaxTroubles}
	if !ledgerless {
		r.gaps = gapsOf(s.service, err)
	}

	overdue := map[string]bool{}
	for i := range s.watched {
		w := &s.watched[i]
		var wait *api.Wait
		if w.Enabled {
			wait = obstacle(w.Task, s.executors)
		}
		switch recorded := !ledgerless && w.Mode != task.ModeBroadcast; {
		case !recorded:
			if wait == nil && w.Enabled && w.Mode != task.ModeBroadcast && !slices.ContainsFunc(s.executors, isMinimal) {
				wait = &api.Wait{Cause: api.NoLedger, Detail: "its service's executors have no ledger, and take only broadcasts"}
			}
			s.presume(w, wait == nil)
		case err != nil:
			if s.presume(w, false); wait == nil && w.Enabled {
				wait = &api.Wait{Cause: api.Unreachable, Detail: "its ledger cannot be read: " + r.gaps[0].Error}
			}
		}
		switch stuck := w.latest.stuck(now()+s.offset, wait); {
		case stuck != nil && (!w.overdue || stuck.Cause != api.Missed):
			overdue[w.ID] = true
			r.concerns = append(r.concerns, w.late(protocol.BatchID{TaskID: w.ID, TriggerTime: w.latest.instant}, w.latest.instant, stuck))
		case w.overdue:
			overdue[w.ID] = true
			r.concerns = append(r.concerns, w.late(protocol.BatchID{TaskID: w.ID, TriggerTime: w.due}, w.due, wait))
		case wait != nil:
			concern := w.concern(api.Waiting)
			concern.Cause, concern.Detail = wait.Cause, wait.Detail
			r.concerns = append(r.concerns, concern)
		}
	}
	for _, l := range s.late {
		if e := c.find(l.id.TaskID); e != nil && !overdue[e.ID] && (l.child || e.ExecutorService == s.service) {
			overdue[e.ID] = true
			wait := &api.Wait{Cause: api.Unreachable, Detail: "its parent has succeeded, and no dispatcher could store the run in its own ledger"}
			if !l.child {
				wait = obstacle(e.Task, s.executors)
			}
			concern := e.late(l.id, l.since, wait)
			concern.SeenOn = s.service
			r.concerns = append(r.concerns, concern)
		}
	}
	r.concerns = append(r.concerns, s.marks(c, err == nil)...)
	return r
}

func isMinimal(x api.Executor) bool { return x.State == api.Minimal }

// orphans returns the concerns about an embedded service's tasks that are in lists which none of its replicas reads.
func (s *sentry) orphans(c *catalog) (concerns []api.Concern) {
	if !s.orphaned {
		s.timetable, s.orphaned = timetable{}, true
	}
	var entries []*entry
	if peers, _ := s.in.everyone(); !s.in.cfg.Self.ServesOnly && len(s.in.service(s.service).listed()) == 0 {
		entries = slices.DeleteFunc(slices.Clone(c.byService[s.service]), func(e *entry) bool {
			return !e.Enabled || slices.ContainsFunc(peers, func(p Peer) bool { return p.Serves == s.service && slices.Contains(p.Lists, e.list.Key) })
		})
	}
	s.follow(entries, s.in.zoneOf)
	wait := &api.Wait{Cause: api.Blocked, Detail: "its service is embedded, and none of the replicas reads this list"}
	for i := range s.watched {
		w := &s.watched[i]
		concern := w.concern(api.Waiting)
		if s.presume(w, false); w.overdue {
			concern = w.late(protocol.BatchID{TaskID: w.ID, TriggerTime: w.due}, w.due, wait)
		}
		concern.Cause, concern.Detail = wait.Cause, wait.Detail
		concerns = append(concerns, concern)
	}
	return concerns
}

func (e *entry) late(id protocol.BatchID, due int64, wait *api.Wait) api.Concern {
	concern := e.concern(api.Overdue)
	concern.BatchID, concern.At = id.String(), due
	switch {
	case wait != nil:
		concern.Cause, concern.Detail = wait.Cause, wait.Detail
	default:
		concern.Cause, concern.Detail = api.Undelivered, "no executor has started it: an earlier run may hold the task, or the executors are full"
	}
	return concern
}

// read asks the ledger for what has failed, been slow or not started.
func (s *sentry) read(ctx context.Context) error {
	since := now() + s.offset - keptFor.Milliseconds()
	answer, err := s.in.sync(ctx, s.service, wire.Sync{Tasks: []wire.TaskSync{}, Pending: true, Trouble: &wire.TroubleQuery{Since: since}})
	if err != nil {
		return err
	}
	s.troubles, s.offset = answer.Trouble, answer.Now-now()
	if err := errors.Join(s.readRequests(ctx, answer.Pending), s.readSchedules(ctx)); err != nil {
		return err
	}
	s.readAt = answer.Now
	return nil
}

func (s *sentry) probe(ctx context.Context, troubled bool) {
	instances := s.in.service(s.service).listed()
	well := !troubled && !slices.ContainsFunc(s.executors, func(x api.Executor) bool { return x.State == api.Down || x.State == api.NotReady })
	if r := s.report.Load(); r != nil && slices.ContainsFunc(r.concerns, func(c api.Concern) bool { return c.Cause != "" }) {
		well = false
	}
	if !well || s.service == s.in.cfg.Self.Serves || time.Since(s.probedAt) > reprobeEvery || !reflect.DeepEqual(instances, s.instances) {
		s.instances, s.executors, s.probedAt = instances, s.in.executors(ctx, s.service), time.Now()
	}
}

// marks returns the concerns about runs that failed, were slow or are stuck.
func (s *sentry) marks(c *catalog, hasLedger bool) (concerns []api.Concern) {
	recent := now() + s.offset - keptFor.Milliseconds()
	for _, t := range append(s.in.heard.troubles(s.service, c, hasLedger), s.troubles...) {
		e := c.find(t.TaskID)
		if e == nil || e.ExecutorService != s.service {
			continue
		}
		if m := t.Stuck; m != nil && !m.Over {
			concern := e.concern(api.Stuck)
			concern.BatchID, concern.At, concern.Detail = m.BatchID, m.At, m.Error
			concerns = append(concerns, concern)
		}
		for kind, m := range map[api.Kind]*wire.Mark{api.Failed: t.Failed, api.Slow: t.Slow} {
			if m == nil || (m.At < recent && (m.Over || !e.Enabled || (kind == api.Slow && e.WarnAfter == 0))) {
				continue
			}
			concern := e.concern(kind)
			concern.BatchID, concern.At, concern.Count, concern.Over, concern.Detail = m.BatchID, m.At, m.Count, m.Over, m.Error
			if kind == api.Slow && e.WarnAfter > 0 {
				concern.Detail = "warnAfter: " + e.WarnAfter.String()
			}
			concerns = append(concerns, concern)
		}
	}
	return concerns
}
