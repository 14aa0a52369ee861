package planner

import (
	"fmt"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// reading is a question about one task of a workflow, which the track of another has for that task's ledger. It keeps its
// last answer.
type reading struct {
	job *job
	// question reads, and may store a request or give a position.
	question wire.TaskSync
	waiter   *ticket
	underWay bool

	// state is the answer to asked, or nil before the first. It may have more runs than were asked for.
	asked        wire.TaskSync
	state        *wire.TaskState
	askedAt      time.Duration
	prunedBefore int64
	svc          *service
	generation   int
}

// answered says that it has an answer from the ledger that the service still has.
func (r *reading) answered() bool { return r.state != nil && r.generation == r.svc.ledger.generation }

// since says that it has one which was asked for at that time or later.
func (r *reading) since(at time.Duration) bool { return r.answered() && r.askedAt >= at }

// ask has the question put at that time, or soon after, and the waiter planned when that has ended.
func (r *reading) ask(at time.Duration, waiter *ticket, question wire.TaskSync) {
	if r.underWay || !waiter.due(at) {
		return
	}
	// A task that has moved leaves its earlier instants to the service that it had.
	t := find(r.job.tracks, func(t *track) bool {
		if question.Results && t.task.retired() {
			p := t.view.line.at(question.Instants[0])
			return p != nil && p.service == t.task.svc.name
		}
		return false
	})
	if t == nil {
		t = r.job.current()
	}
	if t == nil {
		return
	}
	// While nobody can answer, a queue would only fill with the questions of runs that are long gone.
	s := t.task.svc
	if !s.ledger.sure() || !s.pool.any(func(in *instance) bool { return in.workflows && s.pool.serves(in) }) {
		waiter.wakeAt(waiter.now + askAgainAfter)
		return
	}
	question.TaskID = r.job.id
	r.question, r.waiter, r.underWay, s.reader.queue = question, waiter, true, append(s.reader.queue, r)
}

// agreed reports whether the answer has the task on the schedule that this dispatcher has. Otherwise one of the two is
// about to hear of an edit, and neither can tell which instants the task has.
func (r *reading) agreed() bool {
	j, stored := r.job, ""
	if n := len(r.state.Periods); n > 0 {
		stored = r.state.Periods[n-1].Schedule
	}
	if stored != j.latest().text && j.zoned && !j.pinned { // it has no track here that would learn the zone
		j.keepZone(r.line())
	}
	// The ledger may also have yet to hear of an edit that has been undone, and of the instants that this had.
	t := j.trackOn(r.svc.name, false)
	unheard := t != nil && t.task.responsible(false) &&
		(t.agreement.reported != j.version || (t.view.state != nil && t.view.state.Revision > r.state.Revision))
	return stored == j.latest().text && !unheard
}

func (r *reading) line() timeline {
	return r.job.p.tables.timeline(r.state.Periods, r.job.latest().timetable)
}

// mayBeElsewhere says that the service had another ledger at the instant, which may yet come back.
func (r *reading) mayBeElsewhere(instant int64) bool {
	c := &r.svc.ledger
	return c.former != nil && c.former.id != c.id && c.now-c.chosenAt < undoWithin && instant < r.svc.instant(c.chosenAt)
}

// owes reports whether the task's schedule will yet give an instant a record.
func (r *reading) owes(instant int64) bool {
	if instant <= r.state.Settled || instant < r.prunedBefore {
		return false
	}
	line := r.line()
	return line.at(instant) != nil || (len(line) > 0 && instant > line.current().known)
}

// unreadable says why this dispatcher cannot read a task's ledger and what to change, or is empty. It leaves out what
// mends by itself, such as a service that is down.
func unreadable(j *job) string {
	t, service := j.current(), j.def.ExecutorService
	if t == nil {
		return fmt.Sprintf("this dispatcher has no secret, so it cannot read %q in the service %q: give both services the same secret", j.id, service)
	}
	switch pool := &t.task.svc.pool; {
	case t.task.hosted() && pool.found && len(pool.instances) == 0:
		return fmt.Sprintf("the service %q has no port, so %q cannot be read from outside it: give it Secret and Port", service, j.id)
	case pool.level == Minimal:
		return fmt.Sprintf("the executors of %q have no ledger, so there is no outcome of %q to wait for", service, j.id)
	case pool.any(func(in *instance) bool { return in.passed }) && !pool.any(func(in *instance) bool { return in.workflows }):
		return fmt.Sprintf("the executors of %q are too old for workflows, so %q cannot be read: upgrade them", service, j.id)
	}
	return ""
}

// reader gathers the readings for one ledger into few requests. They go apart from the tracks' own syncs, so that a step
// does not wait behind those, and only to executors that know workflows, since any other would answer that nothing has run.
type reader struct {
	queue              []*reading
	underWay, failures int
}

// send returns when it is to be called again.
func (y *reader) send(s *service) time.Duration {
	for len(y.queue) > 0 && y.underWay < syncsAtOnce && s.pool.level == Full && s.ledger.sure() {
		targets, trusted := s.pool.targets(true, nil, nil)
		switch {
		case len(targets) == 0:
			return Never
		case s.syncer.resumeAt > s.now:
			return s.syncer.resumeAt
		}
		y.fill(s.send(s.syncTarget(targets, trusted), &wire.Sync{Env: s.cfg.Env}))
	}
	return Never
}

// fill gives each task one part of the sync, however many steps ask about it. After a failure it takes fewer, in case
// their results were too much for the time.
func (y *reader) fill(r *Request) {
	places, runs, results := map[string]int{}, 0, 0
	most := max(1, wire.MaxSyncResults>>min(2*y.failures, 8))
	y.queue = slices.DeleteFunc(y.queue, func(next *reading) bool {
		q := next.question
		if len(r.readings) > 0 && (len(r.Sync.Tasks) == wire.MaxSyncTasks || runs+q.Named() > wire.MaxSyncRuns) {
			return false
		}
		i, shared := places[q.TaskID]
		merged, before := q, wire.TaskSync{}
		if shared {
			before = r.Sync.Tasks[i]
			if merged, shared = merge(before, q); !shared {
				return false
			}
		}
		if more := withResults(merged) - withResults(before); more > 0 && results+more > most {
			return false
		}
		runs, results = runs+merged.Named()-before.Named(), results+withResults(merged)-withResults(before)
		if r.readings = append(r.readings, next); shared {
			r.Sync.Tasks[i] = merged
		} else {
			places[q.TaskID], r.Sync.Tasks = len(r.Sync.Tasks), append(r.Sync.Tasks, q)
		}
		return true
	})
	y.underWay++
}

func withResults(q wire.TaskSync) int {
	if q.Results {
		return len(q.Instants)
	}
	return 0
}

// merge joins two questions about one task, if one part of a sync can hold both.
func merge(x, y wire.TaskSync) (wire.TaskSync, bool) {
	switch {
	case y.Through != 0 && x.Through != 0, y.Position != nil && x.Position != nil, y.IfRevision != nil && x.IfRevision != nil && *x.IfRevision != *y.IfRevision:
		return x, false
	case y.Through != 0:
		x.After, x.Through = y.After, y.Through
	case y.Position != nil:
		x.Position = y.Position
	case y.IfRevision != nil:
		x.IfRevision = y.IfRevision
	}
	x.Instants, x.Results = slices.Compact(slices.Sorted(slices.Values(slices.Concat(x.Instants, y.Instants)))), x.Results || y.Results
	for _, request := range y.Requests {
		if !slices.ContainsFunc(x.Requests, func(r wire.Request) bool { return r.Part == request.Part }) {
			x.Requests = append(slices.Clip(x.Requests), request)
		}
	}
	return x, true
}

// learn takes in the reply to a sync of readings, and has their waiters planned whatever came of it.
func (y *reader) learn(r *Request, reply Reply) {
	s, states := r.svc, map[string]*wire.TaskState{}
	y.underWay--
	if y.failures++; s.accepts(r, reply) && reply.Sync.Workflows {
		y.failures = 0
		for i, state := range reply.Sync.Tasks {
			states[state.TaskID] = &reply.Sync.Tasks[i]
		}
	}
	for _, x := range r.readings {
		x.underWay = false
		x.waiter.touch()
		if state := states[x.job.id]; state != nil {
			x.asked, x.state, x.askedAt = x.question, state, r.sentAt
			x.prunedBefore, x.svc, x.generation = reply.Sync.PrunedBefore, s, r.generation
		}
	}
}

// dropUnknown takes the skips out of a sync for which an executor from before workflows would refuse all of it.
func dropUnknown(sync *wire.Sync) {
	for i := range sync.Tasks {
		ask := &sync.Tasks[i]
		if ask.Skip != nil && ask.Skip.Cause != "" {
			ask.Skip = nil
		}
		if slices.ContainsFunc(ask.Withdraw, isForUpstream) {
			ask.Withdraw = slices.DeleteFunc(slices.Clone(ask.Withdraw), isForUpstream)
		}
	}
}

func isForUpstream(w wire.Withdrawal) bool {
	return w.Cause != "" || w.Reason == protocol.ReasonUpstream
}
