package ledger_test

import (
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (t *trial) period(schedule string, since, confirmedAt int) wire.Period {
	return wire.Period{Schedule: schedule, Since: t.at(since), ConfirmedAt: t.at(confirmedAt)}
}

func (t *trial) sync(ask wire.TaskSync) wire.TaskState {
	ask.TaskID = t.def.ID
	return t.a.sync(wire.Sync{Tasks: []wire.TaskSync{ask}}).Tasks[0]
}

func (t *trial) report(definition string, periods ...wire.Period) wire.TaskState {
	return t.sync(wire.TaskSync{Report: &wire.Report{Source: t.def.ID, Definition: definition, Periods: periods}})
}

// timeline writes a state as "definition: A from 0, B from 10".
func (t *trial) timeline(state wire.TaskState) string {
	var parts []string
	for _, p := range state.Periods {
		part := fmt.Sprintf("%s from %g", p.Schedule, float64(p.Since-t.origin)/1000)
		if p.Lapsed {
			part += " lapsed"
		}
		parts = append(parts, part)
	}
	return state.Definition + ": " + strings.Join(parts, ", ")
}

// runs writes the runs that a sync has read as "1 succeeded, 2-5 skipped".
func (t *trial) runs(state wire.TaskState) string {
	var parts []string
	for _, r := range state.Runs {
		part := fmt.Sprint((r.TriggerTime - t.origin) / 1000)
		if r.Through > r.TriggerTime {
			part += fmt.Sprint("-", (r.Through-t.origin)/1000)
		}
		if len(r.Shards) > 0 && r.Shards[0].Running {
			part += " running"
		}
		parts = append(parts, strings.TrimSpace(part+" "+string(r.Outcome)))
	}
	return strings.Join(parts, ", ")
}

func (t *trial) followed(second int, state wire.TaskState) protocol.Trigger {
	trigger := t.trigger(second)
	trigger.Position = &protocol.Position{Revision: state.Revision}
	return trigger
}

func takesFresherReport(t *trial) {
	old := t.report("v1", t.period("A", 0, 0))
	t.start(t.a, t.followed(12, old))(true)
	// The change is put after the run that the old schedule has fired.
	current := t.report("v2", t.period("A", 0, 9), t.period("B", 10, 20))
	t.expect(t.timeline(current), "v2: A from 0, B from 12")
	t.expect(t.timeline(t.report("v1", t.period("A", 0, 19))), "v2: A from 0, B from 12")
	t.refuse(t.a, t.followed(21, old), "stale_list")

	// A dispatcher that hears of the same edit late adds nothing.
	late := t.report("v2", t.period("A", 0, 9), t.period("B", 30, 30))
	t.expect(t.timeline(late), "v2: A from 0, B from 12")
	t.start(t.a, t.followed(21, current))(true)

	settled := t.sync(wire.TaskSync{Position: &protocol.Position{Revision: current.Revision, Settled: t.at(21)}})
	t.expect(t.timeline(settled), "v2: B from 12")
}

func marksUnwatchedChange(t *trial) {
	t.report("v1", t.period("A", 0, 10))
	t.expect(t.timeline(t.report("v2", t.period("A", 50, 50))), "v2: A from 0")
	t.expect(t.timeline(t.report("v3", t.period("B", 90, 90))), "v3: A from 0, A from 50 lapsed, B from 90")
}

func reachesBackOnce(t *trial) {
	report := func(definition string, p wire.Period) string {
		return t.timeline(t.sync(wire.TaskSync{Report: &wire.Report{Definition: definition, StartAt: t.at(5) + 1, Periods: []wire.Period{p}}}))
	}
	t.expect(report("off", t.period("", 10, 10)), "off: ")
	t.expect(report("v1", t.period("A", 20, 20)), "v1: A from 5")
	t.report("off", t.period("A", 20, 29), t.period("", 30, 30))
	t.expect(report("v1", t.period("A", 40, 40)), "v1: A from 5,  from 30, A from 40")
}

func recordsStretch(t *trial) {
	state := t.report("v1", t.period("A", 0, 0))
	skip := func(from, through int, undelivered bool) {
		state = t.sync(wire.TaskSync{Position: &protocol.Position{Revision: state.Revision}, After: t.at(0), Through: t.at(100),
			Skip: &wire.Skip{From: t.at(from), Through: t.at(through), Reason: protocol.ReasonMisfire, Undelivered: undelivered}})
	}
	byHand := t.trigger(1)
	byHand.BatchID += "#again" // another run of the same instant is in nobody's way
	t.start(t.a, byHand)(true)
	end := t.start(t.a, t.trigger(10))
	skip(1, 20, true)
	t.expect(t.runs(state), "1-9 skipped, 10 running")
	t.expect(fmt.Sprint(state.Decided), fmt.Sprintf("[{%d %d skipped misfire}]", t.at(1), t.at(10)-1))
	skip(5, 20, false)
	t.expect(fmt.Sprint(state.Decided), "[]")
	skip(10, 20, true)
	t.expect(t.runs(state), "1-9 skipped, 10 running")
	skip(11, 20, true)
	t.expect(end(true), "success succeeded")
	t.expect(t.runs(t.sync(wire.TaskSync{After: t.at(15), Through: t.at(30), Runs: []int64{t.at(10)}})), "10 succeeded, 11-20 skipped")
	t.refuse(t.b, t.trigger(15), "skipped skipped misfire")

	// Runs that a dispatcher has said are waiting are no misfires.
	t.sync(wire.TaskSync{Position: &protocol.Position{Revision: state.Revision, Reached: t.at(40)}})
	skip(21, 50, true)
	t.start(t.b, t.trigger(21))(true)
}

func listsUntilSettled(t *trial) {
	listed := func() string {
		return fmt.Sprint(t.b.sync(wire.Sync{Sources: []string{t.def.ID}}).Scheduled[t.def.ID])
	}
	t.def.RetryCount = 1
	state := t.report("v1", t.period("A", 0, 0))
	t.start(t.a, t.followed(5, state))(false)
	state = t.report("off", t.period("A", 0, 9), t.period("", 10, 10))
	t.expect(listed(), "[source]")
	position := &protocol.Position{Revision: state.Revision}
	t.expect(t.runs(t.sync(wire.TaskSync{Position: position, Cancel: []int64{t.at(5)}, Runs: []int64{t.at(5)}})), "5 cancelled")
	position.Settled = t.at(10)
	t.sync(wire.TaskSync{Position: position})
	t.expect(listed(), "[]")
}

func refusesAPositionAheadOfIt(t *trial) {
	t.def.Overlap = "allow"
	state := t.report("v1", t.period("A", 0, 0))
	t.start(t.a, t.followed(1, state))(true)
	t.start(t.a, t.followed(2, state)) // its outcome is the commit that was lost
	for _, seen := range []protocol.Position{{Ended: t.at(2)}, {Ended: t.at(3)}, {Seen: t.at(1)}, {Next: t.at(4)}, {Latest: t.at(3)}} {
		ahead := t.trigger(4)
		seen.Revision, seen.Settled, ahead.Position = state.Revision, t.at(3), &seen
		t.refuse(t.b, ahead, "stale_list")
		after := t.sync(wire.TaskSync{})
		if after.Settled != t.at(0) || after.Revision == state.Revision {
			t.Fatalf("after %+v it is settled to %d, and has the revision %d", seen, after.Settled, after.Revision)
		}
		state = after
	}
	level := t.trigger(3)
	level.Position = &protocol.Position{Revision: state.Revision, Seen: t.at(0), Ended: t.at(1), Settled: t.at(1)}
	t.start(t.b, level)(true)
	t.expect(fmt.Sprint(t.sync(wire.TaskSync{}).Settled), fmt.Sprint(t.at(1)))
}

// reportFrom returns whose definition the ledger has afterwards.
func (t *trial) reportFrom(r wire.Report, definition string, confirmedAt int) string {
	r.Definition, r.Periods = definition, []wire.Period{t.period("A", 0, confirmedAt)}
	state := t.sync(wire.TaskSync{Report: &r})
	return fmt.Sprint(state.Definition, " of ", state.List, " ", state.StoredAt)
}

func takesNewerVersion(t *trial) {
	t.expect(t.reportFrom(wire.Report{List: "x", StoredAt: 20}, "new", 10), "new of x 20")
	t.expect(t.reportFrom(wire.Report{List: "x", StoredAt: 19}, "old", 50), "new of x 20")
	t.expect(t.reportFrom(wire.Report{List: "x-", StoredAt: 19}, "off", 50), "new of x 20")
	t.expect(t.reportFrom(wire.Report{List: "x", StoredAt: 21}, "old", 5), "old of x 21")
	t.expect(t.reportFrom(wire.Report{List: "y", StoredAt: 1}, "moved", 11), "moved of y 1")
}

func changesListOnlyWhenTold(t *trial) {
	t.expect(t.reportFrom(wire.Report{}, "v1", 10), "v1 of  0")
	t.expect(t.reportFrom(wire.Report{List: "x", StoredAt: 20}, "v1", 5), "v1 of x 20")
	t.expect(t.reportFrom(wire.Report{List: "y", StoredAt: 30, Over: "z"}, "v2", 5), "v1 of x 20")
	t.expect(t.reportFrom(wire.Report{List: "y", StoredAt: 1, Over: "x"}, "v2", 5), "v2 of y 1")
}
