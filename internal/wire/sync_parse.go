package wire

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// ParseSync reads and checks a request body.
func ParseSync(body []byte) (Sync, error) {
	if namesTooMany(body) {
		return Sync{}, errLongSync
	}
	return parse(body, "the body is not a sync: ", (*Sync).check)
}

func (s *Sync) check() error {
	runs, withResults := 0, 0
	for _, t := range s.Tasks {
		if err := t.check(); err != nil {
			return fmt.Errorf("task %.80q: %w", t.TaskID, err)
		}
		if runs += t.Named(); t.Results {
			withResults += len(t.Instants)
		}
		for i, r := range t.Requests {
			if string(r.Params) == "null" { // as encoders write an absent value
				t.Requests[i].Params = nil
			}
		}
	}
	if len(s.Tasks) > MaxSyncTasks || runs > MaxSyncRuns || len(s.Sources) > MaxSyncSources {
		return errLongSync
	}
	if withResults > MaxSyncResults {
		return fmt.Errorf("a sync reads the results of at most %d instants", MaxSyncResults)
	}
	return nil
}

var errLongSync = fmt.Errorf("a sync names at most %d tasks, %d runs and %d sources", MaxSyncTasks, MaxSyncRuns, MaxSyncSources)

func namesTooMany(body []byte) bool {
	if top := limits.Outline[struct{ Tasks, Sources limits.Counted }](body); len(top.Tasks) > MaxSyncTasks || len(top.Sources) > MaxSyncSources {
		return true
	}
	type lists struct{ Runs, Instants, Cancel, Withdraw, Requests, Done limits.Counted }
	runs := 0
	for _, t := range limits.Outline[struct{ Tasks []lists }](body).Tasks {
		runs += len(t.Runs) + len(t.Instants) + len(t.Cancel) + len(t.Withdraw) + len(t.Requests) + len(t.Done)
	}
	return runs > MaxSyncRuns
}

// Named counts the runs that the task names, towards [MaxSyncRuns].
func (t TaskSync) Named() int {
	return len(t.Runs) + len(t.Instants) + len(t.Cancel) + len(t.Withdraw) + len(t.Requests) + len(t.Done)
}

func (t TaskSync) check() error {
	if r := t.Report; r != nil && (len(r.Periods) == 0 || len(r.Source) > 64 || len(r.Definition) > 64 || len(r.List) > 32) {
		return errors.New("a report has at least one period, a source and a definition of at most 64 bytes, and a list of at most 32")
	}
	if t.Report != nil {
		if err := t.Report.Entry.check(); err != nil {
			return fmt.Errorf("entry: %w", err)
		}
	}
	if t.Skip != nil {
		switch t.Skip.Reason {
		case protocol.ReasonMisfire, protocol.ReasonCatchUp, protocol.ReasonDisabled, protocol.ReasonRescheduled, protocol.ReasonUpstream:
		default:
			return fmt.Errorf("%.40q is no reason to skip", t.Skip.Reason)
		}
		if err := t.Skip.Cause.check(); err != nil {
			return err
		}
	}
	if t.Pace != nil && (t.Pace.DelayMs < 1 || t.Pace.DelayMs > limits.MaxMillis) {
		return fmt.Errorf("a pace's delayMs must be 1 to %d", limits.MaxMillis)
	}
	for _, w := range t.Withdraw {
		if w.Reason != protocol.ReasonDisabled && w.Reason != protocol.ReasonCatchUp && w.Reason != protocol.ReasonUpstream {
			return fmt.Errorf("%.40q is no reason to withdraw", w.Reason)
		}
		if err := cmp.Or(checkPart(w.Part, w.TriggerTime), w.Cause.check()); err != nil {
			return err
		}
	}
	for _, r := range t.Requests {
		if err := r.Check(); err != nil {
			return err
		}
	}
	return task.CheckID(t.TaskID)
}
