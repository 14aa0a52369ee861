package health

import (
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// ReplacedInARow is how many runs must each be cancelled by the next. Fewer is what overlap: replace is for.
	ReplacedInARow = 3
	// timesUsual is by what factor a run must outlast the task's longest success, and the gap between its instants.
	timesUsual = 3
)

// Progress is what says whether a task's runs come to an end. Runs that do not leave no mark in the ledger.
type Progress struct {
	// Working is its oldest run that is at work.
	Working Working
	// Recent has its latest runs, newest first, if it has overlap: replace.
	Recent []wire.RunSummary
}

// Working is a run with a live attempt. StartedAt is 0 if there is none.
type Working struct {
	BatchID   string
	StartedAt int64
	// Measured says that LongestMs has been read. That is the longest of the task's latest successes, or -1 with none.
	Measured  bool
	LongestMs int64
}

// holdsSchedule says that a run which goes on keeps others from ever being owed, so that none becomes overdue.
func holdsSchedule(t *task.Def) bool {
	return t.FixedDelay > 0 || (t.Scheduled() && t.Overlap == task.OverlapSkip)
}

// LastsLong says that a run has been at work for long enough to be compared with the task's others. A task with a
// warnAfter has said itself how long is too long.
func LastsLong(t *task.Def, w Working, now, overdueAfter int64) bool {
	switch age := now - w.StartedAt; {
	case w.StartedAt == 0 || t.WarnAfter > 0:
		return false
	case holdsSchedule(t):
		return age > overdueAfter
	default:
		return t.Timeout == 0 && age > 5*overdueAfter
	}
}

// standstill returns the concern about a task whose runs do not end, or nil.
func (f *Facts) standstill() *api.Concern {
	if run := replaced(f.Progress.Recent); run != nil && f.Task.Enabled {
		c := api.Because(api.Replaced, phrase.New("each of its last %d runs was cancelled by the next one (overlap: replace), so its work "+
			"is not being done: make it faster or run it less often", ReplacedInARow)).Concern(api.Stuck)
		c.BatchID, c.At = run.BatchID, run.FinishedAt
		return &c
	}
	w := f.Progress.Working
	if !w.Measured || !LastsLong(f.Task, w, f.Now, f.OverdueAfter) {
		return nil
	}
	if f.Now-w.StartedAt <= f.patience(w) {
		return nil
	}
	why := phrase.New("it is still at work, and the task has no success to compare it with: cancel it if it hangs, or set warnAfter to how long it may take")
	if w.LongestMs >= 0 {
		why = phrase.New("it is still at work, and the task's latest successes took %v at most: cancel it if it hangs, or set warnAfter to how long it may take",
			time.Duration(w.LongestMs)*time.Millisecond)
	}
	c := api.Because(api.Unending, why).Concern(api.Stuck)
	c.BatchID, c.At = w.BatchID, w.StartedAt
	return &c
}

// patience is for how long a run may be at work, in milliseconds.
func (f *Facts) patience(w Working) int64 {
	hour := 60 * f.OverdueAfter
	usual := timesUsual * w.LongestMs
	switch next := task.Instants(f.Task.Task(), f.Zone, w.StartedAt, timesUsual); {
	case f.Task.FixedDelay > 0:
		return max(usual, min(hour, timesUsual*f.Task.FixedDelay.Milliseconds()))
	case holdsSchedule(f.Task) && len(next) == timesUsual:
		return max(usual, min(hour, next[timesUsual-1]-w.StartedAt))
	case w.LongestMs < 0:
		return hour
	}
	return usual
}

// replaced returns the latest run with an outcome, if it and those before it were all replaced.
func replaced(recent []wire.RunSummary) *wire.RunSummary {
	var ended []*wire.RunSummary
	for i := range recent {
		switch run := &recent[i]; {
		case run.Outcome == "" || run.Outcome == protocol.Skipped:
		case run.Reason != protocol.ReasonReplaced:
			return nil
		default:
			if ended = append(ended, run); len(ended) == ReplacedInARow {
				return ended[0]
			}
		}
	}
	return nil
}
