package rules

import (
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Noted is a [Sync] that notes the outcomes which it records. They hold once the store has committed it.
type Noted struct {
	*Sync
	Decided []wire.Decision
}

// Apply implements [Op].
func (n *Noted) Apply(rec *Records, m Moment) {
	earlier := len(rec.Decided)
	n.Sync.Apply(rec, m)
	n.Decided = nil
	for _, o := range rec.Decided[earlier:] {
		if o.Outcome != protocol.Succeeded { // a retry takes over the shards that had
			n.Decided = append(n.Decided, wire.Decision{From: o.Time, Through: o.Through, Outcome: o.Outcome, Reason: o.Reason})
		}
	}
}
