package handlertx

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// witnesses are the rows of nacron_step that tell whether some of a transaction's work has outlived it, whatever
// became of its connection or its process.
type witnesses struct {
	attempt *attempt
	// inner is written in the transaction, before each statement that might commit, such as DDL or a procedure.
	// outer is committed beside it, before a statement that might write where no rollback reaches.
	inner, outer atomic.Pointer[string]
}

func (w *witnesses) write(ctx context.Context, q tables.Querier, key *atomic.Pointer[string]) error {
	db := w.attempt.db
	key.CompareAndSwap(nil, new(tables.WitnessKey()))
	for some := range slices.Chunk(w.attempt.members(), tables.Chunk) { // after a crash each is taken over by itself
		var args []any
		for _, a := range some {
			args = append(args, db.RunArgs(a.Trigger.TaskID, a.Row.Key, *key.Load(), a.Row.Number)...)
		}
		values := strings.Repeat(", ("+tables.Placeholders(len(args)/len(some))+", "+db.Dialect.Now+")", len(some))[2:]
		if err := db.Send(ctx, q, db.Dialect.InsertIfAbsent+" INTO nacron_step ("+tables.StepColumns+") VALUES "+values+db.Dialect.IfAbsent, args...); err != nil {
			return err
		}
	}
	return nil
}

func (w *witnesses) erase(ctx context.Context, q tables.Querier, key *atomic.Pointer[string]) error {
	if key.Load() == nil {
		return nil
	}
	db := w.attempt.db
	for _, a := range w.attempt.members() { // for a list of keys MySQL might scan, and wait for the witnesses of others
		if err := db.Send(ctx, q, "DELETE FROM nacron_step WHERE "+tables.RunMatch+" AND step = ?", db.RunArgs(a.Trigger.TaskID, a.Row.Key, *key.Load())...); err != nil {
			return err
		}
	}
	return nil
}

// writeOuter uses the writer's connection, since the pool may have no other.
func (w *witnesses) writeOuter(ctx context.Context) error {
	return w.attempt.runner.writer.Call(ctx, func(ctx context.Context, q tables.Querier) error { return w.write(ctx, q, &w.outer) })
}

// judge returns the failure of a transaction that has ended with f. undone is the server's word that its rollback
// left nothing behind.
func (w *witnesses) judge(f *ledger.Failure, undone bool) *ledger.Failure {
	r := w.attempt.runner
	switch inner := w.inner.Load(); {
	case f == nil || f.Reason == protocol.ReasonPartial:
	case inner != nil && w.attempt.committed(w.attempt.Row.Key, *inner):
		return partial(f)
	case w.outer.Load() == nil:
	case !undone:
		return partial(ledger.AsFailure(fmt.Errorf("%w: %w", errMayNotRollBack, f)))
	default: // if the ledger stops first, the next attempt errs on the safe side
		_ = r.self.Insist(func(ctx context.Context) error {
			return r.writer.Call(ctx, func(ctx context.Context, q tables.Querier) error { return w.erase(ctx, q, &w.outer) })
		})
	}
	return f
}

// Inherited returns the failure that an earlier attempt at the run could not record, because it was cut off after it
// had committed part of its work.
func (a *attempt) Inherited() *ledger.Failure {
	if a.Row.Number == 1 {
		return nil
	}
	if a.Predecessor != nil && !a.db.Dialect.OneWriter { // a COMMIT may have been on its way when the takeover ended its connection
		a.runner.awaitEnd(dialect.LockName(a.Predecessor), 35, false)
	}
	switch f, err := a.runner.witnessed(a.Ctx, a.Trigger.TaskID, a.Row.Key, a.Row.Number-1); {
	case err == nil:
		return f
	case a.Ctx.Err() != nil:
		return ledger.AsFailure(context.Cause(a.Ctx))
	default:
		return ledger.Fail(protocol.ReasonInterrupted, fmt.Errorf("could not read what earlier attempts have committed: %w", err))
	}
}

// Judge implements [ledger.TimerStore]. A group's connection has the lock of only one member, and may still be committing
// the witnesses of all. So it reads none until every lock is free.
func (r *Runner) Judge(ctx context.Context, taskID string, lost []rules.Attempt) (map[rules.Key]rules.Verdict, error) {
	for i := 0; i < len(lost) && !r.db.Dialect.OneWriter && ctx.Err() == nil; i++ {
		r.evict(dialect.LockName(&lost[i]))
	}
	verdicts := map[rules.Key]rules.Verdict{}
	for _, a := range lost {
		f, err := r.witnessed(ctx, taskID, a.Key, a.Number)
		if err != nil {
			return nil, err
		}
		v := rules.Verdict{Attempt: a.Number}
		if f != nil {
			v.Partial = f.Error()
		}
		verdicts[a.Key] = v
	}
	// A pruner moves the horizon before it deletes, so one that is read afterwards tells which witnesses may have gone.
	var horizon int64
	err := r.writer.Call(ctx, func(ctx context.Context, q tables.Querier) error {
		return r.db.OneRow(ctx, q, "SELECT COALESCE(MAX(pruned_before), 0) FROM nacron_env WHERE env = ?", r.db.Env)(&horizon)
	})
	for run, v := range verdicts {
		if run.Time < horizon {
			verdicts[run] = rules.Verdict{Attempt: v.Attempt, Partial: cmp.Or(v.Partial, rules.Unwitnessed)}
		}
	}
	return verdicts, err
}

// witnessed returns the failure of a run if one of its attempts up to last has left a witness. One that is older than a
// step of the same attempt is of a transaction that was completed.
func (r *Runner) witnessed(ctx context.Context, taskID string, run rules.Key, last int) (*ledger.Failure, error) {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	ctx, release := r.writer.UntilMoved(ctx)
	defer release()
	var attempt sql.NullInt64
	where, args := tables.AnyOf(tables.RunMatch, [][]any{r.db.RunArgs(taskID, run), r.db.RunArgs(taskID, tables.StepsKey(run))})
	err := r.db.OneRow(ctx, r.db.Pool, r.db.Dialect.OnPrimary("SELECT attempt FROM nacron_step WHERE "+where+" AND attempt <= ? GROUP BY attempt "+
		"HAVING MAX(CASE WHEN "+tables.IsWitness+" THEN finished_at END) = MAX(finished_at) ORDER BY attempt LIMIT 1"),
		append(args, last)...)(&attempt)
	if err != nil || !attempt.Valid {
		return nil, err
	}
	return partial(ledger.AsFailure(fmt.Errorf("attempt %d committed some of its work before it was cut off", attempt.Int64))), nil
}
