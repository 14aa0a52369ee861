package planner

import (
	"log/slog"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// staleReadWindow is how long after an edit Nacos may still serve the list from before it. A definition that
	// this dispatcher already held when the ledger's was confirmed must be confirmed later than that to win.
	staleReadWindow = 2 * time.Second
	// lookAhead bounds the instants that one sync reads of a task.
	lookAhead = 100
)

// intent is what the track's next sync is to write.
type intent struct {
	report, settle bool
	reached        int64
	skip           *protocol.Skip
	cancel         []int64
}

// ask has the track synced with its ledger, at that time or sooner.
func (t *track) ask(at time.Duration) {
	if !t.asking && t.due(max(at, t.askAfter)) {
		t.asking = true
		t.svc.asking = append(t.svc.asking, t)
	}
}

// agree reports whether the ledger has this dispatcher's definition of the task, and otherwise sees to it.
func (t *track) agree() bool {
	if t.svc.level == Minimal {
		t.assume()
		return true
	}
	if t.state == nil || t.stale {
		t.ask(t.p.now)
		return false
	}
	j, ledger := t.job, t.state
	confirmed := t.svc.instant(t.p.confirmedAt(j))
	same := ledger.Definition == j.definition
	// An edit that was undone leaves the definitions the same, and still the ledger must hear of it.
	if same && (j.version-t.reported < 2 || confirmed <= ledger.ConfirmedAt) {
		t.reported = j.version
		return true
	}
	news := t.svc.instant(j.seenAt) > ledger.ConfirmedAt && confirmed > ledger.ConfirmedAt
	switch {
	case ledger.Revision == 0 || same || news || confirmed > ledger.ConfirmedAt+staleReadWindow.Milliseconds():
		t.intent.report = t.svc.known
		t.ask(t.p.now)
	case j.def == nil:
		t.end()
	default:
		if t.p.now-max(j.seenAt, t.p.confirmedAt(j)) > listFreshFor {
			t.p.notice(slog.LevelWarn, "outdated "+t.svc.name, "the ledger has a more recent definition of the task, so this dispatcher does not fire it",
				"taskId", j.id, "service", t.svc.name)
		}
		t.ask(t.svc.nextSecond(t.askedAt))
	}
	return false
}

// assume stands in for a ledger where a service has none: the task's own history is all there is.
func (t *track) assume() {
	if t.state != nil && t.reported == t.job.version {
		return
	}
	if t.floor == none {
		t.floor = t.svc.instant(t.p.now - ranks*standbyStep)
	}
	t.reported, t.line = t.job.version, t.timelineOf(t.history())
	if t.state == nil {
		t.state, t.cursor = &protocol.TaskState{}, t.line[0].since
	}
}

// history returns the schedules that this dispatcher has seen, from where it knows the task to be settled.
func (t *track) history() []protocol.Period {
	floor := max(t.floor, t.settled())
	if t.floor == none {
		floor = t.svc.instant(t.p.now)
	}
	var periods []protocol.Period
	for _, s := range t.job.history {
		since := t.svc.instant(s.since)
		if since <= floor {
			periods, since = nil, floor
		}
		periods = append(periods, protocol.Period{Schedule: s.text, Since: since, ConfirmedAt: t.svc.instant(s.confirmed)})
	}
	periods[len(periods)-1].ConfirmedAt = t.svc.instant(t.p.confirmedAt(t.job))
	return periods
}

func (t *track) position(reached int64) *protocol.Position {
	p := &protocol.Position{Revision: t.state.Revision, Settled: t.settled(), Reached: reached}
	if t.svc.known {
		p.ConfirmedAt = t.svc.instant(t.p.confirmedAt(t.job))
	}
	return p
}

// compose returns the track's part of a sync that is sent now.
func (t *track) compose() protocol.TaskSync {
	ask := protocol.TaskSync{TaskID: t.job.id}
	if t.state == nil {
		return ask
	}
	if t.intent.report {
		t.reporting = t.job.version
		current := t.job.latest()
		ask.Report = &protocol.Report{Source: t.p.source(current.service), Definition: t.job.definition, Periods: t.history()}
		if t.floor == 0 {
			ask.Report.StartAt = current.startAt
		}
		return ask
	}
	if in := t.intent; in.settle || in.reached != 0 || in.skip != nil || len(in.cancel) > 0 {
		ask.Position, ask.Skip, ask.Cancel = t.position(in.reached), in.skip, in.cancel
	}
	for _, r := range t.open {
		ask.Runs = append(ask.Runs, r.time)
	}
	limit := min(t.svc.instant(t.p.now), t.horizon())
	through := t.cursor
	for n := 0; n < lookAhead && through < limit; n++ {
		through, _ = t.line.next(through)
	}
	ask.After, ask.Through = t.cursor, min(through, limit)
	return ask
}

// learn takes in the ledger's answer to ask.
func (t *track) learn(r *Request, ask protocol.TaskSync, answer *protocol.SyncAnswer, state protocol.TaskState) {
	old, records, periods := t.state, state.Runs, state.Periods
	state.Runs, state.Periods = nil, nil
	if ask.Report != nil {
		// The ledger takes no confirmation from its own future.
		sent := min(ask.Report.Periods[len(ask.Report.Periods)-1].ConfirmedAt, answer.Now-(t.p.now-r.sentAt).Milliseconds()-1)
		if state.Definition == ask.Report.Definition && state.ConfirmedAt >= sent {
			t.reported = t.reporting
		}
	}
	if old == nil || old.Revision != state.Revision {
		t.forget()
		t.line = t.timelineOf(periods)
		if kept := time.Duration(answer.Now-answer.PrunedBefore) * time.Millisecond; t.def != nil && t.def.CatchUp > kept {
			t.p.notice(slog.LevelWarn, "retention "+t.job.id, "catchUp is longer than the ledger's retention, which limits it",
				"taskId", t.job.id, "retention", kept.Truncate(time.Minute))
		}
	} else {
		t.absorb(r.sentAt, ask, records)
		if (ask.Report != nil || ask.Position != nil) && state.Settled == old.Settled && state.Reached == old.Reached {
			t.askAfter = t.p.now + 250*time.Millisecond
		}
	}
	t.state, t.askedAt, t.stale = &state, r.sentAt, false
	if len(periods) > 0 {
		t.jump(state.Settled, answer.PrunedBefore)
	}
	if s := ask.Skip; s != nil && old != nil && old.Revision != state.Revision && state.Reached >= s.Through {
		t.skipped(s)
	}
}

// absorb takes in the records that were read for ask.
func (t *track) absorb(askedAt time.Duration, ask protocol.TaskSync, records []protocol.RunState) {
	for _, instant := range ask.Runs {
		r := t.find(instant)
		if r == nil {
			continue
		}
		var found *protocol.RunState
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
	t.cursor = max(t.cursor, settled, prunedBefore-1)
	for len(t.open) > 0 && t.open[0].time <= max(settled, prunedBefore-1) {
		if t.open[0].time > settled {
			t.p.notice(slog.LevelError, "too old "+t.job.id, "the run is older than the ledger's retention, and is dropped",
				"taskId", t.job.id, "batchId", protocol.BatchID{TaskID: t.job.id, TriggerTime: t.open[0].time}.String())
		}
		t.close(t.open[0])
	}
}
