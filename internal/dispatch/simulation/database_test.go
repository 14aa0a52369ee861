package simulation

import (
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/pkg/protocol"
)

// snapshot is the business database at one moment, with what the checker knows of it.
type snapshot struct {
	at        int64
	ledger    *memstore.Ledger
	commits   int
	requested []protocol.BatchID
	recorded  map[string][]record
}

func (w *world) snapshot() *snapshot {
	return &snapshot{w.instant(), w.ledger.Copy(), len(w.commits), slices.Clone(w.requested), maps.Clone(w.recorded)}
}

// restore fails the database over to a replica that has got as far as s. Handlers lose their connections, and the work
// that was committed since goes with its records.
func (w *world) restore(s *snapshot) {
	*w.ledger, w.commits, w.requested, w.recorded = *s.ledger.Copy(), w.commits[:s.commits], s.requested, s.recorded
	w.losses = append(w.losses, planner.Loss{From: s.at, Until: w.instant()})
	for _, name := range slices.Sorted(maps.Keys(w.executors)) {
		e := w.executors[name]
		e.renewed = min(e.renewed, w.now-lease/4) // its new connection begins with that
		for _, id := range slices.Sorted(maps.Keys(e.flights)) {
			if f := e.flights[id]; f.attempt != nil && e.ledger == w.ledger {
				f.ousted = true
				e.after(0, f.end)
			}
		}
	}
}

// anotherLedger returns an empty one, or with copied a copy of the service's.
func (w *world) anotherLedger(id string, copied bool) *memstore.Ledger {
	if copied {
		return w.ledger.Copy()
	}
	l := memstore.New()
	l.ID = id
	return l
}
