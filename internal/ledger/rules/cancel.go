package rules

import (
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Cancel ends a run as cancelled, unless it has an outcome: one shard if the ID names one, or else all that are
// left. A run that has not started yet never will.
type Cancel struct {
	ID protocol.BatchID

	// The result is one of these two.
	Refusal *protocol.Refusal
	Answer  protocol.Answer
}

// Task implements [Op].
func (c *Cancel) Task() string { return c.ID.TaskID }

// Reads implements [Op].
func (c *Cancel) Reads(Task) []Range { return []Range{KeyOf(c.ID).Range()} }

// Parts implements [Requester].
func (c *Cancel) Parts() []string { return retryParts(c.ID.Part) }

// Apply writes the outcome that the handler's transaction would, so a cancel and a commit have one winner. It makes none
// up for a run that is pruned, which may have succeeded, or not due yet, which would block a future instant.
func (c *Cancel) Apply(rec *Records, m Moment) {
	c.Refusal, c.Answer = nil, protocol.Answer{}
	r := rec.run(KeyOf(c.ID))
	o, _ := r.overall()
	shards := r.unfinished()
	if c.ID.Sharded {
		o, shards = r.outcome(c.ID.Shard), []int{c.ID.Shard}
	}
	switch {
	case o != nil:
		c.Answer = o.answer(protocol.StatusDuplicated)
	case !r.started() && wire.KindOf(r.Part) == wire.KindTimer: // it has no key yet under which an outcome would stop it
		c.Refusal = &protocol.Refusal{Code: protocol.CodeUnknownRun, Message: "this timer has not started; cancel it by its key"}
	case !r.started() && r.Time < m.PrunedBefore:
		c.Refusal = &protocol.Refusal{Code: protocol.CodeTooOld, Message: "the ledger has pruned this run"}
	case rec.strayRetry(r.Key) != nil:
		c.Refusal = rec.strayRetry(r.Key)
	case c.ID.Sharded && c.ID.Shard >= r.total:
		c.Refusal = &protocol.Refusal{Code: protocol.CodeUnknownRun, Message: "this run has not started, or has no such shard"}
	case r.total > 0:
		for _, shard := range shards {
			c.Answer = rec.cancel(r, shard, protocol.ReasonRequested, m).answer(protocol.StatusSuccess)
		}
	case r.Time > m.Now || rec.Task.Revision == 0:
		c.Refusal = &protocol.Refusal{Code: protocol.CodeUnknownRun, Message: "this run is not due yet, or its task is not in this ledger"}
	default:
		c.Answer = rec.cancel(r, 0, protocol.ReasonRequested, m).answer(protocol.StatusSuccess)
	}
}
