package simulation

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// timerTask is a task's timers, with the locks on their rows.
type timerTask struct {
	memstore.Timers
	id        string
	withoutTx bool
	locks     map[string]*transaction
}

// transaction is one that has locked a timer's row: a caller's, or the seal of an attempt.
type transaction struct {
	owner   *process
	attempt rules.Attempt
}

func newTimerTask(id string, withoutTx bool) *timerTask {
	t := &timerTask{id: id, withoutTx: withoutTx, locks: map[string]*transaction{}}
	t.Rows, t.Locked = map[string]rules.Timer{}, func(key string) bool { return t.locks[key] != nil && !t.locks[key].owner.dead }
	return t
}

// evict ends the attempt's connection, if that has sealed and not yet committed.
func (t *timerTask) evict(a rules.Attempt) {
	if tx := t.locks[a.Caller]; tx != nil && tx.attempt.Key == a.Key && tx.attempt.Number == a.Number {
		delete(t.locks, a.Caller)
	}
}

// firer does for one task's timers what an executor's poller and sweeper do.
type firer struct {
	*executor
	task *timerTask
	// claim has the entry that was read last.
	claim  rules.ClaimTimers
	atWork map[rules.Key]int
}

func (e *executor) fireTimers(t *timerTask) {
	f := &firer{executor: e, task: t, atWork: map[rules.Key]int{}}
	f.every(200*time.Millisecond, f.poll)
	f.every(time.Second, f.sweep)
}

func (f *firer) every(d time.Duration, do func(rules.Moment)) {
	f.after(f.w.between(d/2, d), func() {
		f.query(func(m rules.Moment) {
			do(m)
			f.every(d, do)
		})
	})
}

// poll goes by the entry that it has until a claim finds that stale, so only the rules keep a paused task from firing.
func (f *firer) poll(m rules.Moment) {
	c := f.claim
	if c.Entry.Service == f.service {
		f.ledger.Claim(f.task.Timers, &c, 4, m)
	}
	if entry := f.ledger.Entry(f.task.id); len(c.Firings) > 0 && (entry == nil || entry.Held || entry.Service != f.service) {
		f.w.t.Errorf("%s has fired a timer of %s under the entry %+v", f.name, f.task.id, entry)
	} else if entry != nil && (c.Stale || c.Entry.Service != f.service) {
		f.claim = rules.ClaimTimers{TaskID: f.task.id, Entry: *entry, Definition: f.ledger.Tasks[f.task.id].Task.Definition,
			Executor: f.id, Instance: f.name, WithoutTx: f.task.withoutTx, RetentionMs: f.w.retention.Milliseconds(), Slots: 2}
	}
	for _, firing := range c.Firings {
		f.w.trace("%s has started attempt %d at %s", f.name, firing.Attempt.Number, firing.Attempt.BatchID)
		f.atWork[firing.Attempt.Key]++
		f.after(time.Duration(5+behaviourOf(firing.Trigger.Params).Ms)*time.Millisecond, func() { f.query(func(rules.Moment) { f.seal(firing) }) })
	}
}

// seal locks the row without waiting, and commits a moment later, unless the process has frozen or died in between.
func (f *firer) seal(firing rules.Firing) {
	t, a, key := f.task, firing.Attempt, firing.Timer.Key
	switch row := t.Rows[key]; {
	case a.Number <= behaviourOf(firing.Trigger.Params).Fail:
		f.finish(firing, protocol.ReasonError)
	case t.withoutTx:
		f.w.commits = append(f.w.commits, commit{taskID: t.id, Attempt: a})
		f.finish(firing, "")
	case t.Locked(key) || row.Run != a.Key || row.Part != a.Part || row.State != wire.TimerRunning:
		f.finish(firing, protocol.ReasonInterrupted)
	default:
		tx := &transaction{f.process, a}
		t.locks[key] = tx
		f.after(f.w.between(time.Millisecond, pick(f.w, 5*time.Millisecond, time.Second)), func() {
			open := t.locks[key] == tx
			if t.evict(a); !open || !f.ledger.Commit(t.id, a, "", f.w.instant()) {
				f.finish(firing, protocol.ReasonLost)
				return
			}
			f.w.trace("%s has committed %s", f.name, a.BatchID)
			delete(t.Rows, key)
			f.w.commits = append(f.w.commits, commit{taskID: t.id, Attempt: a})
			f.atWork[a.Key]--
		})
	}
}

func (f *firer) finish(firing rules.Firing, failure protocol.Reason) {
	f.query(func(m rules.Moment) {
		f.w.trace("%s has ended %s: %q", f.name, firing.Attempt.BatchID, failure)
		f.ledger.Settle(f.task.Timers, &rules.Settle{TaskID: f.task.id, Timers: []rules.TimerRun{{Key: firing.Timer.Key, Run: firing.Attempt.Key}},
			Finishes: []*rules.Finish{{Trigger: firing.Trigger, Attempt: firing.Attempt, Failure: failure}}}, m)
		f.atWork[firing.Attempt.Key]--
	})
}

// sweep settles what it has read a little later, when the rows may have gone on to other runs.
func (f *firer) sweep(m rules.Moment) {
	s := &rules.Settle{TaskID: f.task.id, Forgotten: func(a *rules.Attempt) bool { return a.Executor == f.id && f.atWork[a.Key] == 0 }}
	for _, row := range f.task.Where(func(t rules.Timer) bool {
		return t.State == wire.TimerChanged || (t.State == wire.TimerRunning && (t.Executor == f.id || f.ledger.Leases[t.Executor]+m.Grace < m.Now))
	}) {
		s.Timers = append(s.Timers, rules.TimerRun{Key: row.Key, Run: row.Run})
	}
	if s.Timers = slices.DeleteFunc(s.Timers, func(t rules.TimerRun) bool { return f.atWork[t.Run] > 0 }); len(s.Timers) > 0 {
		f.after(f.w.between(0, 300*time.Millisecond), func() { f.query(func(m rules.Moment) { f.ledger.Settle(f.task.Timers, s, m) }) })
	}
}
