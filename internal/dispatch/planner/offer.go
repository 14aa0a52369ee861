package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxOffers bounds the requests of one task that wait to be stored, and offersPerSync those that one sync takes.
	maxOffers     = 1024
	offersPerSync = 16
)

// ErrUnknownTask is wrapped by the error for a task that is in none of the lists.
var ErrUnknownTask = phrase.Errorf("no such task")

// ErrNoRetry is wrapped by the error for a retry of a run that has not failed or been cancelled.
var ErrNoRetry = phrase.Errorf("the run cannot be retried")

// ErrTooOld is the error for a run that the ledger could not tell from one that it has pruned.
var ErrTooOld = phrase.Errorf("its trigger time is before the ledger's retention")

var errNoLedger = phrase.Errorf("its service's executors have no ledger to store the request in")

// Offer is a run outside the schedule, on its way to its task's ledger.
type Offer struct {
	Request wire.Request
	// Until is when to give up. The request may have been stored even so.
	Until time.Duration
	// Done is called once, from a method of the planner: when the ledger holds the request, or with the reason why not.
	Done func(protocol.BatchID, error)
}

// Offer has a request stored. From then on any dispatcher sees the run to its outcome.
func (p *Planner) Offer(taskID string, o Offer) {
	j := p.jobs[taskID]
	if j == nil || j.def == nil {
		o.Done(protocol.BatchID{}, phrase.Errorf("%w in this dispatcher's lists", ErrUnknownTask))
		return
	}
	err := o.Request.Check()
	switch t := j.current(); {
	case err != nil: // an executor would refuse the whole sync
	case j.def.Mode == task.ModeBroadcast:
		err = phrase.Errorf("a broadcast task runs only on its schedule")
	case t == nil || t.task.hosted():
		err = phrase.Errorf("this dispatcher cannot reach the executors of %q, which takes one of its replicas, or a secret if it has none", j.def.ExecutorService)
	case t.task.level() == Minimal:
		err = errNoLedger
	case o.Until == Never && slices.ContainsFunc(t.offers.get(), func(x Offer) bool { return x.Until == Never && x.Request.Part == o.Request.Part }):
		return // a parent's entry has been read again
	case len(t.offers.get()) >= maxOffers:
		err = phrase.Errorf("%d of its requests are waiting to be stored already", maxOffers)
	default:
		*t.offers.edit() = append(t.offers.get(), o)
		t.task.touch()
		return
	}
	o.Done(protocol.BatchID{}, err)
}

// offers are the requests of one task that its ledger does not hold yet. Each ends in exactly one call of its Done.
type offers []Offer

// advance needs no rank and no agreement on the task: storing a request fires nothing.
func (q *offers) advance(a *assignment, v *view) {
	q.answer(a.job.id, func(o Offer) (int64, error) {
		switch {
		case a.retired():
			return 0, phrase.Errorf("the task was moved or removed meanwhile")
		case a.level() == Minimal:
			return 0, errNoLedger
		case o.Until == Never || !a.due(o.Until):
			return 0, nil
		case !a.svc.pool.reachable():
			return 0, phrase.Errorf("its service has no instance")
		case v.movedFrom(a.svc.name):
			return 0, phrase.Errorf("its ledger has it on another service than this dispatcher's list does")
		case a.svc.syncer.lastError != nil:
			return 0, phrase.Errorf("its ledger has not confirmed the request in time: %w", a.svc.syncer.lastError)
		}
		return 0, phrase.Errorf("its ledger has not confirmed the request in time")
	})
	if len(*q) > 0 && a.svc.pool.reachable() {
		a.ask(a.now)
	}
}

// answer ends the offers for which verdict has a trigger time or an error.
func (q *offers) answer(taskID string, verdict func(Offer) (int64, error)) {
	*q = slices.DeleteFunc(*q, func(o Offer) bool {
		instant, err := verdict(o)
		if instant != 0 || err != nil {
			o.Done(protocol.BatchID{TaskID: taskID, TriggerTime: instant, Part: o.Request.Part}, err)
		}
		return instant != 0 || err != nil
	})
}

// learn takes in which requests the ledger holds, and which it never will.
func (q *offers) learn(state wire.TaskState, prunedBefore int64) {
	for i := range *q {
		if r := &(*q)[i].Request; state.Stored[r.Part] == 0 && state.Stored[wire.Twin(r.Part)] != 0 {
			r.Part = wire.Twin(r.Part) // its key has a run already
		}
	}
	q.answer(state.TaskID, func(o Offer) (int64, error) {
		switch r := o.Request; {
		case state.Stored[r.Part] != 0:
			return state.Stored[r.Part], nil
		case r.TriggerTime != 0 && r.TriggerTime < prunedBefore:
			return 0, ErrTooOld
		case state.Refused[r.Part] != "":
			return 0, phrase.Errorf("%w: %s", ErrNoRetry, state.Refused[r.Part])
		}
		return 0, nil
	})
}
