package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// SyncWriteWait bounds the wait for a sync's writes. The dispatcher sees what was not written, and says it again.
	SyncWriteWait = time.Second
	// reviewWait bounds the wait for the reviews of one sync to be written. Its answer does not depend on them.
	reviewWait = 250 * time.Millisecond
)

// WriteSync makes the writes of one task's part of a sync, and returns the outcomes that they have recorded.
func WriteSync(ctx context.Context, s Store, t *rules.Sync) []wire.Decision {
	if !t.Writes() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, SyncWriteWait)
	defer cancel()
	op := &rules.Noted{Sync: t}
	if err := s.Write(ctx, op); err != nil {
		s.Self().Logger.Debug("a dispatcher's report was not written", "taskId", t.TaskID, "error", err)
		return nil
	}
	return op.Decided
}

// Disown ends those of this process's attempts that are open in the records and not at work. Such an attempt can only
// have lost the record of its end. If the write fails, the next sync finds it again.
func Disown(s Store, rec *rules.Records, m rules.Moment) {
	for _, op := range rec.Forgotten(s.Self().ID, s.Self().isAtWork, m) {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), SyncWriteWait)
			defer cancel()
			_ = s.Write(ctx, op)
		}()
	}
}

// Review brings the marks of tasks that have their records up to date, and tries to write what has changed. What it
// cannot write in time, the next sync finds again.
func Review(ctx context.Context, loaded []*rules.Records, m rules.Moment, write func(context.Context, rules.Op) error) {
	ctx, cancel := context.WithTimeout(ctx, reviewWait)
	defer cancel()
	var writes sync.WaitGroup
	for _, b := range loaded {
		op, before := &rules.Review{TaskID: b.TaskID}, b.Task.Marks
		if op.Apply(b, m); b.Task.Marks != before {
			writes.Go(func() { _ = write(ctx, op) })
		}
	}
	_ = Supervise(ctx, func() error { writes.Wait(); return nil })
}
