package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/nacron/nacron/pkg/protocol"
)

const maxStepKeyBytes = 200

// Step runs work in a transaction of its own, unless an attempt at this run has committed a step with this key.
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

	if done, err := a.hasStep(ctx, key); done || err != nil {
		return err
	}
	f := a.transact(ctx, job{context.WithCancel,
		func(_ context.Context, tx *gorm.DB) error { return work(tx) },
		func(ctx context.Context, tx *sql.Tx) error { return a.sealStep(ctx, tx, key) }})
	if f == nil || a.committedStep(key) { // its COMMIT may have been in doubt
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
	var n int
	l := a.ledger
	err := l.oneRow(ctx, l.pool, "SELECT COUNT(*) FROM nacron_step WHERE "+runMatch+" AND step = ?",
		l.runArgs(a.trigger.TaskID, a.row.Key, key)...)(&n)
	switch {
	case err == nil:
		return n > 0, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	}
	return false, &failure{protocol.ReasonLost, fmt.Errorf("step %q: %w", key, err)}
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
