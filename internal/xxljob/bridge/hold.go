package bridge

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/pkg/protocol"
)

// A kill only interrupts the handler's thread. The executor calls the job idle from then on, and sends its result when
// the handler has returned. So an attempt that has timed out or was cancelled keeps its hand-over open, and holds its
// task, until that result comes or the executor has gone.

// hold kills the job of an attempt that has ended, and frees the task once its handler cannot be at work any more.
func (f *follower) hold() {
	ctx, since := f.b.watch.following, time.Now()
	defer f.tail.close()
	for reminded := since; ; {
		f.look(ctx)
		f.saveLog()
		switch mine, err := f.read(); {
		case err != nil:
		case !mine:
			return
		case f.row.code != 0 || !f.mayBeAtWork():
			if f.release() {
				return
			}
		case f.state == jobBusy && !f.killed:
			f.kill(ctx)
		}
		if time.Since(reminded) >= ledger.RemindEvery {
			reminded = time.Now()
			_, _ = f.linger(f.overran(), time.Since(since)) // the task stays held, and the next reminder will do
		}
		select {
		case <-ctx.Done():
			return
		case <-f.news:
		case <-time.After(f.b.cfg.pace.look):
		}
	}
}

// linger ends the attempt, if it has not ended, and leaves its hand-over open.
func (f *follower) linger(e ending, by time.Duration) (protocol.Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	return f.b.attemptOf(f.row).Finish(ctx, e.failure, e.text, max(1, by.Milliseconds()), func(ctx context.Context, tx sqlstore.SQL) error {
		return f.b.store.within(tx).awaitsResult(ctx, f.row)
	})
}

// kill needs a row that has just been read. Later, the job ID may be another attempt's.
func (f *follower) kill(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, f.readAt.Add(f.b.cfg.pace.call))
	defer cancel()
	f.killSent, f.killed = true, f.b.client.kill(ctx, f.row.address, f.row.jobID) == nil
}

// mayBeAtWork is for a job that has no result.
func (f *follower) mayBeAtWork() bool {
	within := func(limit time.Duration, since time.Time) bool {
		return min(time.Since(since), f.b.watch.steadyFor()) <= limit
	}
	switch pace := f.b.cfg.pace; f.state {
	case jobBusy:
		return true
	case jobIdle: // so is an executor that has restarted
		return f.killSent && !f.wasGone && (f.unseenAt.IsZero() || within(pace.unseen, f.unseenAt))
	default:
		return within(pace.patience[f.state], f.stateSince)
	}
}

func (f *follower) release() (done bool) {
	e := f.overran()
	if e.keep = afterKill; f.row.code == 0 {
		e.keep = f.b.cfg.Retention // the result may yet come
	}
	_, err := f.end(e)
	if err != nil {
		f.log.Debug("could not free the task", "error", err)
	} else if f.row.code == 0 && f.killSent {
		f.log.Warn("the task is no longer held for a killed handler: the executor " + string(f.state))
	}
	return err == nil
}

// freeStrays ends the holds that keep a run back and that no bridge follows. A bridge of version 1 leaves one behind
// when it closes such a hand-over, and the lease of a handed-over attempt never runs out.
func (b *Bridge) freeStrays(ctx context.Context, t protocol.Trigger, id protocol.BatchID) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := b.records.FreeHandedOver(ctx, t, id, "NOT EXISTS (SELECT 1 FROM nacron_xxl_handover h WHERE h.kept_until = 0 AND "+sameAttempt+")"); err != nil {
		b.log.Debug("could not look for holds that no bridge follows", "taskId", t.TaskID, "error", err)
	}
}
