package executor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
)

// businessError has a message of its own, as many services' errors do.
type businessError struct{ cause error }

func (businessError) Error() string   { return "could not settle" }
func (e businessError) Unwrap() error { return e.cause }

func TestAFailuresMarkHasItsRootCause(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s, root := d.start(t), errors.New("Deadlock found")
		for _, err := range []error{businessError{root}, fmt.Errorf("could not settle: %s: %w", strings.Repeat("结算", 1000), root)} {
			run := s.handleWithoutTx(func(context.Context, executor.Run) error { return err })
			s.send(t, run)
			answer := answerTo[wire.SyncAnswer](t, s.request(wire.SyncPath, wire.Sync{Tasks: []wire.TaskSync{}, Marks: &wire.MarksQuery{}}))
			found := false
			for _, trouble := range answer.Marks {
				if text := trouble.Failed.Error; trouble.TaskID == run.TaskID {
					found = strings.HasPrefix(text, "could not settle") && strings.HasSuffix(text, root.Error()) && len(text) <= 512
				}
			}
			if !found {
				t.Errorf("for %T the marks are %+v", err, answer.Marks)
			}
		}
	})
}
