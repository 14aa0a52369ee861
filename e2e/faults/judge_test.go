//go:build integration && unix

package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// judge returns how the run breaks the promise, if it does. previous is the task's last run that had an attempt.
func (c checker) judge(v verdict, def *task.Task, h history, previous *past) (broken, why string) {
	switch {
	case def == nil:
		return doubled, "it ran, and no schedule in force has it"
	case def.Mode == task.ModeBroadcast:
		return judgeCopies(v)
	case slices.ContainsFunc(v.totals, func(total int) bool { return total != h.total(v.instant) }):
		return doubled, fmt.Sprintf("it ran with the totals %v, and its run has %d shards", v.totals, h.total(v.instant))
	case len(v.outcomes) > 1:
		return doubled, fmt.Sprintf("it has %d outcomes", len(v.outcomes))
	case len(v.outcomes) == 0 && len(v.attempts) > 0:
		return stuck, fmt.Sprintf("it has no outcome after the attempts %v", v.attempts)
	case len(v.outcomes) == 0:
		return lost, "it has no record"
	}
	o := v.outcomes[0]
	if broken, why = judgeRows(v, def); broken != "" {
		return broken, why
	}
	if len(v.attempts) > 0 && len(previous.outcomes) > 0 && def.Overlap != task.OverlapAllow {
		if v.attempts[0].startedAt < previous.outcomes[0].finishedAt ||
			(len(v.rows) > 0 && len(previous.rows) > 0 && v.rows[0].writtenAt < previous.rows[0].writtenAt) {
			return doubled, "it ran before the run before it had ended"
		}
	}
	if o.outcome == protocol.Skipped && len(v.attempts) > 0 {
		return lost, "it was skipped after an attempt"
	}
	if !c.calledFor(v, def, h, previous) {
		return lost, fmt.Sprintf("it %s (%s) %d ms after its time, with the attempts %v; the run before had the attempts %v and the outcome %v",
			o.outcome, o.reason, o.finishedAt-v.instant, v.attempts, previous.attempts, previous.outcomes)
	}
	return "", ""
}

// judgeCopies demands that no process runs a broadcast twice. One that is down or dies may miss it.
func judgeCopies(v verdict) (broken, why string) {
	processes := map[int]bool{}
	for _, r := range v.rows {
		processes[r.step] = true
	}
	if len(processes) < len(v.rows) || len(v.attempts)+len(v.outcomes) > 0 {
		return doubled, fmt.Sprintf("the broadcast has the rows %v and the attempts %v", v.rows, v.attempts)
	}
	return "", ""
}

// judgeRows demands one row for each step of a run that succeeded, and none for any other.
func judgeRows(v verdict, def *task.Task) (broken, why string) {
	var params struct{ Steps int }
	_ = json.Unmarshal(def.Params, &params) // most tasks have none
	o, want := v.outcomes[0], 0
	if o.outcome == protocol.Succeeded {
		want = cmp.Or(params.Steps, 1)
	}
	steps := map[int]bool{}
	for _, r := range v.rows {
		if steps[r.step] = true; params.Steps == 0 && r.attempt != o.attempt {
			return doubled, fmt.Sprintf("attempt %d left a row, and the run %s in attempt %d", r.attempt, o.outcome, o.attempt)
		}
	}
	switch why := fmt.Sprintf("it %s, and has the rows %v", o.outcome, v.rows); {
	case len(v.rows) > want || len(steps) < len(v.rows):
		return doubled, why
	case len(v.rows) < want:
		return lost, why
	}
	return "", ""
}

// calledFor reports whether the outcome is the one that the task's own policy or handler calls for.
func (c checker) calledFor(v verdict, def *task.Task, h history, previous *past) bool {
	o, threshold := v.outcomes[0], misfireAfter.Milliseconds()
	switch o.reason {
	case "":
		queued := len(previous.outcomes) > 0 && previous.outcomes[0].finishedAt > v.instant
		return v.taskID != "failing" && ((v.taskID != "deadlock" && v.taskID != "sharding-retried") || o.attempt > 1) &&
			// A spared run may wait a sixth of the threshold, and "once" spares one that is up to a period older.
			(def.Misfire == task.MisfireAll || queued || v.attempts[0].startedAt <= next(def, v.instant)+threshold+threshold/6)
	case protocol.ReasonError:
		return v.taskID == "failing" && v.failures(protocol.ReasonError) == def.RetryCount+1
	case protocol.ReasonOverlap:
		return def.Overlap == task.OverlapSkip && len(previous.outcomes) > 0 && c.commits.heldUntil(previous.outcomes[0]) >= o.finishedAt
	case protocol.ReasonReplaced:
		successor := h.at(next(def, v.instant), 0)
		return def.Overlap == task.OverlapReplace && len(successor.attempts) > 0 && successor.attempts[0].startedAt == o.finishedAt
	case protocol.ReasonMisfire:
		last := o.through
		if def.Misfire == task.MisfireOnce { // the latest misfire is not in the record
			last = next(def, last)
		}
		spared := next(def, last)
		return def.Misfire != task.MisfireAll && c.silent(v.instant+threshold/3, v.instant+threshold*2/3) &&
			o.finishedAt-last >= threshold-600 && o.finishedAt-spared < threshold+2000
	case protocol.ReasonRequested:
		return v.taskID == "cancelled"
	case protocol.ReasonDisabled, protocol.ReasonRescheduled:
		_, must := c.scheduled(v.taskID, v.instant)
		return !must
	}
	return false
}

// silent reports whether nobody could deliver in a stretch of time: whether no plain task started two runs in it. An
// executor that wakes may start one from a request that a dispatcher sent before it died.
func (c checker) silent(from, until int64) bool {
	for _, starts := range c.starts {
		if i, _ := slices.BinarySearch(starts, from); i+1 < len(starts) && starts[i+1] <= until {
			return false
		}
	}
	return true
}
