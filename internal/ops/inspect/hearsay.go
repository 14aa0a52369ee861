package inspect

import (
	"sync"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
)

const maxHeardError = 512

// hearsay stands in for the ledger of a service that has none. Only the dispatchers that send a task know how it went,
// so it is the first-ranked of those that tells.
type hearsay struct {
	mu    sync.Mutex
	tasks map[string]*heardTask
}

type heardTask struct {
	service string
	first   bool
	// failedAt is the instant of the mark's run. If that was only refused, it may yet succeed.
	failedAt int64
	refused  bool
	mark     wire.Mark
}

// Hear takes in the outcome of a shard on an executor that has no ledger.
func (in *Inspector) Hear(e planner.Ending) {
	if in.watch.latest.Load() == nil { // nobody would read it, or forget it
		return
	}
	h := &in.heard
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tasks[e.TaskID]
	switch {
	case t == nil && !e.Failed:
		return
	case t == nil:
		t = &heardTask{}
		h.tasks[e.TaskID] = t
	}
	t.service, t.first = e.Service, e.First
	switch {
	case e.TriggerTime < t.failedAt || (e.TriggerTime == t.failedAt && (!t.refused || e.Refused)):
	case e.Failed:
		t.failedAt, t.refused, t.mark = e.TriggerTime, e.Refused, wire.Mark{Count: t.mark.Count + 1, At: now(), BatchID: e.BatchID,
			Error: wire.Abridge(e.Error, maxHeardError)}
	default:
		t.mark.Over = true
	}
}

// troubles returns those of a service's tasks, and forgets the tasks that are gone or have got a ledger.
func (h *hearsay) troubles(service string, c *catalog, hasLedger bool) (troubles []wire.TaskMarks) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, t := range h.tasks {
		if e := c.find(id); e == nil || e.ExecutorService != t.service || (hasLedger && t.service == service) {
			delete(h.tasks, id)
		} else if t.service == service {
			troubles = append(troubles, wire.TaskMarks{TaskID: id, Failed: new(t.mark)})
		}
	}
	return troubles
}

func (h *hearsay) firsts() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	firsts := make(map[string]bool, len(h.tasks))
	for id, t := range h.tasks {
		firsts[id] = t.first
	}
	return firsts
}
