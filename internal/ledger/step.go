package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const maxStepKeyBytes = 200

// errStepsLost keeps a handler from going on past steps whose work is gone. The next attempt makes them again.
var errStepsLost = &failure{protocol.ReasonLost, errors.New("the database has gone back, and lost steps that this attempt had committed")}

// Step runs work in a transaction of its own, unless an attempt at this run, or at one that it retries, has
// committed a step with this key.
func (a *Attempt) Step(ctx context.Context, key string, work func(*gorm.DB) error) error {
	if key == "" || len(key) > maxStepKeyBytes {
		return fmt.Errorf("a step's key is 1 to %d bytes, and %.40q is not", maxStepKeyBytes, key)
	}
	alone := a.stepping.TryLock()
	if alone {
		defer a.stepping.Unlock()
	}
	switch {
	case a.ctx.Err() != nil:
		return context.Cause(a.ctx)
	case !alone:
		return fmt.Errorf("step %q: another step of this run is under way, and steps run one at a time", key)
	case a.partial != nil: // a handler that tried the step again would repeat what was committed
		return fmt.Errorf("step %q: an earlier step failed: %w", key, a.partial)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.ctx, func() { cancel(context.Cause(a.ctx)) })()

	if a.lastStep != "" {
		switch kept, err := a.hasStep(ctx, a.lastStep); {
		case err != nil:
			return err
		case !kept:
			a.stop(errStepsLost)
			return errStepsLost
		}
	}
	if done, err := a.hasStep(ctx, key); done || err != nil {
		return err
	}
	f := a.transact(ctx, job{limit: context.WithCancel,
		work: func(_ context.Context, tx *gorm.DB) error { return work(tx) },
		seal: func(ctx context.Context, tx *sql.Tx) error { return a.sealStep(ctx, tx, key) }})
	if f == nil || a.committedStep(key) { // its COMMIT may have been in doubt
		a.lastStep = key
		return nil
	}
	if f.reason == protocol.ReasonPartial {
		a.partial = f
	}
	return fmt.Errorf("step %q: %w", key, f)
}

func (a *Attempt) stepRow(key string) []any {
	return a.ledger.runArgs(a.trigger.TaskID, a.row.Key, key, a.row.Number)
}

// committedStep waits for the database's answer.
func (a *Attempt) committedStep(key string) (found bool) {
	_ = a.ledger.insist(func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, roundTimeout)
		defer cancel()
		found, err = a.hasStep(ctx, key)
		return err
	})
	return found
}

func (a *Attempt) hasStep(ctx context.Context, key string) (bool, error) {
	ctx, release := a.ledger.untilMoved(ctx)
	defer release()
	found, err := a.findStep(ctx, key)
	switch {
	case err == nil:
		return found, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case a.ledger.Budget.BackOffIfRefused(err):
		return false, &failure{protocol.ReasonInterrupted, fmt.Errorf("step %q: %w", key, err)}
	}
	return false, &failure{protocol.ReasonLost, fmt.Errorf("step %q: %w", key, err)}
}

// findStep looks in the whole chain. Those runs have their outcomes, so their steps are final.
func (a *Attempt) findStep(ctx context.Context, key string) (found bool, err error) {
	l := a.ledger
	if a.chain == nil {
		if a.chain, err = l.chainOf(ctx, a.trigger.TaskID, a.row.Part); err != nil {
			return false, err
		}
	}
	for parts := range slices.Chunk(a.chain, chunk) {
		var n int
		query := "SELECT COUNT(*) FROM nacron_step WHERE env = ? AND trigger_time = ? AND task_id = ? AND shard = ? AND step = ? " +
			"AND part IN (" + marks(len(parts)) + ")"
		args := append([]any{l.Env, a.row.Time, a.trigger.TaskID, a.row.Shard, key}, parts...)
		if err := l.oneRow(ctx, l.pool, l.dialect.onPrimary(query), args...)(&n); err != nil || n > 0 {
			return n > 0, err
		}
	}
	return false, nil
}

func (l *Ledger) chainOf(ctx context.Context, taskID, part string) ([]any, error) {
	chain := []any{part}
	for wire.KindOf(part) == wire.KindRetry {
		var retries string
		const query = "SELECT retries FROM nacron_request WHERE env = ? AND task_id = ? AND part = ?"
		if err := l.oneRow(ctx, l.pool, l.dialect.onPrimary(query), l.Env, taskID, part)(&retries); err != nil {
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
func (a *Attempt) sealStep(ctx context.Context, tx *sql.Tx, key string) error {
	l := a.ledger
	var ended string
	err := l.oneRow(ctx, tx, "SELECT failure FROM nacron_attempt WHERE "+runMatch+" AND attempt = ?"+l.dialect.lockRows,
		l.runArgs(a.trigger.TaskID, a.row.Key, a.row.Number)...)(&ended)
	if ended != "" || errors.Is(err, sql.ErrNoRows) {
		return errOusted
	}
	if err != nil {
		return err
	}
	return l.insertNow(ctx, tx, "INSERT INTO nacron_step", stepColumns, "", a.stepRow(key))
}
