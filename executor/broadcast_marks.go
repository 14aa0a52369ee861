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

// ended records how a copy has gone. No ledger does, so the info route tells of it. It needs b.mu.
func (known *broadcastTask) ended(t protocol.Trigger, err error, replaced bool) {
	if !replaced {
		known.replaced = 0
	} else if known.replaced++; known.replaced < replacedInARow {
		return
	}
	if err == nil {
		known.failed.Over = true
		return
	}
	known.failed = wire.Mark{Count: known.failed.Count + 1, At: time.Now().UnixMilli(), BatchID: t.BatchID, Error: wire.Abridge(err.Error(), maxMarkErrorBytes)}
}

// marks returns first those that still fail, and then the latest.
func (b *broadcaster) marks() (marks []wire.TaskMarks) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, known := range b.tasks {
		if known.failed.At != 0 {
			marks = append(marks, wire.TaskMarks{TaskID: id, Failed: new(known.failed)})
		}
	}
	slices.SortFunc(marks, func(x, y wire.TaskMarks) int {
		switch {
		case x.Failed.Over == y.Failed.Over:
			return cmp.Compare(y.Failed.At, x.Failed.At)
		case x.Failed.Over:
			return 1
		}
		return -1
	})
	return marks[:min(len(marks), wire.MaxMarkedBroadcasts)]
}
