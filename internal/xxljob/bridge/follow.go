package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/pkg/protocol"
)

// goesOn answers for an attempt that is no longer this follower's. The dispatcher then reads the ledger.
var goesOn = protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: rules.AskAgainMs}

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
	// lookedAt is when the last look began.
	lookedAt time.Time
	// Since the job was last busy: wasGone says that its executor has refused a connection, and unseenAt is the end of
	// the last time in which nothing was heard of it.
	wasGone  bool
	unseenAt time.Time

	// holds: the attempt has ended, and its handler may not have. See [follower.hold].
	holds bool
	// killSent: the executor may have had a kill, from any bridge. killed: it has confirmed one. noted: the log has a
	// result that came after the attempt's end.
	killSent, killed, noted bool
}

// adopt follows a hand-over that is known only by its row, if there is one.
func (f *follower) adopt() protocol.Answer {
	for {
		switch mine, err := f.read(); {
		case err == nil && !mine:
			return goesOn
		case err == nil:
			f.marksSlow, f.killSent = f.row.trigger.WarnAfterMs > 0 && !f.row.ended, f.row.ended
			f.b.log.Info("adopted an attempt", "batchId", f.row.trigger.BatchID, "attempt", f.row.attempt, "executor", f.row.address)
			return f.follow(f.row)
		}
		if !idle.For(f.b.watch.following, f.b.cfg.pace.look) {
			return goesOn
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
	ctx := f.b.watch.following
	f.row, f.log = row, f.b.log.With("taskId", row.trigger.TaskID, "batchId", row.trigger.BatchID, "attempt", row.attempt, "executor", row.address)
	f.tail = newLogTail(f.b, row)
	defer f.tail.close()
	next := time.NewTimer(f.untilLook())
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
			next.Reset(f.untilLook())
		}
		if stale {
			mine, err := f.read()
			if stale = err != nil; !stale && !mine {
				return goesOn
			}
		}
	}
}

// untilLook grows with the job's age, since the executor reads the whole log for each look. One look is at the timeout.
func (f *follower) untilLook() time.Duration {
	look, age := f.b.cfg.pace.look, time.Since(f.row.began)
	wait := min(max(look, age/60), 5*look)
	if limit := f.row.trigger.TimeoutMs; limit > 0 && !f.row.pastTimeout(f.lookedAt) {
		return min(wait, time.Duration(limit)*time.Millisecond-age)
	}
	return wait
}

func (f *follower) look(ctx context.Context) {
	before := f.lookedAt
	f.lookedAt = time.Now()
	state, now := f.b.client.state(ctx, f.row.address, f.row.jobID), time.Now()
	switch {
	case state == jobBusy:
		f.wasGone, f.unseenAt = false, time.Time{}
	case state == jobGone:
		f.wasGone = true
	case state == jobSilent || now.Sub(before) > stallAfter:
		f.unseenAt = now
	}
	if f.state == jobBusy {
		f.doubtSince = now
	}
	if state != f.state {
		f.state, f.stateSince = state, now
		f.log.Debug("the executor " + cmp.Or(string(state), "is running the job"))
	}
	if state == jobBusy || state == jobIdle {
		f.tail.fetch(ctx)
	}
	if f.marksSlow && !f.holds && state == jobBusy && time.Since(f.row.began).Milliseconds() > f.row.trigger.WarnAfterMs {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		f.marksSlow = f.b.attemptOf(f.row).MarkSlow(ctx) != nil
	}
}

// saveLog goes before an attempt's end, so that whoever sees the outcome has all of the log.
func (f *follower) saveLog() {
	if err := f.tail.close(); err != nil {
		f.log.Warn("could not keep the job's log in the ledger", "error", err)
	}
}

func (f *follower) end(e ending) (protocol.Answer, error) {
	if f.row.code != 0 && !f.noted {
		if f.tail.fetch(f.b.watch.following); f.row.ended {
			f.noted = true
			fmt.Fprint(f.tail.kept, lateNote(f.row.code, f.row.message))
		}
	}
	if f.saveLog(); e.lingers {
		answer, err := f.linger(e, 0)
		f.holds = err == nil
		return answer, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	answer, err := f.b.attemptOf(f.row).Finish(ctx, e.failure, e.text, 0, func(ctx context.Context, tx sqlstore.SQL) error {
		return f.b.store.within(tx).end(ctx, f.row, e.keep)
	})
	if err == nil && f.row.code == 0 && f.untaken == nil && !f.killed && (f.state == jobSilent || f.row.ended) {
		// The job ID is out of use now, so this can hit nothing else. A frozen executor finds it when it wakes.
		_ = f.b.client.kill(f.b.watch.following, f.row.address, f.row.jobID)
	}
	return answer, err
}
