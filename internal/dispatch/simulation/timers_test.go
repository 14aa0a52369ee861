package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// timerRetries is the retryCount of the tasks that have timers.
const timerRetries = 2

func TestRandomTimers(t *testing.T) { playSeeds(t, max(*seeds/40, 12), timerWeather) }

// setting is one call of Schedule, and what became of it as far as callers can tell.
type setting struct {
	task *timerTask
	id   protocol.BatchID
	fail int
	// committedAt is 0 if its transaction was rolled back.
	committedAt int64
	// revoked: a move or a cancel that was promised to stop it has committed. loosened: one that came too late for a
	// handler without a transaction has.
	revoked, loosened bool
}

// callers are the business transactions that set, move and cancel timers. They share a few keys, so that they race the firing.
type callers struct {
	*process
	settings []*setting
}

// timerWeather is [weather] for timers.
func timerWeather(w *world) []string {
	w.timers = []*timerTask{newTimerTask("close", false), newTimerTask("call", true)}
	c, shop := &chaos{world: w, hurt: map[string]bool{}, kinds: "de"}, &callers{process: &process{w: w}}
	for _, t := range w.timers {
		c.entries = append(c.entries, &entry{id: t.id, schedule: byRequest, service: "main", overlap: "queue",
			fixed: fmt.Sprintf("children: [child], retryCount: %d, retryDelay: 300ms, params: {ms: 0", timerRetries)})
	}
	c.edited = slices.Clone(c.entries)
	c.entries = append(c.entries, &entry{id: "child", schedule: byRequest, service: pick(w, "main", "other"), overlap: "allow", fixed: "params: {ms: 0"})
	c.publishEntries()
	for _, name := range []string{"d0", "e0", "o0", "e1", "d1", "e2"}[:3+w.random.IntN(4)] {
		w.start(name)
	}
	for at := time.Duration(0); at < storm; at += w.between(0, time.Second) {
		w.after(at, func() { shop.call(pick(w, w.timers[0], w.timers[0], w.timers[1]), fmt.Sprint("key", w.random.IntN(5))) })
	}
	for w.now < storm {
		w.wait(w.between(0, 15*time.Second))
		pick(w, c.edit, c.crash, c.crash, c.freeze, c.freeze, c.freeze, c.cut, c.goStale, c.stall, c.blackout)()
	}
	for _, e := range c.edited {
		e.disabled, e.removed = false, false
	}
	c.publishEntries()
	w.wait(70 * time.Second) // the longest fault has ended
	faults := shop.check()
	for deadline := w.now + 6*time.Minute; len(faults) > 0 && w.now < deadline; faults = shop.check() { // an unheard pause may last that long
		w.wait(20 * time.Second)
	}
	return faults
}

// call waits for the row, changes it, and commits or rolls back at once or much later.
func (s *callers) call(t *timerTask, key string) {
	w := s.w
	if t.Locked(key) || w.stalledUntil > w.now {
		w.after(w.between(0, 200*time.Millisecond), func() { s.call(t, key) })
		return
	}
	t.locks[key] = &transaction{owner: s.process}
	old, apply := t.Rows[key], func() { t.Unset(key) }
	if w.random.IntN(4) > 0 {
		set := &setting{task: t, fail: pick(w, 0, 0, 0, 1, timerRetries+1), id: protocol.BatchID{TaskID: t.id,
			TriggerTime: w.instant() + pick[int64](w, -3_600_000, 0, 0, 500, 3000), Part: wire.KindTimer.Part(fmt.Sprint(key, "-", len(s.settings)))}}
		row := rules.Timer{Key: key, Part: set.id.Part, At: set.id.TriggerTime, Due: max(set.id.TriggerTime, w.instant()),
			Params: fmt.Sprintf(`{"ms": %d, "fail": %d}`, pick(w, 0, 0, 400, 3000), set.fail)}
		s.settings, apply = append(s.settings, set), func() {
			w.trace("%s is set", set.id)
			set.committedAt = w.instant()
			t.Set(row)
		}
	}
	w.after(w.between(0, pick(w, 10*time.Millisecond, 10*time.Millisecond, time.Second, 12*time.Second)), func() {
		if delete(t.locks, key); w.random.IntN(5) == 0 {
			return
		}
		if i := slices.IndexFunc(s.settings, func(x *setting) bool { return x.id.Part == old.Part }); i >= 0 {
			w.trace("%s is moved or cancelled", s.settings[i].id)
			begun := old.WithoutTx && old.Part == old.Run.Part
			s.settings[i].revoked, s.settings[i].loosened = !begun, begun
		}
		apply()
	})
}

// check returns how the promise of timers is broken, or has yet to be kept.
func (s *callers) check() (faults []string) {
	commits, children := map[string]int{}, map[string]int{}
	for _, c := range s.w.commits {
		if commits[c.BatchID]++; c.parent != nil {
			children[c.parent.BatchID]++
		}
	}
	for _, set := range s.settings {
		id := set.id.String()
		if fault := set.judge(s.w.ledger.Tasks[set.task.id], commits[id], children[id]); fault != "" {
			faults = append(faults, fmt.Sprintf("%s %s (%d commits, %d children)", id, fault, commits[id], children[id]))
		}
	}
	for _, t := range s.w.timers {
		for _, row := range t.Where(func(row rules.Timer) bool { return row.State != wire.TimerFailed }) {
			faults = append(faults, fmt.Sprintf("%s still has the row %+v", t.id, *row))
		}
	}
	return faults
}

func (set *setting) judge(rec *rules.Records, commits, children int) string {
	attempts := slices.DeleteFunc(slices.Clone(rec.Attempts), func(a *rules.Attempt) bool { return a.Part != set.id.Part })
	outcomes := slices.DeleteFunc(slices.Clone(rec.Outcomes), func(o *rules.Outcome) bool { return o.Part != set.id.Part })
	succeeded := len(outcomes) == 1 && outcomes[0].Outcome == protocol.Succeeded
	kept := len(set.task.Where(func(row rules.Timer) bool { return row.Part == set.id.Part })) > 0
	losses := len(slices.DeleteFunc(slices.Clone(attempts), func(a *rules.Attempt) bool { return a.Failure != protocol.ReasonLost }))
	switch {
	case len(attempts) > 0 && set.committedAt == 0:
		return "was rolled back, and has fired"
	case len(attempts) > 0 && attempts[0].StartedAt < max(set.id.TriggerTime, set.committedAt):
		return "has fired early"
	case len(outcomes) != min(len(attempts), 1):
		return fmt.Sprintf("has %d attempts and %d outcomes", len(attempts), len(outcomes))
	case set.revoked && commits > 0:
		return "was moved or cancelled, and has committed"
	case succeeded != (children > 0) || children > 1:
		return "has not had one child for its success"
	case (succeeded && commits == 0) || (!set.task.withoutTx && (commits > 1 || succeeded != (commits == 1))):
		return "has not committed once for its success"
	case set.committedAt == 0 || set.revoked || set.loosened || (succeeded && !kept):
		return ""
	case !kept || len(outcomes) == 0 || outcomes[0].Outcome != protocol.Failed:
		return "has neither succeeded nor been kept as failed"
	case set.fail <= timerRetries && losses < timerRetries+2:
		return "has failed for no fault of its own"
	}
	return ""
}
