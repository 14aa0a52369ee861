package ledger

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Fired counts this process's attempts at timers, whose answers no dispatcher hears. It is safe for concurrent use.
type Fired struct {
	mu     sync.Mutex
	byTask map[string]*wire.Fired
}

func (f *Fired) change(taskID string, change func(*wire.Fired)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byTask == nil {
		f.byTask = map[string]*wire.Fired{}
	}
	if f.byTask[taskID] == nil && len(f.byTask) < wire.MaxTimerTasks {
		f.byTask[taskID] = &wire.Fired{TaskID: taskID, Outcomes: map[protocol.Outcome]int64{}, Failures: map[protocol.Reason]int64{}}
	}
	if counts := f.byTask[taskID]; counts != nil {
		change(counts)
	}
}

// end counts runs that were ended by no attempt.
func (f *Fired) end(taskID string, outcomes ...protocol.Outcome) {
	for _, o := range outcomes {
		f.change(taskID, func(counts *wire.Fired) { counts.Outcomes[o]++ })
	}
}

// Count takes the answer of an attempt whose handler was called after it had waited since its claim.
func (f *Fired) Count(a *Attempt, waited time.Duration, answer protocol.Answer) {
	f.change(a.Trigger.TaskID, func(counts *wire.Fired) {
		counts.Duration.Observe(answer.DurationMs)
		if a.Row.Number == 1 {
			counts.Lateness.Observe(a.Row.StartedAt - a.Timer.Due + waited.Milliseconds())
		}
		if answer.Status == protocol.StatusFailure {
			counts.Failures[answer.Reason]++
		}
		if answer.Outcome != "" && answer.Status != protocol.StatusDuplicated {
			counts.Outcomes[answer.Outcome]++
		}
	})
}

// List returns a copy, in the order of the task IDs.
func (f *Fired) List() (list []wire.Fired) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, taskID := range slices.Sorted(maps.Keys(f.byTask)) {
		counts := *f.byTask[taskID]
		counts.Outcomes, counts.Failures = maps.Clone(counts.Outcomes), maps.Clone(counts.Failures)
		list = append(list, counts)
	}
	return list
}
