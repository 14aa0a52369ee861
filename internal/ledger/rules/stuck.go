package rules

import (
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// A handler in a transaction is stopped by ending that. Nothing stops one without, so its attempt holds the task until
// the executor has seen it return. Until then the attempt has no end, and its FailedAt is one of these two. The same goes
// for any handler under a limit, which is there for what handlers do outside their transactions.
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
	// abandonedForMs is how long an [Abandoned] counts, since an executor that dies takes none back.
	abandonedForMs = 10_000
)

// Lingers reports whether the attempt has failed, and its handler is still at work. A store must not prune it.
func (a *Attempt) Lingers(m Moment) bool {
	return a.Failure != "" && a.FailedAt == unreturned && a.leased(m)
}

// setReturned records whether the handler of an attempt that has failed has returned.
func (rec *Records) setReturned(a *Attempt, returned bool, m Moment) {
	if returned == (a.FailedAt != unreturned) {
		return
	}
	if a.FailedAt = unreturned; returned {
		a.FailedAt = m.Now
	}
	if !slices.Contains(rec.Failed, a) {
		rec.Failed = append(rec.Failed, a)
	}
}

// lingering counts the run's handlers that have outlasted their attempts.
func (r run) lingering(m Moment) (n int) {
	for _, attempts := range r.attempts {
		n += count(attempts, func(a *Attempt) bool { return a.Lingers(m) })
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

// whyStuck is for an attempt that lingers or stalls.
func whyStuck(a *Attempt, limited bool, m Moment) string {
	if a.Lingers(m) && limited {
		return fmt.Sprintf("attempt %d has ended (%s), and its handler has not returned. It holds the task and a place under "+
			"its limit until it returns or the executor at %s is restarted", a.Number, a.Failure, a.Instance)
	}
	if a.Lingers(m) {
		return fmt.Sprintf("attempt %d has ended (%s), and its handler has not returned. It has no transaction, so it holds "+
			"the task until it returns or the executor at %s is restarted", a.Number, a.Failure, a.Instance)
	}
	return fmt.Sprintf("%d attempts have been made, and they keep being interrupted: %s", a.Number, a.Error)
}

// markStuck leaves a mark that is not over as it is. If another run is still stuck after that one, it is told again.
func (rec *Records) markStuck(a *Attempt, why string, m Moment) {
	if k := &rec.Task.Marks.Stuck; !k.open() {
		*k = Mark{Count: k.Count + 1, At: m.Now, BatchID: a.markedID(rec, a.BatchID), Reason: a.Failure, Error: wire.Abridge(why, maxMarkErrorBytes),
			Trial: a.whole(), Shards: a.ShardTotal}
	}
}

// Abandoned says that a handler has outlasted its transaction, and that its executor has turned a run away for want of
// its slot. It holds no task. The executor applies it again every few seconds, and last with Returned.
type Abandoned struct {
	TaskID   string
	Attempt  Attempt
	Returned bool
}

// Task implements [Op].
func (x *Abandoned) Task() string { return x.TaskID }

// Reads implements [Op].
func (x *Abandoned) Reads(Task) []Range { return nil }

// Apply keeps the mark open for a while only, or an executor that died would leave its task stuck for ever.
func (x *Abandoned) Apply(rec *Records, m Moment) {
	a, until := &x.Attempt, int64(0)
	if !x.Returned {
		until = m.Now + abandonedForMs
		rec.markStuck(a, fmt.Sprintf("attempt %d has ended, and its handler has not returned. Its transaction is closed, but it keeps "+
			"a slot that other runs need, until it returns or the executor at %s is restarted", a.Number, a.Instance), m)
	}
	if k := &rec.Task.Marks.Stuck; k.Trial == a.whole() {
		k.Until = until
	}
}

func count(attempts []*Attempt, counts func(*Attempt) bool) (n int) {
	for _, a := range attempts {
		if counts(a) {
			n++
		}
	}
	return n
}
