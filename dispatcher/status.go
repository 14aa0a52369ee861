package dispatcher

import (
	"context"
	"crypto/md5"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/tasklist/source"
)

// Status is a dispatcher's hold on its task lists.
type Status struct {
	// Checksum is the MD5 of the list in force, as Nacos shows it. With several lists it is one of all their checksums.
	// It is empty until the dispatcher holds a list.
	Checksum string `json:"checksum"`
	Tasks    int    `json:"tasks"`
	// Faults counts what is wrong with the lists as last read: their bad entries' faults, and 1 for each that is
	// missing, refused or cannot be parsed. The log has each with its line.
	Faults int `json:"faults"`
}

// Status returns the dispatcher's hold on its task lists at this moment.
func (d *Dispatcher) Status() Status { return *d.status.Load() }

func statusOf(states []source.State) (status Status) {
	var sums []string
	for _, l := range states {
		status.Tasks += len(l.List.Tasks)
		if l.List.Checksum != "" {
			sums = append(sums, l.List.Checksum)
		}
		if l.Fault != "" {
			status.Faults++
			continue
		}
		for _, p := range l.List.Problems {
			if !p.Warning {
				status.Faults++
			}
		}
	}
	if status.Checksum = strings.Join(sums, " "); len(sums) > 1 {
		status.Checksum = fmt.Sprintf("%x", md5.Sum([]byte(status.Checksum)))
	}
	return status
}

// TaskStatus is what a dispatcher can tell of a task without asking a ledger.
type TaskStatus struct {
	// Next is the next scheduled instant. It is zero if there is none, or if only the ledger knows it so far.
	Next time.Time `json:"next,omitzero"`
	// Waiting says what keeps the task's runs from being sent, such as that no instance has its tags. It is empty if
	// nothing does, and for a task that this dispatcher leaves to the replicas of another service.
	Waiting string `json:"waiting,omitempty"`
}

// Task returns the status of a task, or an error that wraps [ErrUnknownTask]. It waits as [Dispatcher.Trigger] does.
func (d *Dispatcher) Task(ctx context.Context, id string) (TaskStatus, error) {
	status, err := d.plan(ctx, id)
	if err != nil {
		return TaskStatus{}, fmt.Errorf("dispatcher: task %.140q: %w", id, err)
	}
	return TaskStatus(status), nil
}

func (d *Dispatcher) plan(ctx context.Context, id string) (planner.TaskStatus, error) {
	return askPlanner(ctx, d, func(_ time.Duration, answer func(planner.TaskStatus, error)) {
		if status, listed := d.planner.Task(id); listed {
			answer(status, nil)
		} else {
			answer(status, fmt.Errorf("%w in this dispatcher's lists", ErrUnknownTask))
		}
	})
}
