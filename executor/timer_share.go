package executor

import (
	"slices"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// slotTrigger is what the capacity needs to know of a task whose timers want a slot. It names no run.
func slotTrigger(taskID string, e ledger.TaskEntry) protocol.Trigger {
	return protocol.Trigger{TaskID: taskID, ExecutorMethod: e.Method, TimeoutMs: e.TimeoutMs, Overlap: task.OverlapAllow}
}

// isOverShare reports whether a slot is for timers whose task has its share. That is half, as for any task. A short one may
// have more while no other waits, but never the last few: if its handlers all began to hang, other runs would find none.
// It needs c.mu.
func (c *capacity) isOverShare(s *slot, pace pace, limit int) bool {
	if s.trigger.BatchID != "" {
		return false
	}
	own := 0
	for _, other := range c.taken {
		if other.trigger.TaskID == s.trigger.TaskID {
			own++
		}
	}
	if own < max(2, limit/2) {
		return false
	}
	return pace != short || len(c.taken) >= limit-c.kept(s.trigger, limit) ||
		slices.ContainsFunc(c.waiting, func(other *slot) bool { return other != s && other.since.IsZero() })
}
