package rules

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// run is what the loaded records say of all the shards at one instant and part. Later changes do not show in it.
type run struct {
	Key
	// total is 0 if there is no record, and no stored retry that has fixed it.
	total int
	// skipped covers every shard. It may be a stretch that began earlier.
	skipped  *Outcome
	outcomes map[int]*Outcome
	// attempts are oldest first.
	attempts map[int][]*Attempt
}

func (rec *Records) run(k Key) run {
	r := run{Key: k.whole(), outcomes: map[int]*Outcome{}, attempts: map[int][]*Attempt{}}
	if request := rec.requested(k); request != nil {
		r.total = request.ShardTotal
	}
	for _, o := range rec.Outcomes {
		switch {
		case o.Part != k.Part || k.Time < o.Time || k.Time > o.Through:
		case o.Outcome == protocol.Skipped:
			r.skipped, r.total = o, 1
		default:
			r.outcomes[o.Shard], r.total = o, o.ShardTotal
		}
	}
	for _, a := range rec.Attempts {
		if a.whole() == r.Key {
			r.attempts[a.Shard], r.total = append(r.attempts[a.Shard], a), a.ShardTotal
		}
	}
	for _, attempts := range r.attempts {
		slices.SortFunc(attempts, func(x, y *Attempt) int { return cmp.Compare(x.Number, y.Number) })
	}
	return r
}

func (r run) started() bool { return len(r.attempts) > 0 }

func (r run) outcome(shard int) *Outcome { return cmp.Or(r.outcomes[shard], r.skipped) }

// last returns a shard's last attempt, or nil.
func (r run) last(shard int) *Attempt {
	if attempts := r.attempts[shard]; len(attempts) > 0 {
		return attempts[len(attempts)-1]
	}
	return nil
}

// unfinished returns the shards that have no outcome, started or not, of a run that has a record.
func (r run) unfinished() []int {
	var shards []int
	for shard := range r.total {
		if r.outcome(shard) == nil {
			shards = append(shards, shard)
		}
	}
	return shards
}

// overall returns the outcome that speaks for the whole run and when the last shard finished, or nil if one has not.
func (r run) overall() (o *Outcome, finishedAt int64) {
	gravity := func(o *Outcome) int {
		if o.Reason == protocol.ReasonCarried {
			return -1
		}
		return slices.Index([]protocol.Outcome{protocol.Succeeded, protocol.Skipped, protocol.Cancelled, protocol.Failed}, o.Outcome)
	}
	for shard := range r.total {
		next := r.outcome(shard)
		if next == nil {
			return nil, 0
		}
		if finishedAt = max(finishedAt, next.FinishedAt); o == nil || gravity(next) > gravity(o) {
			o = next
		}
	}
	return o, finishedAt
}

// working counts the shards that have a live attempt.
func (r run) working(m Moment) int {
	n := 0
	for shard := range r.attempts {
		if r.outcome(shard) == nil && r.last(shard).live(m) {
			n++
		}
	}
	return n
}

// state needs a run that has a record.
func (r run) state(m Moment) wire.RunState {
	if o, finishedAt := r.overall(); o != nil {
		return wire.RunState{TriggerTime: o.Time, Through: o.Through, Outcome: o.Outcome, Reason: o.Reason, FinishedAt: finishedAt}
	}
	s := wire.RunState{TriggerTime: r.Time, Through: r.Time, ShardTotal: r.total}
	if r.started() {
		s.StartedAt = m.Now
	}
	for shard := range r.total {
		last := r.last(shard)
		if last != nil {
			s.StartedAt, s.Followed = min(s.StartedAt, r.attempts[shard][0].StartedAt), s.Followed || last.Followed
		}
		if o := r.outcome(shard); o != nil {
			s.Shards = append(s.Shards, wire.ShardState{Index: shard, Outcome: o.Outcome})
		} else if last != nil {
			s.Shards = append(s.Shards, wire.ShardState{Index: shard, Running: last.live(m), RetryAt: last.RetryAt,
				Failures: spent(r.attempts[shard]), Caller: last.Caller})
		}
	}
	return s
}

// results needs a run that has succeeded.
func (r run) results() []json.RawMessage {
	results := make([]json.RawMessage, r.total)
	for shard := range results {
		results[shard] = json.RawMessage(cmp.Or(r.outcomes[shard].Result, "null"))
	}
	return results
}
