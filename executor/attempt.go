package executor

import (
	"context"
	"log/slog"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/attemptlog"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// attempt runs the handler of a claim that was won.
func (r *runner) attempt(a *ledger.Attempt, t protocol.Trigger, h handler) protocol.Answer {
	w := r.watch(a, t)
	endWatch := markIfSlow(a, t, w.log)
	var answer protocol.Answer
	switch {
	case r.relay != nil:
		answer = r.relay.HandOver(a)
	case r.handlers.supplier != nil:
		w.run.outside = &ledger.Outside{Trigger: t, Log: w.kept}
		answer = a.PerformOutside(func(ctx context.Context) error { return h.withoutTx(ctx, w.run) })
	case h.withTx != nil: // handlers.find has seen to it that there is a database
		answer = a.Transact(func(ctx context.Context, tx *gorm.DB) error { return logIfLong(w.run, h.withTx(ctx, w.run, tx)) })
	default:
		answer = perform(a, w.run, h)
	}
	endWatch()
	return w.end(answer)
}

func perform(a *ledger.Attempt, run Run, h handler) protocol.Answer {
	run.steps = a.Steps()
	return a.Perform(func(ctx context.Context) error { return logIfLong(run, h.withoutTx(ctx, run)) })
}

// watched is an attempt as its handler and the logs see it.
type watched struct {
	run      Run
	began    time.Time
	log      *slog.Logger
	kept     *attemptlog.Log
	isBridge bool
}

func (r *runner) watch(a *ledger.Attempt, t protocol.Trigger) *watched {
	w := &watched{began: time.Now(), log: r.log.With("taskId", t.TaskID, "batchId", t.BatchID, "attempt", a.Row.Number),
		kept: attemptlog.New(a.SaveLog), isBridge: r.handlers.isBridge}
	w.run = runFor(t, a.Row.Number, slog.New(slog.NewMultiHandler(w.log.Handler(), slog.NewTextHandler(w.kept, nil))))
	w.run.keepResult = a.SetResult
	if a.Timer != nil {
		w.run.Key, w.run.ownParams = a.Timer.Key, a.Timer.Params != ""
	}
	if a.Steps() == nil {
		w.run.noSteps = "this executor's ledger is not in a SQL database"
	}
	return w
}

// end logs the attempt's answer, and returns it with its duration.
func (w *watched) end(answer protocol.Answer) protocol.Answer {
	answer.DurationMs = time.Since(w.began).Milliseconds()
	switch {
	case answer.Status == protocol.StatusSuccess:
		w.log.Debug("the run succeeded", "durationMs", answer.DurationMs)
	case w.isBridge && answer.Status == protocol.StatusRunning: // it goes on without this process
	case answer.Outcome == protocol.Succeeded:
		w.log.Warn("the attempt was taken over, and another has succeeded")
	default:
		w.log.Warn("the attempt did not succeed", "reason", answer.Reason, "outcome", answer.Outcome, "error", answer.Error)
	}
	if err := w.kept.Close(); err != nil {
		w.log.Warn("could not keep the handler's log in the ledger", "error", err)
	}
	return answer
}

// markIfSlow has an attempt marked as slow once it has outlasted its task's warnAfter. When the attempt has ended, end
// waits a little for a mark that is still to be written.
func markIfSlow(a *ledger.Attempt, t protocol.Trigger, log *slog.Logger) (end func()) {
	if t.WarnAfterMs == 0 {
		return func() {}
	}
	marking, giveUp := context.WithCancel(context.Background())
	marked := make(chan struct{})
	timer := time.AfterFunc(time.Duration(t.WarnAfterMs)*time.Millisecond, func() {
		defer close(marked)
		log.Warn("the attempt is taking longer than warnAfter", "warnAfterMs", t.WarnAfterMs)
		for a.MarkSlow(marking) != nil {
			if closedWithin(marking.Done(), time.Second) {
				return
			}
		}
	})
	return func() {
		defer giveUp()
		if timer.Stop() {
			return
		}
		if !closedWithin(marked, settleTimeout) {
			log.Warn("could not mark the run as slow in the ledger in time")
		}
	}
}

// logIfLong puts a handler's error where it can be read, if the ledger will abridge it.
func logIfLong(run Run, err error) error {
	if err != nil && len(err.Error()) > wire.MaxErrorBytes {
		run.Logger.Warn("the handler has returned a long error", "error", err.Error())
	}
	return err
}
