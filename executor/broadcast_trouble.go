package executor

import (
	"cmp"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// replacedInARow copies that were each replaced by the next count as a failure, since none did its work.
	replacedInARow    = 3
	maxMarkErrorBytes = 512
)

// ended records how a copy has gone. No ledger does, so the info route tells of it. It needs e.mu.
func (m *mark) ended(t protocol.Trigger, err error, replaced bool) {
	if !replaced {
		m.replaced = 0
	} else if m.replaced++; m.replaced < replacedInARow {
		return
	}
	if err == nil {
		m.failed.Over = true
		return
	}
	m.failed = wire.Mark{Count: m.failed.Count + 1, At: time.Now().UnixMilli(), BatchID: t.BatchID, Error: wire.Abridge(err.Error(), maxMarkErrorBytes)}
}

// broadcastTroubles returns first those that still fail, and then the latest. It needs e.mu.
func (e *Executor) broadcastTroubles() (troubles []wire.TaskMarks) {
	for id, m := range e.marks {
		if m.failed.At != 0 {
			troubles = append(troubles, wire.TaskMarks{TaskID: id, Failed: new(m.failed)})
		}
	}
	slices.SortFunc(troubles, func(x, y wire.TaskMarks) int {
		switch {
		case x.Failed.Over == y.Failed.Over:
			return cmp.Compare(y.Failed.At, x.Failed.At)
		case x.Failed.Over:
			return 1
		}
		return -1
	})
	return troubles[:min(len(troubles), wire.MaxMarkedBroadcasts)]
}
