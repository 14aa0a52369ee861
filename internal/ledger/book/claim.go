package book

import (
	"fmt"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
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

	// The result is one of these three.
	Attempt *Attempt
	Refusal *protocol.Refusal
	Answer  protocol.Answer
}

// Task implements [Op].
func (c *Claim) Task() string { return c.Trigger.TaskID }

// Reads implements [Op].
func (c *Claim) Reads(t Task) []Range {
	if c.Trigger.Overlap == task.OverlapAllow {
		return []Range{at(c.Key.Time)}
	}
	return []Range{at(c.Key.Time), at(t.Holder.Time)}
}

// Apply implements [Op].
func (c *Claim) Apply(b *Book, m Moment) {
	c.Attempt, c.Refusal, c.Answer = nil, nil, protocol.Answer{}
	current := c.Trigger.Position == nil || b.advance(*c.Trigger.Position, m)
	if o := b.outcome(c.Key); o != nil {
		c.Answer = o.answer(protocol.StatusDuplicated)
		return
	}
	if c.Refusal = c.refusal(b, m, current); c.Refusal != nil {
		return
	}
	earlier := b.attempts(c.Key)
	switch {
	case c.Key.Time > m.Now:
		c.Answer = busy(protocol.ReasonEarly, c.Key.Time-m.Now)
	case len(earlier) > 0:
		c.Answer = c.retry(b, m, earlier)
	default:
		c.Answer = c.overlap(b, m)
	}
	if c.Answer.Status == "" {
		c.start(b, m, earlier)
	}
}

func (c *Claim) refusal(b *Book, m Moment, current bool) *protocol.Refusal {
	if c.Key.Time < m.PrunedBefore {
		return &protocol.Refusal{Code: protocol.CodeTooOld, Message: fmt.Sprintf(
			"the ledger has pruned the runs before %d, so it cannot tell whether this one ran", m.PrunedBefore)}
	}
	if !current {
		return &protocol.Refusal{Code: protocol.CodeStaleList, Message: "the ledger has another revision of this task; sync first"}
	}
	for _, a := range b.Attempts {
		if a.whole() == c.Key.whole() && a.ShardTotal != c.Trigger.ShardTotal {
			return &protocol.Refusal{Code: protocol.CodeShardTotal, Message: fmt.Sprintf("this run has %d shards", a.ShardTotal)}
		}
	}
	return nil
}

// retry returns the answer that keeps a further attempt from starting, if there is one.
func (c *Claim) retry(b *Book, m Moment, earlier []*Attempt) protocol.Answer {
	last := earlier[len(earlier)-1]
	if last.live(m) {
		return protocol.Answer{Status: protocol.StatusRunning, Attempt: last.Number, RetryAfterMs: AskAgainMs}
	}
	if last.Failure == "" {
		b.fail(last, protocol.ReasonLost, "the executor at "+last.Instance+" stopped renewing its lease", m)
		b.Evicted = append(b.Evicted, last)
	}
	switch {
	case spent(earlier) > c.Trigger.RetryCount:
		return b.conclude(last, protocol.Failed, last.Failure, m).answer(protocol.StatusFailure)
	case last.RetryAt > m.Now:
		return busy(protocol.ReasonBackoff, last.RetryAt-m.Now)
	case c.Trigger.Elsewhere && last.Executor == c.Executor:
		return busy(protocol.ReasonElsewhere, 0)
	}
	return protocol.Answer{}
}

// overlap returns the answer that keeps a first attempt from starting, if there is one. The ledger only keeps runs
// apart; it is the dispatchers that present them in order.
func (c *Claim) overlap(b *Book, m Moment) protocol.Answer {
	holder := b.Task.Holder
	if c.Trigger.Overlap == task.OverlapAllow || holder == c.Key.whole() {
		return protocol.Answer{}
	}
	held := b.unfinished(holder)
	wanted := func(a *Attempt) bool {
		return a.Followed || a.live(m) || m.Now-max(a.StartedAt, a.RetryAt) < abandonedAfterMs
	}
	later := c.Key.Time >= holder.Time
	switch {
	case !slices.ContainsFunc(held, wanted):
		for _, a := range held {
			b.cancel(a, protocol.ReasonAbandoned, m)
		}
	case later && c.Trigger.Overlap == task.OverlapReplace:
		for _, a := range held {
			b.cancel(a, protocol.ReasonReplaced, m)
		}
	case later && c.Trigger.Overlap == task.OverlapSkip:
		c.reach(b)
		return b.decide(Outcome{Key: c.Key, ShardTotal: c.Trigger.ShardTotal, BatchID: c.Trigger.BatchID,
			Outcome: protocol.Skipped, Reason: protocol.ReasonOverlap}, m).answer(protocol.StatusSkipped)
	default:
		return busy(protocol.ReasonQueued, AskAgainMs)
	}
	return protocol.Answer{}
}

func (c *Claim) start(b *Book, m Moment, earlier []*Attempt) {
	a := &Attempt{Key: c.Key, Number: len(earlier) + 1, ShardTotal: c.Trigger.ShardTotal, BatchID: c.Trigger.BatchID,
		Executor: c.Executor, Instance: c.Instance, Caller: c.Trigger.Caller, StartedAt: m.Now, LeaseUntil: m.Now,
		Followed: c.Trigger.Position != nil || (len(earlier) > 0 && earlier[len(earlier)-1].Followed)}
	b.Attempts = append(b.Attempts, a)
	b.Started = append(b.Started, a)
	if len(earlier) == 0 {
		b.Task.Holder = c.Key.whole()
	}
	b.Task.Latest = max(b.Task.Latest, c.Key.Time)
	c.reach(b)
	started := *a // a later Op in the same batch may change a
	c.Attempt = &started
}

// reach keeps a later report from moving a schedule's end to before a run that the schedule has fired.
func (c *Claim) reach(b *Book) {
	if c.Trigger.Position != nil {
		b.Task.Reached = max(b.Task.Reached, c.Key.Time)
	}
}

func busy(reason protocol.Reason, retryAfterMs int64) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusBusy, Reason: reason, RetryAfterMs: retryAfterMs}
}
