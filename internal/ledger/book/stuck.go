package book

import (
	"fmt"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// A handler in a transaction is stopped by ending that. Nothing stops one without, so its attempt holds the task until
// the executor has seen it return. Until then the attempt has no end, and its FailedAt is one of these two.
const (
	// withoutTx marks a live attempt, for whoever cancels it.
	withoutTx = -1
	// unreturned marks one that has its Failure.
	unreturned = 0
)

const (
	// stuckAfterMs leaves a handler time to clean up before it is a concern.
	stuckAfterMs = 2000
	// stuckInterruptions at a run are a concern, until an attempt has lasted for underWayMs.
	stuckInterruptions, underWayMs = 5, 15_000
)

// lingers reports whether the attempt has failed, and its handler is still at work.
func (a *Attempt) lingers(m Moment) bool {
	return a.Failure != "" && a.FailedAt == unreturned && a.leased(m)
}

// Lingers is for a store, which must not prune an attempt that holds its task.
func (a *Attempt) Lingers(m Moment) bool { return a.lingers(m) }

// setReturned records whether the handler of an attempt that has failed has returned.
func (b *Book) setReturned(a *Attempt, returned bool, m Moment) {
	if returned == (a.FailedAt != unreturned) {
		return
	}
	if a.FailedAt = unreturned; returned {
		a.FailedAt = m.Now
	}
	if !slices.Contains(b.Failed, a) {
		b.Failed = append(b.Failed, a)
	}
}

// lingering counts the run's handlers that have outlasted their attempts.
func (r run) lingering(m Moment) (n int) {
	for _, attempts := range r.attempts {
		n += count(attempts, func(a *Attempt) bool { return a.lingers(m) })
	}
	return n
}

// stalls reports whether a shard's attempts, oldest first, keep being interrupted.
func stalls(attempts []*Attempt, m Moment) bool {
	last := attempts[len(attempts)-1]
	return count(attempts, func(a *Attempt) bool { return a.Failure == protocol.ReasonInterrupted }) >= stuckInterruptions &&
		(last.Failure == protocol.ReasonInterrupted || (last.Failure == "" && m.Now-last.StartedAt < underWayMs))
}

func (r run) stuck(m Moment) bool {
	for shard, attempts := range r.attempts {
		if r.outcome(shard) == nil && stalls(attempts, m) {
			return true
		}
	}
	return r.lingering(m) > 0
}

// markStuck leaves a mark that is not over as it is. If another run is still stuck after that one, it is told again.
func (b *Book) markStuck(a *Attempt, m Moment) {
	k := &b.Task.Trouble.Stuck
	if k.open() {
		return
	}
	why := fmt.Sprintf("%d attempts have been made, and they keep being interrupted: %s", a.Number, a.Error)
	if a.lingers(m) {
		why = fmt.Sprintf("attempt %d has ended (%s), and its handler has not returned. It has no transaction, so it holds "+
			"the task until it returns or the executor at %s is restarted", a.Number, a.Failure, a.Instance)
	}
	*k = Mark{Count: k.Count + 1, At: m.Now, BatchID: b.batchID(a.Key), Reason: a.Failure, Error: clip(why, maxMarkErrorBytes),
		Trial: a.whole(), Shards: a.ShardTotal}
}

func count(attempts []*Attempt, counts func(*Attempt) bool) (n int) {
	for _, a := range attempts {
		if counts(a) {
			n++
		}
	}
	return n
}
