package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var causeWords = map[api.Cause]string{
	api.NoInstance:    "the service has no instance",
	api.Unreachable:   "the service's instances, or their database, do not answer",
	api.NoLedger:      "the service's executors keep no history",
	api.Embedded:      "the service is embedded, so only its own replicas can read its ledger",
	api.NotDue:        "its time is still to come",
	api.NotScheduled:  "the task has no run at that instant",
	api.Unrecorded:    "nothing was recorded about that time",
	api.CalendarEnded: "its date is past the calendar's validUntil, so it waits until that is moved",
	api.Paused:        "the task is paused",
	api.Blocked:       "no executor can take it",
	api.NoHandler:     "no instance has the task's handler",
	api.HeldUp:        "a run of its task is stuck",
	api.Queued:        "it is queued behind an earlier run",
	api.Backoff:       "it is waiting for its next attempt",
	api.Parent:        "its parent has not succeeded",
	api.Pruned:        "it is older than what the ledger keeps",
	api.DiskFull:      "the database has no space left",
	api.ReadOnly:      "the database is read-only",
	api.PoolExhausted: "no database connection is free",
	api.BinlogFormat:  "the database has binlog_format=STATEMENT",
	api.LedgerGone:    "the service's executors no longer keep a ledger",
	api.TooMany:       "over 1,000 of its tasks are in trouble, and only the latest are told",
	api.UnknownTask:   "its task is in no list",
	api.Elsewhere:     "its task belongs to a service with another ledger",
	api.Unfit:         "its task cannot have timers",
	api.NoTimers:      "no instance can fire timers",
	api.TimerGone:     "no timer was found with this batch ID; look for it with nacron timers show",
	api.Upstream:      "it waits for an upstream run",
	api.AtLimit:       "every place under its limit is taken",
	api.NoWorkflows:   "its executors are too old for it",
	api.BadWorkflow:   "its workflow has a fault",
	api.Undelivered:   "it is due, and no executor has started it yet",
}

func describeGap(gap api.Gap) string {
	if gap.Service == "" {
		return withDetail("Nacos does not answer, so this may be out of date", gap.Error)
	}
	if gap.Cause == api.NoTimers {
		return gap.Service + ": " + gap.Error
	}
	if gap.Cause == api.NoInstance { // its error says the same
		gap.Error = ""
	}
	return withDetail("the runs of "+gap.Service+" are missing: "+cmp.Or(causeWords[gap.Cause], string(gap.Cause)), gap.Error)
}

func describeWait(wait api.Wait, zone *time.Location) string {
	text := cmp.Or(causeWords[wait.Cause], string(wait.Cause))
	switch {
	case wait.BatchID != "":
		text += " (" + wait.BatchID + ")"
	case wait.Until != 0 && wait.Cause == api.Pruned:
		text += ", which starts at " + formatTime(wait.Until, zone)
	case wait.Until != 0 && wait.Cause != api.NotDue:
		text += ", until " + formatTime(wait.Until, zone)
	}
	return withDetail(text, wait.Detail)
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

// runState is a run's outcome, or else what it is doing.
func runState(run wire.RunSummary) string {
	switch {
	case health.StateOf(run) == api.StepNotNeeded:
		return "not needed"
	case run.Outcome != "":
		return outcomeWords(run.Outcome, run.Reason)
	case run.Running:
		return "running"
	case run.RetryAt != 0:
		return "retrying"
	}
	return "waiting"
}

func outcomeWords(outcome protocol.Outcome, reason protocol.Reason) string {
	if reason == "" || reason == protocol.ReasonError {
		return string(outcome)
	}
	return fmt.Sprintf("%s (%s)", outcome, reason)
}

func attemptState(a wire.AttemptDetail) string {
	switch {
	case a.Running:
		return "running"
	case a.Failure != "":
		return outcomeWords(protocol.Failed, a.Failure)
	}
	return string(protocol.Succeeded)
}

// span is the time from one instant to another, if both are set.
func span(from, to int64) string {
	if from == 0 || to == 0 {
		return "-"
	}
	length := time.Duration(max(to-from, 0)) * time.Millisecond
	if length > time.Minute {
		length = length.Round(time.Second)
	}
	return length.String()
}

func runsTable(runs []wire.RunSummary, past map[string]api.Past, now int64, zone *time.Location) textTable {
	var t textTable
	t.add("BATCH ID", "TIME", "STATE", "LATE", "TOOK", "ATTEMPTS", "DETAIL")
	for _, run := range runs {
		end, detail := run.FinishedAt, run.Error
		if run.Running {
			end = now
		}
		if run.Through != 0 && run.Through != run.TriggerTime {
			detail = "and every run through " + formatInstant(run.Through, zone)
		} else if run.ShardTotal > 1 {
			detail = withDetail(fmt.Sprintf("%d of %d shards succeeded", run.ShardsSucceeded, run.ShardTotal), detail)
		}
		if run.Key != "" {
			detail = withDetail("timer "+run.Key, detail)
		}
		detail = clipped(singleLine(detail), 60)
		if why := pastWords[past[run.BatchID].Cause]; why != "" {
			detail = strings.TrimSuffix(why+"; "+detail, "; ")
		}
		t.add(run.BatchID, formatTime(run.TriggerTime, zone), runState(run), span(run.DueAt, run.StartedAt),
			span(run.StartedAt, end), strconv.Itoa(run.Attempts), detail)
	}
	return t
}

func notesTable(notes []wire.Note, zone *time.Location) textTable {
	var t textTable
	t.add("WHEN", "WHO", "ACTION", "DETAIL")
	for _, n := range notes {
		t.add(formatTime(n.At, zone), n.User, n.Action, clipped(singleLine(withDetail(cmp.Or(n.BatchID, n.TaskID), n.Detail)), 160))
	}
	return t
}
