//go:build integration

package xxljob

import (
	"regexp"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var callMark = regexp.MustCompile(`call-[0-9a-f-]{36}`)

func (s *site) awaitTicks(n int) {
	s.Helper()
	eventually(s.T, "the ticks run", func() bool { return s.printed("began tick") >= n })
}

// stopTicks returns the runs of each task that ticks, once all have an outcome. None before until is cut short.
func (s *site) stopTicks() (runs map[string][]wire.RunSummary, until int64) {
	s.Helper()
	runs, until = map[string][]wire.RunSummary{}, time.Now().Truncate(time.Second).UnixMilli()
	for _, task := range must(s.api.Tasks(s.Context(), api.TaskQuery{})).Tasks {
		if strings.Contains(task.ID, "tick") {
			runs[task.ID] = nil
			s.ended(protocol.BatchID{TaskID: task.ID, TriggerTime: until}.String())
			eventually(s.T, "the task is paused", func() bool { _, err := s.api.SetEnabled(s.Context(), task.ID, false); return err == nil })
		}
	}
	eventually(s.T, "the ticks have stopped", func() bool {
		for id := range runs {
			task, err := s.api.Task(s.Context(), id)
			if err != nil || task.Enabled {
				return false
			}
		}
		calls := s.printed("began tick")
		time.Sleep(2 * time.Second)
		for id := range runs {
			page, err := s.api.Runs(s.Context(), api.RunQuery{TaskID: id, Limit: 1000})
			if runs[id] = page.Runs; err != nil || len(page.Runs) == 0 || page.Runs[0].Outcome == "" {
				return false
			}
		}
		return calls == s.printed("began tick")
	})
	return runs, until
}

// judgeTicks holds the ledger against what the executors say that they have done. Every second must have a run with an
// outcome. A task's ticks run one at a time, so the faults may leave the fate of so many unknown, and no more.
func (s *site) judgeTicks(inDoubt int) {
	s.Helper()
	tasks, until := s.stopTicks()
	succeeded, unknown, retaken, marks := 0, 0, 0, map[string]bool{}
	for id, runs := range tasks {
		for i, run := range runs {
			if i > 0 && run.TriggerTime < until && run.TriggerTime != runs[i-1].TriggerTime-1000 {
				s.Errorf("%s has no run between %d and %d", id, run.TriggerTime, runs[i-1].TriggerTime)
			}
			switch retaken += max(0, run.Attempts-1); {
			case run.Reason == protocol.ReasonUnknown:
				unknown++
			case run.Outcome == protocol.Succeeded:
				succeeded++
				detail := s.ended(run.BatchID).Shards[0].Attempts
				marks[callMark.FindString(detail[len(detail)-1].Log)] = true
			case run.TriggerTime <= until:
				s.Errorf("%s is lost: %+v", run.BatchID, run)
			}
		}
	}
	delete(marks, "") // an executor that is killed just after its callback takes the log with it
	calls := s.printed("began tick")
	s.Logf("%d runs succeeded and %d are unknown; %d attempts ended before their hand-over; the handler was called %d times", succeeded, unknown, retaken, calls)
	if unknown > inDoubt || calls < succeeded || calls > succeeded+unknown || len(marks) < succeeded-inDoubt || succeeded == 0 {
		s.Errorf("that does not add up, with %d different calls in the logs of the successes", len(marks))
	}
}
