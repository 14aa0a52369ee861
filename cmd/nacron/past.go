package main

import (
	"cmp"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var pastWords = map[api.Cause]string{
	api.NoInstance:    "no executor was up",
	api.Unreachable:   "its executors, or their database, did not answer",
	api.Blocked:       "no executor had the task's tags",
	api.NoHandler:     "no executor had the task's handler",
	api.CalendarEnded: "its calendar had run out",
	api.Paused:        "the task was paused or in no list",
	api.NotScheduled:  "the schedule had no such instant",
	api.Unrecorded:    "nothing was recorded about that time",
}

var notMadeUpWords = map[protocol.Reason]string{
	protocol.ReasonMisfire:     "the misfire policy did not make it up",
	protocol.ReasonCatchUp:     "it was too late to catch up",
	protocol.ReasonDisabled:    "it was not made up, since the task had been paused meanwhile",
	protocol.ReasonRescheduled: "it was not made up, since the schedule had been changed or paused meanwhile",
}

// describePast is given the reason of a run that was skipped, and otherwise none.
func describePast(past api.Past, reason protocol.Reason, zone *time.Location) string {
	text := cmp.Or(pastWords[past.Cause], string(past.Cause))
	switch {
	case past.User != "":
		text = "the task was paused by " + past.User
	case past.Cause == api.NotScheduled:
		text += "; it was in force"
	case past.Cause == api.Unrecorded && reason != "":
		text = "nothing was recorded about why it did not start in time"
	}
	if past.Until != 0 {
		text += " from " + formatTime(past.Since, zone) + " until " + formatTime(past.Until, zone)
	} else if past.Since != 0 {
		text += " from " + formatTime(past.Since, zone) + " on"
	}
	if past.Cause == api.Paused && past.User == "" {
		text += "; who did that is not recorded"
	}
	if words := notMadeUpWords[reason]; words != "" {
		text += "; " + words
	}
	return text
}

func nearestTable(n *api.Nearest, zone *time.Location) textTable {
	var t textTable
	t.add("NEAREST RUN", "TIME", "STATE")
	if n != nil {
		for _, run := range []*wire.RunSummary{n.Before, n.After} {
			if run != nil {
				t.add(run.BatchID, formatInstant(run.TriggerTime, zone), runState(*run))
			}
		}
	}
	return t
}
