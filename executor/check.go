package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/wire"
)

func (l *ledgerRoutes) Check(ctx context.Context, c wire.Check) (wire.CheckAnswer, error) {
	answer := wire.CheckAnswer{ReceivedAt: time.Now().UnixMilli(), State: wire.LedgerAbsent}
	err := checkEnv(l.env, c.Env)
	if err != nil {
		return wire.CheckAnswer{}, err
	}
	if l.ledger != nil {
		patience := time.Duration(min(c.TimeoutMs, readTimeout.Milliseconds())) * time.Millisecond
		if answer.State, err = l.checkLedger(ctx, cmp.Or(patience, readTimeout), &answer); err != nil {
			answer.Error = err.Error()
		}
	}
	answer.AnsweredAt = time.Now().UnixMilli()
	return answer, nil
}

func (l *ledgerRoutes) checkLedger(ctx context.Context, patience time.Duration, answer *wire.CheckAnswer) (wire.LedgerState, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done, err := l.awaitRead(ctx)
	if err != nil {
		return wire.LedgerUnproven, errors.New("reads of the history kept the ledger busy")
	}
	defer done()
	// If the read hangs, the proof has time left to tell a ledger that is busy from one that is away.
	readCtx, cancelRead := context.WithTimeout(ctx, patience/2)
	defer cancelRead()
	read, readErr := history.Read(readCtx, l.ledger.History(), wire.History{})
	if readErr == nil {
		answer.Ledger, answer.Now, answer.ReadAt = read.Ledger, read.Now, time.Now().UnixMilli()
	}
	state, err := l.ledger.Check(ctx)
	if err == nil && readErr != nil {
		return wire.LedgerUnproven, readErr
	}
	return state, err
}
