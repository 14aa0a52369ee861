package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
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
	Limit           *protocol.Limit `json:"limit,omitempty"`
	// Held says that its timers wait, because the task is paused, sharded or a broadcast.
	Held bool `json:"held,omitempty"`
}

// ServiceName is the one spelling of a Nacos service in an [Entry] and a [Sync].
func ServiceName(service string) string { return strings.TrimPrefix(service, "DEFAULT_GROUP@@") }

// EntryOf returns the entry of a task, or nil for none. It shares the task's maps and slices.
func EntryOf(t *task.Task) *Entry {
	if t == nil {
		return nil
	}
	return &Entry{Service: ServiceName(t.ExecutorService), Method: t.ExecutorMethod, Tags: t.Tags, Params: t.Params,
		TimeoutMs: t.Timeout.Milliseconds(), WarnAfterMs: t.WarnAfter.Milliseconds(),
		RetryCount: t.RetryCount, RetryDelayMs: t.RetryDelay.Milliseconds(), RetryMaxDelayMs: t.RetryMaxDelay.Milliseconds(),
		Children: t.Children, GroupSize: cmp.Or(t.GroupSize, task.DefaultGroupSize), Limit: LimitOf(t),
		Held: !t.Enabled || t.Shards != 0 || t.Mode == task.ModeBroadcast}
}

// check holds an entry to the limits of a task list, and no tighter: one refused entry would stop a whole sync.
func (e *Entry) check() error {
	const maxNameBytes, maxTags = 255, 32
	if e == nil {
		return nil
	}
	if string(e.Params) == "null" { // as encoders write an absent value
		e.Params = nil
	}
	longest := max(len(e.Service), len(e.Method))
	for key, value := range e.Tags {
		longest = max(longest, len(key), len(value))
	}
	switch {
	case e.Service == "" || e.Method == "" || longest > maxNameBytes || len(e.Tags) > maxTags:
		return fmt.Errorf("an entry has a service, a method and up to %d tags, each of at most %d bytes", maxTags, maxNameBytes)
	case e.GroupSize < 1 || e.GroupSize > limits.MaxGroupSize:
		return fmt.Errorf("groupSize must be 1 to %d", limits.MaxGroupSize)
	}
	t := protocol.NewTrigger(task.Task{ID: "t", ExecutorMethod: e.Method, Params: e.Params, RetryCount: e.RetryCount,
		Children: e.Children, Overlap: task.OverlapAllow}, 1)
	t.TimeoutMs, t.WarnAfterMs, t.RetryDelayMs, t.RetryMaxDelayMs = e.TimeoutMs, e.WarnAfterMs, e.RetryDelayMs, e.RetryMaxDelayMs
	t.Limit = e.Limit
	_, err := t.Check()
	return err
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
