package bridge

import (
	"context"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/book"
	"github.com/nacron/nacron/pkg/protocol"
)

// goesOn answers for an attempt that is no longer this follower's. The dispatcher then reads the ledger.
var goesOn = protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: book.AskAgainMs}

// follower sees one hand-over to its attempt's end. It never sends the job.
type follower struct {
	b     *Bridge
	logID int64
	// news says that the row may have changed.
	news chan struct{}

	row    handover
	readAt time.Time
	log    *slog.Logger
	tail   *logTail
	// untaken is the ending of a job that its executor has certainly not taken.
	untaken *ending
	// marksSlow: no request is waiting here that would see to warnAfter.
	marksSlow bool

	// state is how the job has seemed since stateSince. doubtSince is the look after the last one that found it busy.
	state                  jobState
	stateSince, doubtSince time.Time
	// killSent: the executor may have had a kill. killedAt is when it confirmed one.
	killSent bool
	killedAt time.Time
}

// adopt follows a hand-over that is known only by its row, if there is one.
func (f *follower) adopt() protocol.Answer {
	for {
		switch mine, err := f.read(); {
		case err == nil && !mine:
			return goesOn
		case err == nil:
			f.marksSlow = f.row.trigger.WarnAfterMs > 0
			f.b.log.Info("adopted an attempt", "batchId", f.row.trigger.BatchID, "attempt", f.row.attempt, "executor", f.row.address)
			return f.follow(f.row)
		}
		select {
		case <-f.b.watch.following.Done():
			return goesOn
		case <-time.After(f.b.cfg.pace.look):
		}
	}
}

// read reports whether the hand-over is still open, and this bridge's to close.
func (f *follower) read() (mine bool, err error) {
	ctx, cancel := context.WithTimeout(f.b.watch.following, storeTimeout)
	defer cancel()
	asked := time.Now()
	rows, err := f.b.store.load(ctx, f.logID)
	if err != nil {
		return false, err
	}
	row, found := rows[f.logID]
	f.row, f.readAt = row, asked
	// Only the bridge that was to send a job can know that it has not.
	return found && row.keptUntil == 0 && (row.follower == f.b.store.self || f.untaken != nil), nil
}

func (f *follower) follow(row handover) protocol.Answer {
	ctx, pace := f.b.watch.following, f.b.cfg.pace
	f.row, f.log = row, f.b.log.With("taskId", row.trigger.TaskID, "batchId", row.trigger.BatchID, "attempt", row.attempt, "executor", row.address)
	f.tail = newLogTail(f.b, row)
	defer f.tail.close()
	next := time.NewTimer(pace.look)
	defer next.Stop()
	for stale := false; ; {
		if e := f.verdict(); e != nil && !stale {
			answer, err := f.end(*e)
			if err == nil {
				return answer
			}
			f.log.Debug("could not record the attempt's end", "error", err)
			stale = true
		}
		select {
		case <-ctx.Done():
			return goesOn
		case <-f.news:
			stale = true
		case <-next.C:
			f.look(ctx)
			next.Reset(f.lookEvery())
		}
		if stale || f.mustKill() {
			mine, err := f.read()
			if stale = err != nil; !stale && !mine {
				return goesOn
			}
		}
		if !stale && f.mustKill() {
			f.kill(ctx)
		}
	}
}

// lookEvery grows with the job's age, since the executor reads the whole log for each look.
func (f *follower) lookEvery() time.Duration {
	look := f.b.cfg.pace.look
	return min(max(look, time.Since(f.row.began)/60), 5*look)
}

func (f *follower) look(ctx context.Context) {
	state, now := f.b.client.state(ctx, f.row.address, f.row.jobID), time.Now()
	if f.state == jobBusy {
		f.doubtSince = now
	}
	if state != f.state {
		f.state, f.stateSince = state, now
	}
	if state == jobBusy || state == jobIdle {
		f.tail.fetch(ctx)
	}
	if f.marksSlow && state == jobBusy && time.Since(f.row.began).Milliseconds() > f.row.trigger.WarnAfterMs {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		f.marksSlow = f.b.attemptOf(f.row).MarkSlow(ctx) != nil
	}
}

func (f *follower) mustKill() bool {
	limit := time.Duration(timeoutSeconds(f.row.trigger)) * time.Second
	overdue := limit > 0 && f.state == jobBusy && !f.doubtSince.IsZero() && f.doubtSince.Sub(f.row.began) > limit+f.b.cfg.pace.overrun
	return (f.row.ended || overdue) && f.row.code == 0 && f.untaken == nil && f.killedAt.IsZero()
}

// kill needs a row that has just been read. Later, the job ID may be another attempt's.
func (f *follower) kill(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, f.readAt.Add(f.b.cfg.pace.call))
	defer cancel()
	if f.killSent = true; f.b.client.kill(ctx, f.row.address, f.row.jobID) == nil {
		f.killedAt = time.Now()
	}
}

// end saves the log first, so that whoever sees the outcome has all of it.
func (f *follower) end(e ending) (protocol.Answer, error) {
	if f.row.code != 0 {
		f.tail.fetch(f.b.watch.following)
	}
	if err := f.tail.close(); err != nil {
		f.log.Warn("could not keep the job's log in the ledger", "error", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	answer, err := f.b.attemptOf(f.row).Finish(ctx, e.failure, e.text, func(ctx context.Context, tx ledger.SQL) error {
		return f.b.store.within(tx).end(ctx, f.row, e.keep)
	})
	if err == nil && e.failure == protocol.ReasonUnknown && f.row.code == 0 && f.state == jobSilent {
		// The job ID is out of use now, so this can hit nothing else. A frozen executor finds it when it wakes.
		_ = f.b.client.kill(f.b.watch.following, f.row.address, f.row.jobID)
	}
	return answer, err
}
