package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// What a run is while it has no outcome.
const (
	running  = "running"
	retrying = "retrying"
	pending  = "pending"
	absent   = "absent"
	unknown  = "unknown"
	upstream = "upstream"
)

// What a step is that was skipped because of an upstream run.
const held, notNeeded = string(api.StepHeld), string(api.StepNotNeeded)

// status is a run's outcome, or what it is doing.
func status(run wire.RunSummary) string {
	switch {
	case run.Outcome != "":
		return string(health.StateOf(run))
	case run.Running:
		return running
	case run.RetryAt > 0:
		return retrying
	}
	return pending
}

// icons gives each status, state and kind a shape, so that none is told by its colour alone.
var icons = map[string]string{
	"succeeded": "check", "ok": "check", "ready": "check",
	"failed": "cross", "down": "cross",
	"skipped": "skip", "cancelled": "ban",
	running: "spin", retrying: "again", "paused": "pause",
	"slow": "timer", "stuck": "lock", "ledger": "warn", "nacos": "plug", "overdue": "clock", "waiting": "plug", "rejected": "file", "not_ready": "clock",
	"calendar": "calendar", "degraded": "server", "faulty": "cross", "left_out": "ban", "stray": "ban", "live": "check", "silent": "cross",
	held: "lock", upstream: "graph", notNeeded: "dash", "none": "dash", "not_due": "calendar", "late": "clock",
}

func icon(status any) string {
	if name, ok := icons[fmt.Sprint(status)]; ok {
		return name
	}
	return "dot"
}

// origin says what made a run: "child", "retry", "request", "timer" and so on, or nothing for the schedule.
func origin(batchID string) string {
	switch id, _ := protocol.ParseBatchID(batchID); {
	case flow.Resumes(id.Part):
		return "resumed"
	case flow.Follows(id.Part):
		return "follows"
	}
	return map[wire.Kind]string{wire.KindManual: "request", wire.KindChild: "child", wire.KindRetry: "retry", wire.KindRerun: "rerun",
		wire.KindTimer: "timer"}[wire.KindOfRun(batchID)]
}

// strip is a task's recent runs, oldest first.
type strip struct {
	Marks []mark
	// Summary is for those who cannot see it.
	Summary string
}

type mark struct{ BatchID, Status, Tip string }

func (v *viewer) strip(recent []wire.RunSummary) strip {
	var s strip
	var statuses, parts []string
	counts := map[string]int{}
	for _, run := range slices.Backward(recent) {
		m := mark{BatchID: run.BatchID, Status: status(run)}
		m.Tip = v.instant(run.TriggerTime) + "\n" + v.name("status", m.Status)
		if run.StartedAt > 0 && run.FinishedAt > 0 {
			m.Tip += "\t" + v.duration(run.FinishedAt-run.StartedAt)
		}
		if run.Key != "" {
			m.Tip += "\n" + showKey(run.Key)
		}
		s.Marks = append(s.Marks, m)
		if counts[m.Status]++; counts[m.Status] == 1 {
			statuses = append(statuses, m.Status)
		}
	}
	for _, status := range statuses {
		parts = append(parts, fmt.Sprint(v.name("status", status), " ", counts[status]))
	}
	s.Summary = v.say("tasks.strip", strings.Join(parts, ", "))
	return s
}

// pretty indents JSON, and changes none of its numbers.
func pretty(raw json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return readableEscapes.Replace(indented.String())
}

// readableEscapes undoes what encoding/json does for the sake of HTML. The first pair steps over an escaped backslash.
var readableEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
