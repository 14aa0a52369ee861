package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (rec *Records) stored(part string) *wire.Request {
	if i := slices.IndexFunc(rec.Requests, func(r wire.Request) bool { return r.Part == part }); i >= 0 {
		return &rec.Requests[i]
	}
	return nil
}

// storedFor returns the stored request that has the part, or else its twin.
func storedFor(rec *Records, part string) *wire.Request {
	return cmp.Or(rec.stored(part), rec.stored(wire.Twin(part)))
}

// request stores a run outside the schedule, once for each part, so that a request whose answer was lost can be sent
// again. One from before the pruning horizon may have run.
func (rec *Records) request(r wire.Request, m Moment) {
	r.TriggerTime, r.Since = cmp.Or(r.TriggerTime, m.Now), min(cmp.Or(r.Since, m.Now), m.Now)
	if storedFor(rec, r.Part) != nil || r.TriggerTime < m.PrunedBefore {
		return
	}
	if r.ShardTotal = 0; r.Retries != "" {
		if rec.whyNoRetry(r) != "" {
			return
		}
		r.Since, r.ShardTotal = m.Now, rec.carry(r, m)
	}
	rec.Requests, rec.Requested = append(rec.Requests, r), append(rec.Requested, r)
	rec.Queued = append(rec.Queued, wire.PendingKey{TriggerTime: r.TriggerTime, Part: r.Part})
}

// withdraw gives a request up only if it has not started, which another dispatcher may have seen to since it was read.
func (rec *Records) withdraw(w wire.Withdrawal, m Moment) {
	r := rec.run(Key{Time: w.TriggerTime, Part: w.Part})
	switch o, _ := r.overall(); {
	case o != nil || rec.strayRetry(r.Key) != nil:
	case !r.started() && r.Time >= m.PrunedBefore:
		before := len(rec.Decided)
		rec.passOver(r, w.Reason, m)
		for _, o := range rec.Decided[before:] {
			o.Error = string(w.Cause)
		}
	case w.Reason == protocol.ReasonDisabled:
		rec.halt(r, m)
	}
}

// dequeue forgets an entry whose run has an outcome, or is too old to get one. The entry is all that tells of the
// run, so one that went sooner would be lost with the dispatcher that follows it.
func (rec *Records) dequeue(k wire.PendingKey, m Moment) {
	if o, _ := rec.run(Key{Time: k.TriggerTime, Part: k.Part}).overall(); o != nil || k.TriggerTime < m.PrunedBefore {
		rec.Dequeued = append(rec.Dequeued, k)
	}
}
