package planner

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// These tests give one part of a service or a track what it depends on, and call it directly. None has a track planned.

// assigned returns a task on a service with a ledger. The time is 100 s, and the ledger's clock reads the same.
func assigned(def task.Task, urls ...string) *assignment {
	p := New(Config{Self: Peer{ID: "d"}, Lists: []string{"list"}, Zone: time.UTC})
	p.SetTime(100*time.Second, time.Unix(100, 0))
	def.ID, def.Enabled, def.ExecutorService, def.Every, def.CatchUp, def.Route = "t", true, "s", 10*time.Second, time.Hour, task.RouteFirst
	a := &p.define(p.lists[0], def.ID, task.DefOf(def), p.now).current().task
	a.svc.pool.level, a.svc.known = Full, true
	for _, url := range urls {
		in := Instance{Target: routing.Target{URL: url, Weight: 1}, Level: Full}
		a.svc.pool.instances = append(a.svc.pool.instances, &instance{Instance: in, trust: trust{passed: true}})
	}
	return a
}

func everyTenSeconds() timeline {
	tables := newTimetables(time.UTC)
	return tables.timeline([]wire.Period{{Schedule: `{"service":"s","everyMs":10000}`}}, neverFires)
}

func scheduledAt(a *assignment, cursor int64) *scheduled {
	return &scheduled{task: a, view: &view{state: &ledgerState{}, line: everyTenSeconds()}, progress: progress{cursor: cursor}}
}

func TestATrackKeepsToItsSize(t *testing.T) {
	if size := unsafe.Sizeof(track{}); size > 320 {
		t.Errorf("a track takes %d bytes, and a list may have 100,000; make what few tasks need lazy", size)
	}
}

func TestATrackThatLeavesTwiceTakesNoOtherWithIt(t *testing.T) {
	all := []*track{{}, {task: assignment{place: 1}}, {task: assignment{place: 2}}, {task: assignment{place: 3}}}
	s := &service{tracks: slices.Clone(all)}
	for _, i := range []int{0, 0, 3, 3, 2, 2} {
		s.leave(all[i])
	}
	if !slices.Equal(s.tracks, all[1:2]) {
		t.Errorf("%d tracks are left, want only the second", len(s.tracks))
	}
}

func TestAClockKeepsAnOffsetThatStillFits(t *testing.T) {
	var c clock
	for _, step := range []struct {
		aheadMs         int64
		changed, skewed bool
		offset          time.Duration
	}{{300, true, false, 0}, {5000, true, true, 5 * time.Second}, {5300, false, false, 5 * time.Second}, {-100, true, false, 0}} {
		changed, skewed := c.measure(60_000+step.aheadMs, time.Minute, time.Minute, 0)
		if changed != step.changed || skewed != step.skewed || c.offset != step.offset {
			t.Errorf("%+v: changed is %t, skewed is %t and the offset is %s", step, changed, skewed, c.offset)
		}
	}
}

func TestADispatcherCoversUnlessItHearsAnOlderOneBeat(t *testing.T) {
	var c cover
	lists := []*list{{key: "k"}}
	covers := func(now time.Duration, oldestBeat int64) bool {
		peers := []Peer{{ID: "oldest", Beat: oldestBeat}, {ID: "self"}, {ID: "x"}, {ID: "y"}}
		for i := range peers {
			peers[i].Lists = []string{"k"}
		}
		c.takeBeats(peers, now)
		c.update("self", peers, lists, now)
		return c.covering
	}
	got := []bool{covers(0, 7), covers(time.Second, 8), covers(beatLasts, 8), covers(time.Second+beatLasts, 8)}
	if want := []bool{true, false, false, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFreedPlaceGoesToTheTaskThatWaits(t *testing.T) {
	busy, waiting := assigned(task.Task{}, "a"), assigned(task.Task{})
	q := triggerQueue{pool: &busy.svc.pool, taken: triggersPerInstance}
	if q.admit(&waiting.ticket) {
		t.Fatal("a full queue gave a place")
	}
	r := &Request{counted: true}
	q.release(r)
	q.release(r)
	if q.free() != 1 || q.admit(&busy.ticket) || !q.giveTurns() || !q.admit(&waiting.ticket) {
		t.Errorf("the one place did not go to the task that had waited: %+v", q)
	}
}

func TestAPoolOffersASuspectLastAndAStrayNever(t *testing.T) {
	p := &assigned(task.Task{}, "suspect", "stray", "good").svc.pool
	p.distrust("suspect", errors.New("timeout"))
	p.instance("stray").other = &evidence{}
	if targets, trusted := p.targets(false, nil, nil); len(targets) != 1 || targets[0].URL != "good" || !trusted {
		t.Errorf("at first it offers %d instances, and trusted is %t", len(targets), trusted)
	}
	if targets, trusted := p.targets(false, nil, []string{"good"}); len(targets) != 1 || targets[0].URL != "suspect" || trusted {
		t.Errorf("then it offers %d instances, and trusted is %t", len(targets), trusted)
	}
}

func TestAStraysLedgerIsTakenOnlyWhenItHasBeenAloneForAWhile(t *testing.T) {
	a := assigned(task.Task{}, "ours", "stray")
	p, c := &a.svc.pool, &a.svc.ledger
	c.chosen, c.id, p.instances[1].trust = true, "one", trust{other: &evidence{id: "two"}}
	if in, _ := c.choose(); in != nil || !c.sure() {
		t.Fatal("the ledger is in doubt though an instance has it")
	}
	p.instances = p.instances[1:]
	in, at := c.choose()
	if in != nil || c.sure() || at != a.now+strayPatience {
		t.Fatalf("with only the stray left, sure is %t and it chooses at %s", c.sure(), at)
	}
	a.now = at
	if in, _ = c.choose(); in == nil {
		t.Fatal("it goes on waiting")
	}
	if wentBack, moved := c.take(in); wentBack || !moved || c.id != "two" || !c.sure() {
		t.Errorf("wentBack is %t, moved is %t and the ledger is %q", wentBack, moved, c.id)
	}
}

func TestMemoryTellsALedgerThatHasLostAnOutcome(t *testing.T) {
	finishedAt := func(at int64) *evidence {
		return evidenceOf(&wire.SyncAnswer{Tasks: []wire.TaskState{{TaskID: "t",
			Runs: []wire.RunState{{TriggerTime: 1000, Through: 1000, Outcome: protocol.Succeeded, FinishedAt: at}}}}})
	}
	var m memory
	m.note(fact{taskID: "t", at: 2000, instant: 1000})
	m.confirm(slices.Clone(m.facts), finishedAt(1500), 3000)
	lost := evidenceOf(&wire.SyncAnswer{Tasks: []wire.TaskState{{TaskID: "t"}}})
	if got := []bool{m.fits(finishedAt(1500)), m.fits(lost), m.fits(finishedAt(9000))}; !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("the same outcome, none and one that was made again fit: %v", got)
	}
}

func TestMisfirePolicies(t *testing.T) {
	line := everyTenSeconds()
	for policy, want := range map[task.Misfire]*wire.Skip{
		task.MisfireSkip: {From: 10_000, Through: 40_000, Reason: protocol.ReasonMisfire},
		task.MisfireOnce: {From: 10_000, Through: 30_000, Reason: protocol.ReasonMisfire},
		task.MisfireAll:  nil,
	} {
		if got := line.misfired(policy, 10_000, &line[0], 45_000); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", policy, got, want)
		}
	}
}

func TestOnlyANewerDefinitionIsReported(t *testing.T) {
	for ledgersVersion, want := range map[int64]bool{4: true, 6: false} {
		a := assigned(task.Task{}, "a")
		a.job.store(5)
		v := &view{state: &ledgerState{Definition: "another", List: a.job.owner(), Revision: 1, StoredAt: ledgersVersion}}
		if agreed, gone := new(agreement).reach(a, v); agreed || gone || a.intent.get().report != want {
			t.Errorf("against version %d: agreed is %t, gone is %t and it is to write %+v", ledgersVersion, agreed, gone, a.intent.get())
		}
	}
}

func TestTheCursorPassesOnlyWhatHasAnOutcomeOrIsOpen(t *testing.T) {
	c := scheduledAt(assigned(task.Task{Overlap: task.OverlapQueue}, "a"), 60_000)
	c.learn(c.task.now, wire.TaskSync{After: 60_000, Through: 100_000}, []wire.RunState{{TriggerTime: 70_000, Through: 70_000, Outcome: protocol.Failed}})
	c.advance(none)
	if sent := c.task.requests; len(sent) != 1 || sent[0].Trigger.TriggerTime != 80_000 || c.cursor != 80_000 || c.settled() != 79_999 {
		t.Errorf("it sent %d triggers, its cursor is at %d, and it is settled up to %d", len(sent), c.cursor, c.settled())
	}
}

func TestABackfillTakesTurnsWithTheSchedule(t *testing.T) {
	c := scheduledAt(assigned(task.Task{Overlap: task.OverlapSkip}, "a"), 80_000)
	q := &requested{schedule: c}
	for _, instant := range []int64{10_000, 20_000} {
		q.runs = append(q.runs, &run{task: c.task, owner: q, time: instant, request: &wire.Request{Part: string(wire.KindRerun) + "1", Since: 85_000}})
	}
	if c.mayOpen(c.open, 90_000, q.queuedAt()) {
		t.Error("a scheduled run overtakes a request from before it")
	}
	q.runs[0].close(true)
	if q.advance(); !c.mayOpen(c.open, 90_000, q.queuedAt()) || len(c.task.requests) > 0 {
		t.Error("what came due during the backfill's first run does not go before its second")
	}
}

// keeper owns runs, and leaves them alone.
type keeper struct{ outcomes int }

func (*keeper) skips(*run) bool                     { return false }
func (*keeper) wasMissing(*run, time.Duration) bool { return false }
func (*keeper) complete(*run, *protocol.Trigger)    {}
func (*keeper) cancel(*run)                         {}
func (*keeper) skipHeld(*run, *gate)                {}
func (k *keeper) closed(*run, bool)                 { k.outcomes++ }

func TestARunGoesElsewhereWhenAnInstanceHangs(t *testing.T) {
	a, owner := assigned(task.Task{}, "a", "b"), &keeper{}
	r := &run{task: a, owner: owner, time: 100_000}
	r.advance()
	a.now += hungAfter
	r.observe(nil, a.now)
	r.advance()
	if len(a.requests) != 2 || a.requests[0].URL != "a" || a.requests[1].URL != "b" || owner.outcomes != 0 {
		t.Fatalf("it sent %d triggers, and had %d outcomes", len(a.requests), owner.outcomes)
	}
	if r.observe(&wire.RunState{Outcome: protocol.Succeeded}, a.now); owner.outcomes != 1 || a.svc.triggers.taken != 0 {
		t.Errorf("it had %d outcomes, and holds %d places", owner.outcomes, a.svc.triggers.taken)
	}
}

func TestAnOfferEndsOnceWithTheLedgersWord(t *testing.T) {
	var q offers
	got := map[string][]error{}
	for part, instant := range map[string]int64{"stored": 9000, "pruned": 1000, "unheard": 9000} {
		q = append(q, Offer{Request: wire.Request{Part: part, TriggerTime: instant}, Done: func(_ protocol.BatchID, err error) { got[part] = append(got[part], err) }})
	}
	for range 2 {
		q.learn(wire.TaskState{TaskID: "t", Stored: map[string]int64{"stored": 9000}}, 5000)
	}
	if want := (map[string][]error{"stored": {nil}, "pruned": {ErrTooOld}}); !reflect.DeepEqual(got, want) || len(q) != 1 {
		t.Errorf("got %v, and %d wait", got, len(q))
	}
}

func TestABroadcastGoesToAnInstanceInOrder(t *testing.T) {
	a := assigned(task.Task{Mode: task.ModeBroadcast}, "a")
	b := &broadcast{timetable: everyTenSeconds()[0].timetable, cursor: 80_000}
	var sent []int64
	for _, status := range []protocol.Status{protocol.StatusBusy, protocol.StatusSuccess, protocol.StatusSuccess} {
		if b.advance(a); len(a.requests) != len(sent)+1 {
			t.Fatalf("%d triggers after %d answers", len(a.requests), len(sent))
		}
		r := a.requests[len(sent)]
		b.answered(a, r, Reply{Answer: &protocol.Answer{Status: status}})
		sent, a.now = append(sent, r.Trigger.TriggerTime), a.now+time.Second
	}
	if want := []int64{90_000, 90_000, 100_000}; !slices.Equal(sent, want) {
		t.Errorf("got %v, want %v", sent, want)
	}
}
