package rules

import (
	"encoding/json"
	"slices"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// lateShare of the retention is how late a timer may be, and still have its records kept under the time when it was due.
const lateShare = 24

// Timer is a row of nacron_timer. It is only a request that waits: its run is an ordinary one, whose records are under Run.
type Timer struct {
	Key, Part     string
	At, Due       int64
	Params, Trace string
	State         wire.TimerState
	Run           Key `json:",omitzero"`
	Executor      string
	WithoutTx     bool
	Error         string

	// Changed and Deleted say what the store must write. Fresh says that all that has changed is the start of the row's first run.
	Changed, Deleted, Fresh bool `json:"-"`
}

// Firing is an attempt at a timer that a [ClaimTimers] has started.
type Firing struct {
	Timer   Timer
	Trigger protocol.Trigger
	Attempt Attempt
	// Lost is the attempt that it takes over from, if any.
	Lost *Attempt
	// Alone says that an earlier attempt has failed or was lost, so it joins no group.
	Alone bool
	// FirstWithoutTx says that this claim is what has set the row's WithoutTx.
	FirstWithoutTx bool
}

// ClaimTimers asks to start an attempt at each of a task's timers that are due.
type ClaimTimers struct {
	TaskID string
	// Entry is the one that the executor has read for Definition.
	Entry                   wire.Entry
	Definition              string
	Env, Executor, Instance string
	WithoutTx               bool
	RetentionMs             int64
	// Slots is how many timers whose last attempt was lost may start. Those must not wait for a slot: if the process
	// died again meanwhile, they would be blamed for a loss that another handler has caused.
	Slots int
	// Due are the waiting rows that the store has locked, oldest first.
	Due []*Timer

	Firings []Firing
	// Stale says that the ledger has another entry by now, and Deferred that a timer was left for want of Slots.
	Stale, Deferred bool
	// AtLimit says that one was left for want of a place under the entry's limit. Expired is as in a [Claim].
	AtLimit bool
	Expired []*Expire
	// Ended has the outcome of each run that it has ended instead.
	Ended []protocol.Outcome
}

// Task implements [Op].
func (c *ClaimTimers) Task() string { return c.TaskID }

// Reads implements [Op]. A timer that has not started has a part that no record has, and so costs no read.
func (c *ClaimTimers) Reads(t Task) []Range {
	ranges := t.trials()
	for _, timer := range c.Due {
		if timer.Run.Part != "" {
			ranges = append(ranges, timer.Run.Range())
		}
	}
	return ranges
}

// Apply starts nothing by an entry that is not the current one, or a task that has been paused or has moved to
// another service would go on firing.
func (c *ClaimTimers) Apply(rec *Records, m Moment) {
	c.Firings, c.Deferred, c.Ended = slices.Grow([]Firing(nil), len(c.Due)), false, nil
	c.AtLimit, c.Expired = false, nil
	if c.Stale = c.Definition == "" || c.Definition != rec.Task.Definition || c.Definition != rec.Task.EntryOf || c.Entry.Held; c.Stale {
		return
	}
	runs, slots, limit := rec.byRun(), c.Slots, c.Entry.Limit
	if limit != nil {
		rec.Count.forget(func(s Shard) bool { return s.TaskID == rec.TaskID && s.isTimer() }, m)
		c.Expired = rec.Count.release(m)
	}
	for _, t := range c.Due {
		c.Ended = append(c.Ended, within(rec, runs[t.Run], func(own *Records) {
			if t.Run.Part != "" {
				t.settle(own, m)
			}
			if t.Deleted || t.State != wire.TimerWaiting || t.Due > m.Now {
				return
			}
			if limit != nil && !rec.Count.admits(Shard{TaskID: rec.TaskID, Time: t.Due, Part: t.Part}, t.Due, limit.Size, m) {
				c.AtLimit = true
				return
			}
			if last := own.run(t.Run).last(0); t.Run.Part == t.Part && last != nil && last.Failure == protocol.ReasonLost {
				if slots--; slots < 0 {
					c.Deferred = true
					return
				}
			}
			if c.fire(own, t, m); limit != nil && len(own.Started) > 0 {
				rec.Count.take(rec, own.Started[0])
			}
		})...)
	}
	if i := slices.IndexFunc(c.Firings, func(f Firing) bool { return f.Attempt.Number == 1 }); i >= 0 {
		rec.beginTrial(c.Firings[i].Attempt.Key, c.Firings[i].Trigger, m)
	}
}

// fire makes the ordinary claim of a timer's run. own has only that run's records.
func (c *ClaimTimers) fire(own *Records, t *Timer, m Moment) {
	claim := Claim{Trigger: c.trigger(t), Key: t.Run, Executor: c.Executor, Instance: c.Instance, followed: true,
		WithoutTx: c.WithoutTx || c.Entry.Limit != nil}
	// The row is what tells that the timer has not succeeded, so a run whose records were pruned can begin again. Under
	// a time long past, the new records would be pruned at once.
	if t.Run.Part != t.Part || t.Run.Time < m.PrunedBefore || !own.run(t.Run).started() {
		if claim.Key = (Key{Time: t.Due, Part: t.Part}); t.Due < max(m.PrunedBefore, m.Now-c.RetentionMs/lateShare) {
			claim.Key.Time = m.Now
		}
	}
	if claim.Apply(own, m); claim.Attempt == nil {
		t.settle(own, m)
		return
	}
	claim.Trigger.Limit = c.Entry.Limit // not before, or the claim would count its place again
	first := c.WithoutTx && !t.WithoutTx
	t.Fresh = t.Run.Part == "" && !t.Changed
	t.State, t.Run, t.Executor, t.WithoutTx, t.Changed = wire.TimerRunning, claim.Key, c.Executor, t.WithoutTx || c.WithoutTx, true
	c.Firings = append(c.Firings, Firing{Timer: *t, Trigger: claim.Trigger, Attempt: *claim.Attempt, Lost: claim.Lost, FirstWithoutTx: first,
		Alone: slices.ContainsFunc(own.Attempts, func(a *Attempt) bool {
			return a.Key == claim.Key && a.Failure != "" && a.Failure != protocol.ReasonInterrupted
		})})
}

func (c *ClaimTimers) trigger(t *Timer) protocol.Trigger {
	e, params := &c.Entry, json.RawMessage(t.Params)
	if len(params) == 0 {
		params = e.Params
	}
	if len(params) == 0 {
		params = json.RawMessage("{}")
	}
	return protocol.Trigger{BatchID: protocol.BatchID{TaskID: c.TaskID, TriggerTime: t.At, Part: t.Part}.String(), TaskID: c.TaskID,
		ExecutorMethod: e.Method, TriggerTime: t.At, Env: c.Env, RetryCount: e.RetryCount, RetryDelayMs: e.RetryDelayMs,
		RetryMaxDelayMs: e.RetryMaxDelayMs, TimeoutMs: e.TimeoutMs, WarnAfterMs: e.WarnAfterMs, Overlap: task.OverlapAllow,
		Params: params, ShardTotal: 1, Children: e.Children, Caller: t.Key}
}

// within applies a rule to the records of one run, which may be nil, and returns the outcomes that it has decided.
// The rule cannot change the task's row, so a timer never holds its task and its failure sets no mark. Nor does it
// search the records of all the other timers, which would make a large claim quadratic.
func within(rec, run *Records, rule func(own *Records)) (ended []protocol.Outcome) {
	own := &Records{TaskID: rec.TaskID}
	if run != nil {
		own.Attempts, own.Outcomes = slices.Clip(run.Attempts), slices.Clip(run.Outcomes)
	}
	rule(own)
	rec.Attempts, rec.Started = append(rec.Attempts, own.Started...), append(rec.Started, own.Started...)
	rec.Outcomes, rec.Decided = append(rec.Outcomes, own.Decided...), append(rec.Decided, own.Decided...)
	rec.Evicted, rec.Queued = append(rec.Evicted, own.Evicted...), append(rec.Queued, own.Queued...)
	rec.Retired = append(rec.Retired, own.Retired...)
	for _, a := range own.Failed {
		if !slices.Contains(rec.Failed, a) {
			rec.Failed = append(rec.Failed, a)
		}
	}
	for _, o := range own.Decided {
		ended = append(ended, o.Outcome)
	}
	return ended
}
