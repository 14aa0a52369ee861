package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// learn takes in the ledger's answer to ask.
func (t *track) learn(r *Request, ask wire.TaskSync, answer *wire.SyncAnswer, state wire.TaskState) {
	old, records, periods := t.state, state.Runs, state.Periods
	if ask.Report != nil {
		t.named = true
		// The ledger takes no confirmation from its own future.
		sent := min(ask.Report.Periods[len(ask.Report.Periods)-1].ConfirmedAt, answer.Now-(t.p.now-r.sentAt).Milliseconds()-1)
		if state.Definition == ask.Report.Definition && state.ConfirmedAt >= sent {
			t.reported = t.reporting
		}
	}
	if old == nil || old.Revision != state.Revision {
		t.tellPeriods(periods, ask.Report != nil)
		t.forget()
		t.line = t.timelineOf(periods)
		t.keepZone()
		if kept := time.Duration(answer.Now-answer.PrunedBefore) * time.Millisecond; t.def != nil && t.def.CatchUp > kept {
			t.p.notice(slog.LevelWarn, "retention "+t.job.id, "catchUp is longer than the ledger's retention, which limits it",
				"taskId", t.job.id, "retention", kept.Truncate(time.Minute))
		}
	} else {
		t.absorb(r.sentAt, ask, records)
		if (ask.Report != nil || ask.Position != nil) && state.Settled == old.Settled && state.Reached == old.Reached && state.Next == old.Next {
			t.askAfter = t.p.now + 250*time.Millisecond
		}
	}
	if state.Definition == t.job.definition {
		state.Definition = t.job.definition // one copy of the text
	}
	if state.List == t.job.list.key {
		state.List = t.job.list.key
	}
	t.state = &standing{state.Definition, state.List, state.Revision, state.ConfirmedAt, state.StoredAt, state.Settled, state.Reached, state.Latest, state.Next}
	t.askedAt, t.stale = r.sentAt, false
	for i := range t.line {
		t.line[i].pace = state.Next
	}
	if ask.Pending {
		t.absorbPending(r.sentAt, ask.Done, state)
	}
	t.learnOffers(state, answer.PrunedBefore)
	undone := slices.ContainsFunc(ask.Done, func(k wire.PendingKey) bool { return slices.Contains(t.pending.get().done, k) })
	unstored := len(ask.Requests) > 0 && *ask.IfRevision == state.Revision && len(state.Stored) == 0
	if undone || unstored || (len(t.offers) > 0 && t.movedAway()) {
		t.askAfter = t.p.now + 250*time.Millisecond
	}
	if len(periods) > 0 {
		t.jump(state.Settled, answer.PrunedBefore)
	}
	if s := ask.Skip; s != nil && old != nil && old.Revision != state.Revision && state.Reached >= s.Through {
		t.skipped(s)
	}
}

// absorb takes in the records that were read for ask.
func (t *track) absorb(askedAt time.Duration, ask wire.TaskSync, records []wire.RunState) {
	for _, instant := range ask.Runs {
		r := t.find(instant, "")
		if r == nil {
			continue
		}
		var found *wire.RunState
		for i := range records {
			if records[i].TriggerTime <= instant && instant <= records[i].Through {
				found = &records[i]
			}
		}
		t.observe(r, found, askedAt)
	}
	t.ahead, t.read = nil, max(ask.Through, t.cursor)
	if ask.After > t.cursor || ask.Through <= ask.After {
		t.read = t.cursor
	}
	for _, record := range records {
		if record.Through > t.cursor && record.TriggerTime <= t.read {
			t.ahead = append(t.ahead, record)
		}
	}
}

// jump moves the cursor to where the ledger is settled or pruned.
func (t *track) jump(settled, prunedBefore int64) {
	if first, p := t.line.next(max(t.cursor, settled)); first < prunedBefore && p.released != 0 {
		t.p.notice(slog.LevelError, "too old "+t.job.id, "runs have waited for their calendar for longer than the ledger's retention, and are dropped",
			"taskId", t.job.id, "from", time.UnixMilli(first), "before", time.UnixMilli(prunedBefore))
	}
	t.cursor = max(t.cursor, settled, prunedBefore-1)
	for len(t.open) > 0 && t.open[0].time <= max(settled, prunedBefore-1) {
		if t.open[0].time > settled {
			t.p.notice(slog.LevelError, "too old "+t.job.id, "the run is older than the ledger's retention, and is dropped",
				"taskId", t.job.id, "batchId", protocol.BatchID{TaskID: t.job.id, TriggerTime: t.open[0].time}.String())
		}
		t.close(t.open[0])
	}
}
