package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/pkg/protocol"
)

// resolveRun reads a batch ID or TASK@TIME, and returns the task's zone too.
func (r *remote) resolveRun(ctx context.Context, text string) (id protocol.BatchID, zone *time.Location, err error) {
	taskID, when, _ := strings.Cut(text, "@")
	// A year is followed by a hyphen, and the time in a batch ID never is.
	typedTime := len(when) > 4 && when[4] == '-'
	if id, err = protocol.ParseBatchID(text); err != nil && !typedTime {
		return id, nil, err
	}
	t, err := r.Task(ctx, taskID)
	if err == nil && typedTime {
		var p period
		if p, err = parsePeriod("the time", when, t.Schedule); err == nil && p.first != p.last {
			err = fmt.Errorf("%s needs the time of day too, as in %sT09:00", text, text)
		}
		id = protocol.BatchID{TaskID: taskID, TriggerTime: p.first}
	}
	return id, zoneOf(t.Schedule), err
}

func describeRun(run api.RunDetail, zone *time.Location) string {
	var facts textTable
	facts.field("Run", run.BatchID)
	facts.field("Timer", run.Key)
	facts.field("Time", formatInstant(run.TriggerTime, zone))
	if run.Through != 0 && run.Through != run.TriggerTime {
		facts.field("Through", formatInstant(run.Through, zone))
	}
	switch {
	case run.Wait == nil || run.Attempts > 0:
		facts.field("State", runState(run.RunSummary))
	case run.Request == nil && run.Wait.Cause.HidesOutcome():
		facts.field("State", "unknown")
	default:
		facts.field("State", "not started")
	}
	if run.Past != nil {
		facts.field("Why", describePast(*run.Past, run.Reason, zone))
	} else if run.Wait != nil {
		facts.field("Why", describeWait(*run.Wait, zone))
	}
	if n := len(run.HeldBy); n > 0 {
		facts.field("Root cause", describeRoot(run.HeldBy[n-1], run.RootWait, zone))
	}
	if len(run.HeldBy) > 1 {
		var between []string
		for _, step := range run.HeldBy[:len(run.HeldBy)-1] {
			between = append(between, step.TaskID)
		}
		facts.field("By way of", strings.Join(between, ", "))
	}
	facts.field("Holds up", strings.Join(run.HeldUp, ", "))
	facts.field("Started", formatTime(run.StartedAt, zone))
	facts.field("Finished", formatTime(run.FinishedAt, zone))
	if run.ShardTotal > 1 {
		facts.field("Shards", fmt.Sprintf("%d of %d succeeded", run.ShardsSucceeded, run.ShardTotal))
	} else if len(run.Shards) == 1 {
		facts.field("Result", string(run.Shards[0].Result))
	}
	if request := run.Request; request != nil {
		facts.field("Params", string(request.Params))
		facts.field("Retry of", request.Retries)
		if request.Parent != nil {
			facts.field("Parent", request.Parent.BatchID)
		}
	}
	facts.field("Retried as", run.RetriedAs)
	text := facts.String()
	if run.Error != "" && len(run.HeldBy) == 0 && health.StateOf(run.RunSummary) != api.StepNotNeeded {
		text += "\nError:\n" + indented(run.Error)
	}

	var children textTable
	children.add("CHILD", "STATE")
	for _, child := range run.Children {
		state := "not requested"
		if child.Run != nil {
			state = runState(*child.Run)
		} else if child.Unknown {
			state = "unknown"
		}
		children.add(child.BatchID, state)
	}
	var others textTable
	others.add("SAME INSTANT", "STATE")
	for _, other := range run.SameInstant {
		others.add(other.BatchID, runState(other))
	}
	return text + attemptsTable(run, zone).section() + upstreamTable(run.Upstream).section() + children.section() + others.section() +
		nearestTable(run.Nearest, zone).section() + notesTable(run.Notes, zone).section()
}

func attemptsTable(run api.RunDetail, zone *time.Location) textTable {
	var t textTable
	t.add("SHARD", "ATTEMPT", "STATE", "STARTED", "LATE", "TOOK", "INSTANCE", "ERROR")
	for _, shard := range run.Shards {
		index := strconv.Itoa(shard.Index)
		if len(shard.Attempts) == 0 && run.ShardTotal > 1 {
			t.add(index, "-", outcomeWords(shard.Outcome, shard.Reason), "-", "-", "-", "-", clipped(singleLine(shard.Error), 60))
		}
		for _, a := range shard.Attempts {
			end := a.EndedAt
			if a.Running {
				end = run.Now
			}
			t.add(index, strconv.Itoa(a.Number), attemptState(a), formatTime(a.StartedAt, zone), span(a.DueAt, a.StartedAt),
				span(a.StartedAt, end), cmp.Or(a.Instance, "-"), clipped(singleLine(a.Error), 60))
		}
	}
	if run.ShardTotal <= 1 {
		for i := range t {
			t[i] = t[i][1:]
		}
	}
	return t
}
