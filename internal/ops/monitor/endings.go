package monitor

import (
	"sync"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
)

const maxEndingError = 512

// endings stands in for the ledger of a service that has none. Only the dispatchers that send a task know how it went,
// so it is the first-ranked of those that tells.
type endings struct {
	mu    sync.Mutex
	tasks map[string]*endedTask
}

type endedTask struct {
	service string
	first   bool
	// failedAt is the instant of the mark's run. If that was only refused, it may yet succeed.
	failedAt int64
	refused  bool
	mark     wire.Mark
}

func (h *endings) add(e planner.Ending, now int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tasks[e.TaskID]
	switch {
	case t == nil && !e.Failed:
		return
	case t == nil:
		t = &endedTask{}
		h.tasks[e.TaskID] = t
	}
	t.service, t.first = e.Service, e.First
	switch {
	case e.TriggerTime < t.failedAt || (e.TriggerTime == t.failedAt && (!t.refused || e.Refused)):
	case e.Failed:
		t.failedAt, t.refused, t.mark = e.TriggerTime, e.Refused, wire.Mark{Count: t.mark.Count + 1, At: now, BatchID: e.BatchID,
			Error: wire.Abridge(e.Error, maxEndingError)}
	default:
		t.mark.Over = true
	}
}

// marks returns those of a service's tasks, and forgets the tasks that are gone or have got a ledger.
func (h *endings) marks(service string, c *Catalog, hasLedger bool) (marks []wire.TaskMarks) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, t := range h.tasks {
		if e := c.Find(id); e == nil || e.ExecutorService != t.service || (hasLedger && t.service == service) {
			delete(h.tasks, id)
		} else if t.service == service {
			marks = append(marks, wire.TaskMarks{TaskID: id, Failed: new(t.mark)})
		}
	}
	return marks
}

// firsts says of each task whether this dispatcher ranked first when it sent it.
func (h *endings) firsts() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	firsts := make(map[string]bool, len(h.tasks))
	for id, t := range h.tasks {
		firsts[id] = t.first
	}
	return firsts
}
