package planner

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// reportEntryAfter spaces out the reports of entries while the ledger fails to store them, so that they crowd out no read.
	reportEntryAfter = 5 * time.Second
	// rereadIdleEvery is how often a task that has no instant to come is compared with its ledger.
	rereadIdleEvery = 5 * time.Minute
)

// Executors fire a task's timers by the entry in its ledger, which goes with each report. It is made from the job's
// definition for that one request, and is not kept.

// supplyEntry reports a task again whose definition the ledger has without its entry, as it does if a dispatcher or an
// executor of version 1 had a part in the report. It waits for an executor that stores entries, or it would never end.
func supplyEntry(a *assignment, v *view) {
	if v.state.lacksEntry && a.svc.syncer.timers && !a.retired() && a.due(a.svc.syncer.entriesAt) {
		a.write().report = a.svc.known
	}
}

// rereadIdle is for a task with no instant to come. No trigger will find that its ledger has another definition, as when
// a dispatcher has reported a pause that the others never saw, and died before it ended. Its timers would wait for ever.
func (t *track) rereadIdle() {
	if a := &t.task; a.svc.syncer.timers && a.rank == 0 && t.view.state != nil {
		a.ask(t.view.askedAt + rereadIdleEvery)
	}
}

// preferNewest keeps syncs to the executors that store entries and causes, while a service has older ones too.
func preferNewest(targets []*instance) []*instance {
	if able := filter(targets, func(in *instance) bool { return in.workflows }); len(able) > 0 {
		targets = able
	}
	if able := filter(targets, func(in *instance) bool { return in.timers }); len(able) > 0 {
		return able
	}
	return targets
}

// entryBulk is at least the size of an entry's JSON, give or take its keys. A byte of text takes up to six there.
func entryBulk(e *wire.Entry) int {
	if e == nil {
		return 0
	}
	text := len(e.Service) + len(e.Method)
	for key, value := range e.Tags {
		text += len(key) + len(value)
	}
	for _, child := range e.Children {
		text += len(child)
	}
	return len(e.Params) + 6*text
}
