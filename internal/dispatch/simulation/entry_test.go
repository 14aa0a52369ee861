package simulation

import (
	"fmt"

	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// storesEntries is false for a bridge, and for an executor of version 1.
func (e *executor) storesEntries() bool { return !e.isBridge() && e.name[0] != 'v' }

// syncLedger is the executor's route.
func (e *executor) syncLedger(request wire.Sync, m rules.Moment) wire.SyncAnswer {
	for _, t := range request.Tasks {
		if t.Report != nil && !e.storesEntries() {
			t.Report.Entry = nil
		}
	}
	answer := e.ledger.Sync(request, m)
	answer.Timers, answer.Workflows = e.storesEntries(), e.name[0] != 'v'
	for i := range answer.Tasks {
		answer.Tasks[i].NoEntry = answer.Tasks[i].NoEntry && answer.Timers
	}
	return answer
}

// tellEntry says what an executor would do with a timer of the task.
func tellEntry(l *memstore.Ledger, taskID string) string {
	switch e := l.Entry(taskID); {
	case e == nil:
		return "    none\n"
	case e.Held:
		return "    held\n"
	default:
		return fmt.Sprintf("    %s fires %s, %d at a time\n", e.Service, e.Method, e.GroupSize)
	}
}
