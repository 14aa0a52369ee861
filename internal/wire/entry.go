package wire

import (
	"encoding/json"

	"github.com/nacron/nacron/pkg/protocol"
)

// Entry is what executors need of a task to fire its timers while no dispatcher is there.
type Entry struct {
	// Service has no DEFAULT_GROUP@@ before it.
	Service string            `json:"service"`
	Method  string            `json:"method"`
	Tags    map[string]string `json:"tags,omitempty"`
	// Params are for a timer that has none of its own.
	Params          json.RawMessage `json:"params,omitempty"`
	TimeoutMs       int64           `json:"timeoutMs,omitempty"`
	WarnAfterMs     int64           `json:"warnAfterMs,omitempty"`
	RetryCount      int             `json:"retryCount,omitempty"`
	RetryDelayMs    int64           `json:"retryDelayMs,omitempty"`
	RetryMaxDelayMs int64           `json:"retryMaxDelayMs,omitempty"`
	Children        []string        `json:"children,omitempty"`
	GroupSize       int             `json:"groupSize"`
	// Held says that its timers wait, because the task is paused, sharded or a broadcast.
	Held bool `json:"held,omitempty"`
}

// Fired counts one executor's attempts at a task's timers.
type Fired struct {
	TaskID string `json:"taskId"`
	// Outcomes counts the runs that it has ended, and Failures its attempts that failed.
	Outcomes map[protocol.Outcome]int64 `json:"outcomes,omitempty"`
	Failures map[protocol.Reason]int64  `json:"failures,omitempty"`
	// Lateness is from when a timer was due to its first attempt. Duration is that of each attempt.
	Lateness Spread `json:"lateness"`
	Duration Spread `json:"duration"`
}
