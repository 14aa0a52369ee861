package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync/atomic"

	"github.com/nacron/nacron/pkg/protocol"
)

// isWitness is a condition on nacron_step. It goes by the length too, since a handler's own key may start with the same word.
var isWitness = fmt.Sprintf("(SUBSTR(step, 1, 8) = 'witness:' AND LENGTH(step) = %d)", len(witnessKey()))

func witnessKey() string { return "witness:" + rand.Text() }

// witnesses are the rows of nacron_step that tell whether some of a transaction's work has outlived it, whatever
// became of its connection or its process.
type witnesses struct {
	attempt *Attempt
	// inner is written in the transaction, before each statement that might commit, such as DDL or a procedure.
	// outer is committed beside it, before a statement that might write where no rollback reaches.
	inner, outer atomic.Pointer[string]
}

func (w *witnesses) write(ctx context.Context, q querier, key *atomic.Pointer[string]) error {
	l := w.attempt.ledger
	key.CompareAndSwap(nil, new(witnessKey()))
	return l.insertNow(ctx, q, l.dialect.insertIfAbsent+" INTO nacron_step", stepColumns, l.dialect.ifAbsent, w.attempt.stepRow(*key.Load()))
}

func (w *witnesses) erase(ctx context.Context, q querier, key *atomic.Pointer[string]) error {
	if key.Load() == nil {
		return nil
	}
	a, l := w.attempt, w.attempt.ledger
	return l.send(ctx, q, "DELETE FROM nacron_step WHERE "+runMatch+" AND step = ?", l.runArgs(a.trigger.TaskID, a.row.Key, *key.Load())...)
}

// writeOuter uses the writer's connection, since the pool may have no other.
func (w *witnesses) writeOuter(ctx context.Context) error {
	return w.attempt.ledger.submit(ctx, request{call: func(ctx context.Context, q querier) error { return w.write(ctx, q, &w.outer) }})
}

// judge returns the failure of a transaction that has ended with f. undone is the server's word that its rollback
// left nothing behind.
func (w *witnesses) judge(f *failure, undone bool) *failure {
	l := w.attempt.ledger
	switch inner := w.inner.Load(); {
	case f == nil || f.reason == protocol.ReasonPartial:
	case inner != nil && w.attempt.committedStep(*inner):
		return partial(f)
	case w.outer.Load() == nil:
	case !undone:
		return partial(asFailure(fmt.Errorf("%w: %w", errMayNotRollBack, f)))
	default: // if the ledger stops first, the next attempt errs on the safe side
		_ = l.insist(func(ctx context.Context) error {
			return l.submit(ctx, request{call: func(ctx context.Context, q querier) error { return w.erase(ctx, q, &w.outer) }})
		})
	}
	return f
}

// inherited returns the failure that an earlier attempt at the run could not record, because it was cut off after it
// had committed part of its work. A witness that is older than a step of the same attempt is of a transaction that
// was completed.
func (a *Attempt) inherited() *failure {
	if a.row.Number == 1 {
		return nil
	}
	l := a.ledger
	if a.predecessor != nil && !l.dialect.oneWriter { // a COMMIT may have been on its way when the takeover ended its connection
		l.awaitEnd(lockName(a.predecessor), 35, false)
	}
	ctx, cancel := context.WithTimeout(a.ctx, endTimeout)
	defer cancel()
	ctx, release := l.untilMoved(ctx)
	defer release()
	var attempt sql.NullInt64
	err := l.oneRow(ctx, l.pool, l.dialect.onPrimary("SELECT attempt FROM nacron_step WHERE "+runMatch+" AND attempt < ? GROUP BY attempt "+
		"HAVING MAX(CASE WHEN "+isWitness+" THEN finished_at END) = MAX(finished_at) ORDER BY attempt LIMIT 1"),
		l.runArgs(a.trigger.TaskID, a.row.Key, a.row.Number)...)(&attempt)
	switch {
	case err == nil && !attempt.Valid:
		return nil
	case err == nil:
		return partial(asFailure(fmt.Errorf("attempt %d committed some of its work before it was cut off", attempt.Int64)))
	case a.ctx.Err() != nil:
		return asFailure(context.Cause(a.ctx))
	}
	return &failure{protocol.ReasonInterrupted, fmt.Errorf("could not read what earlier attempts have committed: %w", err)}
}
