package executor_test

import (
	"context"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAnAttemptThatOutlastsWarnAfterIsMarked(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s, release := d.start(t), make(chan struct{})
		troubles := func() []wire.TaskMarks {
			return answerTo[wire.SyncAnswer](t, s.request(wire.SyncPath, wire.Sync{Marks: &wire.MarksQuery{}})).Marks
		}
		quick := newRun("pay")
		quick.WarnAfterMs = patience.Milliseconds()
		wantEqual(t, "the outcome", s.follow(t, quick).Outcome, protocol.Succeeded)

		run := s.handle(func(ctx context.Context, _ executor.Run, _ *gorm.DB) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		})
		run.WarnAfterMs = 20
		s.sendAsync(t, run)
		eventually(t, "the warning", func() bool { return s.log.Holds(`longer than warnAfter" taskId=` + run.TaskID) })
		if d.isSQLite() { // the handler holds the only writer
			close(release)
		}
		eventually(t, "the mark", func() bool { return len(troubles()) > 0 })
		if !d.isSQLite() {
			close(release)
		}
		wantEqual(t, "the outcome", s.follow(t, run).Outcome, protocol.Succeeded)
		got := troubles()
		wantEqual(t, "the troubles", got, []wire.TaskMarks{{TaskID: run.TaskID, Slow: &wire.Mark{Count: 1, At: got[0].Slow.At, BatchID: run.BatchID}}})
	})
}
