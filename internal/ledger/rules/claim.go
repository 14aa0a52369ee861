package rules

import (
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// AskAgainMs is how soon a caller should ask again about a run that it can only wait for.
	AskAgainMs = 500
	// abandonedAfterMs is how long a run that no dispatcher follows may keep its task from others without working.
	abandonedAfterMs = 60_000
)

// Claim asks to start the next attempt at a run.
type Claim struct {
	Trigger            protocol.Trigger
	Key                Key
	Executor, Instance string
	// WithoutTx says that the handler has no transaction. The executor then owes a [Finish] once it has returned.
	WithoutTx bool
	// Once adds that its work may not be repeated if its end is not seen.
	Once bool
	// Ahead says that the executor has no slot for it yet, and so wants only a first attempt.
	Ahead bool
	// followed is for a timer, whose row sees to its run as a dispatcher would.
	followed bool

	// The result is one of these three.
	Attempt *Attempt
	Refusal *protocol.Refusal
	Answer  protocol.Answer
	// Lost is the attempt that Attempt takes over from, if any.
	Lost *Attempt
	// Expired would free places under its limit. If it has got none, the executor applies them and asks again.
	Expired []*Expire
}

// Task implements [Op].
func (c *Claim) Task() string { return c.Trigger.TaskID }

// Reads implements [Op].
func (c *Claim) Reads(t Task) []Range {
	ranges := append(t.trials(), c.Key.Range())
	if c.Trigger.Overlap != task.OverlapAllow {
		ranges = append(ranges, t.Holder.Range())
	}
	for _, r := range t.vouched(c.Trigger.Position) {
		if !slices.Contains(ranges, r) {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// Parts implements [Requester].
func (c *Claim) Parts() []string { return retryParts(c.Key.Part) }

// Apply starts no attempt at a shard that has an outcome or a live attempt, so a trigger that is sent again runs nothing
// twice. Nor does it start one before it is due by the ledger's clock, however fast a dispatcher's own is.
func (c *Claim) Apply(rec *Records, m Moment) {
	c.Attempt, c.Lost, c.Refusal, c.Answer, c.Expired = nil, nil, nil, protocol.Answer{}, nil
	if c.Trigger.Limit != nil {
		rec.Count.forget(func(s Shard) bool { return s == shardOf(rec.TaskID, c.Key) }, m)
	}
	current := c.Trigger.Position == nil || rec.advance(*c.Trigger.Position, m)
	r := rec.run(c.Key)
	// This comes before the outcome, or a caller that counts fewer shards would take the run for finished.
	if r.skipped == nil && r.total != 0 && r.total != c.Trigger.ShardTotal {
		c.Refusal = &protocol.Refusal{Code: protocol.CodeShardTotal, Message: fmt.Sprintf("this run has %d shards", r.total)}
		return
	}
	if o := r.outcome(c.Key.Shard); o != nil {
		c.Answer = o.answer(protocol.StatusDuplicated)
		c.Answer.Repeated = c.Answer.Status == protocol.StatusSkipped
		return
	}
	if c.Refusal = c.refusal(rec, m, current); c.Refusal != nil {
		return
	}
	earlier := r.attempts[c.Key.Shard]
	switch {
	case c.dueAt() > m.Now:
		c.Answer = busy(protocol.ReasonEarly, c.dueAt()-m.Now)
	case len(earlier) > 0 && c.Ahead:
		c.Answer = busy(protocol.ReasonFull, AskAgainMs)
	case len(earlier) > 0:
		c.Answer = c.retry(rec, m, earlier)
	case !r.started():
		c.Answer = c.overlap(rec, m)
	}
	switch {
	case c.Answer.Status != "":
	case c.Trigger.MaxParallel > 0 && r.working(m)+r.lingering(m) >= c.Trigger.MaxParallel:
		c.Answer = busy(protocol.ReasonQueued, AskAgainMs)
	case !c.hasPlace(rec, m):
		c.Answer = busy(protocol.ReasonLimit, AskAgainMs)
	default:
		c.start(rec, m, r)
	}
}

// refusal keeps out a run whose outcome may have been pruned, which would look new and be repeated. It also keeps out a
// dispatcher with an old revision, which would fire a schedule that has been changed or paused.
func (c *Claim) refusal(rec *Records, m Moment, current bool) *protocol.Refusal {
	if c.Key.Time < m.PrunedBefore {
		return &protocol.Refusal{Code: protocol.CodeTooOld, Message: fmt.Sprintf(
			"the ledger has pruned the runs before %d, so it cannot tell whether this one ran", m.PrunedBefore)}
	}
	if !current {
		return &protocol.Refusal{Code: protocol.CodeStaleList, Message: "the ledger has another revision of this task; sync first"}
	}
	return rec.strayRetry(c.Key)
}

// retry returns the answer that keeps a further attempt from starting, if there is one. An attempt is taken over only
// when its lease has run out, and is marked lost in the same write, so that its steps fail if it was only frozen. The
// count and the backoff are the ledger's, or each dispatcher that took over would begin them again.
func (c *Claim) retry(rec *Records, m Moment, earlier []*Attempt) protocol.Answer {
	last := earlier[len(earlier)-1]
	if last.live(m) {
		return protocol.Answer{Status: protocol.StatusRunning, Attempt: last.Number, RetryAfterMs: AskAgainMs}
	}
	if last.Failure == "" {
		if o := last.lose(rec, m); o != nil {
			return o.answer(protocol.StatusFailure)
		}
	}
	rec.setReturned(last, !last.Lingers(m), m) // an executor that has lost its lease will not say so
	if o := c.mayNotRepeat(rec, m, earlier); o != nil {
		return o.answer(protocol.StatusFailure)
	}
	switch {
	case spent(earlier) > c.Trigger.RetryCount:
		return rec.conclude(last, protocol.Failed, last.Failure, m).answer(protocol.StatusFailure)
	case last.RetryAt > m.Now:
		answer := busy(protocol.ReasonBackoff, last.RetryAt-m.Now)
		answer.Failures = spent(earlier)
		return answer
	case slices.ContainsFunc(earlier, func(a *Attempt) bool { return a.Lingers(m) }):
		return busy(protocol.ReasonQueued, AskAgainMs)
	case c.Trigger.Elsewhere && last.Executor == c.Executor:
		return busy(protocol.ReasonElsewhere, 0)
	}
	return protocol.Answer{}
}

// overlap returns the answer that keeps a run from starting, if there is one. The ledger only keeps runs apart; it
// is the dispatchers that present them in order. A holder is passed only once it has an outcome, so that it cannot
// commit beside its successor, and once no handler of its own lingers.
func (c *Claim) overlap(rec *Records, m Moment) protocol.Answer {
	if c.Trigger.Overlap == task.OverlapAllow {
		return protocol.Answer{}
	}
	holder := rec.run(rec.Task.Holder)
	held, reason := holder.unfinished(), protocol.ReasonAbandoned
	later := c.Key.Time >= holder.Time || c.Key.Part != "" // a request for a past instant would never get its turn
	switch {
	case (len(held) == 0 || !holder.wanted(m)) && holder.lingering(m) == 0:
	case wire.KindOf(holder.Part).MakesUp(): // it is no earlier turn of the schedule, which is what skip and replace are about
		return busy(protocol.ReasonQueued, AskAgainMs)
	case later && c.Trigger.Overlap == task.OverlapReplace:
		reason = protocol.ReasonReplaced
	case later && c.Trigger.Overlap == task.OverlapSkip:
		c.reach(rec)
		// The holder may have committed since it was read. A skip dated after that would show a run dropped while its task was free.
		m.Now = max(c.dueAt(), m.Now-m.Lag)
		return rec.passOver(rec.run(c.Key), protocol.ReasonOverlap, m).answer(protocol.StatusSkipped)
	default:
		return busy(protocol.ReasonQueued, AskAgainMs)
	}
	for _, shard := range held {
		rec.cancel(holder, shard, reason, m)
	}
	if holder.lingering(m) > 0 {
		return busy(protocol.ReasonQueued, AskAgainMs)
	}
	return protocol.Answer{}
}

// wanted reports whether anyone still sees to a run that has no outcome. If a caller that has gone could keep the
// task, no later run would ever start.
func (r run) wanted(m Moment) bool {
	for shard := range r.attempts {
		a := r.last(shard)
		active := max(a.StartedAt, a.RetryAt)
		if o := r.outcome(shard); o != nil {
			active = o.FinishedAt
		}
		if a.Followed || m.Now-active < abandonedAfterMs {
			return true
		}
	}
	return r.working(m) > 0
}

func (c *Claim) start(rec *Records, m Moment, r run) {
	previous := r.last(c.Key.Shard)
	a := &Attempt{Key: c.Key, Number: len(r.attempts[c.Key.Shard]) + 1, ShardTotal: c.Trigger.ShardTotal, BatchID: c.Trigger.BatchID,
		Executor: c.Executor, Instance: c.Instance, Caller: c.Trigger.Caller, StartedAt: m.Now, LeaseUntil: m.Now,
		Followed: c.followed || c.Trigger.Position != nil || (previous != nil && previous.Followed)}
	if c.Once {
		a.FailedAt = once
	} else if c.WithoutTx || c.Trigger.Limit != nil {
		a.FailedAt = withoutTx
	}
	rec.Attempts = append(rec.Attempts, a)
	rec.Started = append(rec.Started, a)
	if c.Trigger.Limit != nil {
		rec.Count.take(rec, a)
	}
	if !r.started() {
		rec.beginTrial(r.Key, c.Trigger, m)
		rec.Task.Holder = r.Key
	}
	if !r.started() && a.Followed { // so a run has the children that its task had when it started
		for _, child := range c.Trigger.Children {
			rec.Queued = append(rec.Queued, wire.PendingKey{TriggerTime: r.Time, Part: r.Part, Child: child})
		}
	}
	if r.Part == "" {
		rec.Task.Latest = max(rec.Task.Latest, r.Time)
	}
	c.reach(rec)
	started := *a // a later Op in the same batch may change a
	c.Attempt = &started
	if previous != nil && previous.Failure == protocol.ReasonLost {
		c.Lost = new(*previous)
	}
}

// reach keeps a later report from moving a schedule's end to before a run that the schedule has fired.
func (c *Claim) reach(rec *Records) {
	if c.Trigger.Position != nil && c.Key.Part == "" {
		rec.Task.Reached = max(rec.Task.Reached, c.Key.Time)
	}
}

func busy(reason protocol.Reason, retryAfterMs int64) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusBusy, Reason: reason, RetryAfterMs: retryAfterMs}
}
