package handlertx

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// MaxStepKeyBytes is the size of the column.
const MaxStepKeyBytes = 200

// errStepsLost keeps a handler from going on past steps whose work is gone. The next attempt makes them again.
var errStepsLost = ledger.Fail(protocol.ReasonLost, errors.New("the database has gone back, and lost steps that this attempt had committed"))

// Step runs work in a transaction of its own, unless an attempt at this run, or at one that it retries, has
// committed a step with this key.
func (a *attempt) Step(ctx context.Context, key string, work func(*gorm.DB) error) error {
	if key == "" || len(key) > MaxStepKeyBytes {
		return fmt.Errorf("a step's key is 1 to %d bytes, and %.40q is not", MaxStepKeyBytes, key)
	}
	alone := a.stepping.TryLock()
	if alone {
		defer a.stepping.Unlock()
	}
	switch {
	case a.Ctx.Err() != nil:
		return context.Cause(a.Ctx)
	case !alone:
		return fmt.Errorf("step %q: another step of this run is under way, and steps run one at a time", key)
	case a.partial != nil: // a handler that tried the step again would repeat what was committed
		return fmt.Errorf("step %q: an earlier step failed: %w", key, a.partial)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.Ctx, func() { cancel(context.Cause(a.Ctx)) })()

	if a.lastStep != "" {
		switch kept, err := a.hasStep(ctx, a.steps(), a.lastStep); {
		case err != nil:
			return err
		case !kept:
			a.Stop(errStepsLost)
			return errStepsLost
		}
	}
	if done, err := a.hasStep(ctx, a.steps(), key); done || err != nil {
		return err
	}
	f := a.transact(ctx, job{limit: context.WithCancel,
		work: func(_ context.Context, tx *gorm.DB) error { return work(tx) },
		seal: func(ctx context.Context, tx *sql.Tx) error { return a.sealStep(ctx, tx, key) }})
	if f == nil || a.committed(a.steps(), key) { // its COMMIT may have been in doubt
		a.lastStep = key
		return nil
	}
	if f.Reason == protocol.ReasonPartial {
		a.partial = f
	}
	return fmt.Errorf("step %q: %w", key, f)
}

func (a *attempt) AfterSteps(f *ledger.Failure) *ledger.Failure {
	a.stepping.Lock() // a step under way is rolled back first
	defer a.stepping.Unlock()
	if a.partial != nil {
		return ledger.AsFailure(a.partial)
	}
	if f == nil && a.lastStep != "" && !a.committed(a.steps(), a.lastStep) {
		return errStepsLost
	}
	return f
}

// steps is the run that its steps are stored under. Its witnesses are always under its own.
func (a *attempt) steps() rules.Key { return tables.StepsKey(a.Row.Key) }

// committed looks for a step or a witness, and waits for the database's answer.
func (a *attempt) committed(run rules.Key, key string) (found bool) {
	_ = a.runner.self.Insist(func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, tables.RoundTimeout)
		defer cancel()
		found, err = a.hasStep(ctx, run, key)
		return err
	})
	return found
}

func (a *attempt) hasStep(ctx context.Context, run rules.Key, key string) (bool, error) {
	ctx, release := a.runner.writer.UntilMoved(ctx)
	defer release()
	found, err := a.findStep(ctx, run, key)
	switch {
	case err == nil:
		return found, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case a.db.Budget.BackOffIfRefused(err):
		return false, ledger.Fail(protocol.ReasonInterrupted, fmt.Errorf("step %q: %w", key, err))
	}
	return false, ledger.Fail(protocol.ReasonLost, fmt.Errorf("step %q: %w", key, err))
}

// findStep looks in the whole chain. Those runs have their outcomes, so their steps are final.
func (a *attempt) findStep(ctx context.Context, run rules.Key, key string) (found bool, err error) {
	if a.retried == nil {
		if a.retried, err = a.chainOf(ctx, a.Trigger.TaskID, a.Row.Part); err != nil {
			return false, err
		}
	}
	for parts := range slices.Chunk(append([]any{run.Part}, a.retried...), tables.Chunk) {
		var n int
		query := "SELECT COUNT(*) FROM nacron_step WHERE env = ? AND trigger_time = ? AND task_id = ? AND shard = ? AND step = ? " +
			"AND part IN (" + tables.Placeholders(len(parts)) + ")"
		args := append([]any{a.db.Env, run.Time, a.Trigger.TaskID, a.Row.Shard, key}, parts...)
		if err := a.db.OneRow(ctx, a.db.Pool, a.db.Dialect.OnPrimary(query), args...)(&n); err != nil || n > 0 {
			return n > 0, err
		}
	}
	return false, nil
}

func (a *attempt) chainOf(ctx context.Context, taskID, part string) ([]any, error) {
	chain := []any{}
	for wire.KindOf(part) == wire.KindRetry {
		var retries string
		const query = "SELECT retries FROM nacron_request WHERE env = ? AND task_id = ? AND part = ?"
		if err := a.db.OneRow(ctx, a.db.Pool, a.db.Dialect.OnPrimary(query), a.db.Env, taskID, part)(&retries); err != nil {
			return nil, fmt.Errorf("reading which run %s retries: %w", part, err)
		}
		id, err := protocol.ParseBatchID(retries)
		if err != nil {
			return nil, err
		}
		part, chain = id.Part, append(chain, id.Part)
	}
	return chain, nil
}

// sealStep locks the attempt's row, which whoever ends the attempt or its run must change first. So no step commits
// after the run's outcome, or beside a later attempt.
func (a *attempt) sealStep(ctx context.Context, tx *sql.Tx, key string) error {
	var ended string
	err := a.db.OneRow(ctx, tx, "SELECT failure FROM nacron_attempt WHERE "+tables.RunMatch+" AND attempt = ?"+a.db.Dialect.LockRows,
		a.db.RunArgs(a.Trigger.TaskID, a.Row.Key, a.Row.Number)...)(&ended)
	if ended != "" || errors.Is(err, sql.ErrNoRows) {
		return ledger.ErrOusted
	}
	if err != nil {
		return err
	}
	return a.db.InsertNow(ctx, tx, "INSERT INTO nacron_step", tables.StepColumns, "", a.db.RunArgs(a.Trigger.TaskID, a.steps(), key, a.Row.Number))
}
