package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (b *Book) stored(part string) *wire.Request {
	if i := slices.IndexFunc(b.Requests, func(r wire.Request) bool { return r.Part == part }); i >= 0 {
		return &b.Requests[i]
	}
	return nil
}

// request stores a run outside the schedule, once for each part. One from before the pruning horizon may have run.
func (b *Book) request(r wire.Request, m Moment) {
	r.TriggerTime, r.Since = cmp.Or(r.TriggerTime, m.Now), min(cmp.Or(r.Since, m.Now), m.Now)
	if b.stored(r.Part) != nil || r.TriggerTime < m.PrunedBefore {
		return
	}
	if r.ShardTotal = 0; r.Retries != "" {
		if b.whyNoRetry(r) != "" {
			return
		}
		r.Since, r.ShardTotal = m.Now, b.carry(r, m)
	}
	b.Requests, b.Requested = append(b.Requests, r), append(b.Requested, r)
	b.Queued = append(b.Queued, wire.PendingKey{TriggerTime: r.TriggerTime, Part: r.Part})
}

func (b *Book) withdraw(w wire.Withdrawal, m Moment) {
	r := b.run(Key{Time: w.TriggerTime, Part: w.Part})
	switch o, _ := r.overall(); {
	case o != nil || b.strayRetry(r.Key) != nil:
	case !r.started() && r.Time >= m.PrunedBefore:
		b.passOver(r, w.Reason, m)
	case w.Reason == protocol.ReasonDisabled:
		b.halt(r, m)
	}
}

// dequeue forgets an entry whose run has an outcome, or is too old to get one.
func (b *Book) dequeue(k wire.PendingKey, m Moment) {
	if o, _ := b.run(Key{Time: k.TriggerTime, Part: k.Part}).overall(); o != nil || k.TriggerTime < m.PrunedBefore {
		b.Dequeued = append(b.Dequeued, k)
	}
}
