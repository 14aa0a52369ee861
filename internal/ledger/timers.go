package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// settleChunk is how many timers one write settles. Each may cost it a few statements.
const settleChunk = 50

// TimerStore is what a store in the callers' own database adds for timers. Its Write also takes a [*TimerClaim] and a
// [*rules.Settle].
type TimerStore interface {
	// SetTimer and UnsetTimer are part of the caller's transaction.
	SetTimer(tx *gorm.DB, taskID string, t *rules.Timer) error
	UnsetTimer(tx *gorm.DB, taskID, key string) (found bool, err error)
	// Heads returns the earliest due time of each task that has a waiting timer, and the ledger's time if there is any.
	// known are the tasks that it returned last.
	Heads(ctx context.Context, known []string) (heads map[string]int64, now int64, err error)
	// Entries leaves out a task that has no current one.
	Entries(ctx context.Context, taskIDs []string) (map[string]TaskEntry, error)
	// Unsettled returns, by task, the rows that were changed after they had started, and those that are running under
	// this executor or a dead one.
	Unsettled(context.Context) (map[string][]rules.TimerRun, error)
	// Judge ends the connections of lost attempts at a task's timers, and then reads their witnesses.
	Judge(ctx context.Context, taskID string, lost []rules.Attempt) (map[rules.Key]rules.Verdict, error)
	// TransactTimers returns nil if work was committed together with the outcomes of all the attempts.
	TransactTimers(ctx context.Context, members []*Attempt, work func(context.Context, *gorm.DB) error) *Failure
}

// TaskEntry is an entry, and the definition that it is from.
type TaskEntry struct {
	wire.Entry
	Definition string
}

// TimerPlace is a place among a task's waiting timers.
type TimerPlace struct {
	Due int64
	Key string
}

// TimerClaim claims up to Limit timers, at From or after it.
type TimerClaim struct {
	rules.ClaimTimers
	From  TimerPlace
	Limit int

	// More says that others may be due, from Next on.
	More bool
	Next TimerPlace

	self   *Process
	leaves []func()
}

// Apply has the runs at work before the claim commits, or a sweep could take them for forgotten.
func (c *TimerClaim) Apply(rec *rules.Records, m rules.Moment) {
	c.leave()
	c.ClaimTimers.Apply(rec, m)
	for i := range c.Firings {
		c.leaves = append(c.leaves, c.self.enter(c.TaskID, c.Firings[i].Attempt.Key))
	}
}

func (c *TimerClaim) leave() {
	for _, leave := range c.leaves {
		leave()
	}
	c.leaves = nil
}

// Timers fires a ledger's timers.
type Timers struct {
	Ledger
	TimerStore
}

// Claim starts attempts at timers that are due, which are interrupted when ctx ends. It fills in what the claim says of
// this executor.
func (ts Timers) Claim(ctx context.Context, c *TimerClaim, patience time.Duration) (Group, error) {
	p := ts.Self()
	c.self, c.Env, c.Executor, c.Instance, c.RetentionMs = p, p.Env, p.ID, p.Instance, p.Retention.Milliseconds()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := ts.Write(waiting, c)
	if _, inDoubt := errors.AsType[InDoubt](err); err != nil && !inDoubt {
		c.leave()
		return nil, err
	}
	attempts := make(Group, len(c.Firings))
	for i := range c.Firings {
		f := &c.Firings[i]
		a := &Attempt{Trigger: f.Trigger, ID: protocol.BatchID{TaskID: c.TaskID, TriggerTime: f.Timer.At, Part: f.Timer.Part},
			Row: f.Attempt, Predecessor: f.Lost, Timer: &f.Timer, Alone: f.Alone, firstWithoutTx: f.FirstWithoutTx, leave: c.leaves[i]}
		attempts[i] = ts.begin(ctx, a)
	}
	if err != nil { // if they were written, they would look alive for as long as this process holds its lease
		attempts.Decline(err)
		return nil, err
	}
	if p.Fired.end(c.TaskID, c.Ended...); c.AtLimit {
		c.More = false // the claim is worth repeating only once a place has come free
		ts.expire(waiting, c.Expired)
	}
	return attempts, nil
}

// Sweep settles the rows that no attempt will see to, whatever their task. It returns how many it has found, and how
// many of those it had to leave.
func (ts Timers) Sweep(ctx context.Context) (found, left int, err error) {
	p := ts.Self()
	p.unsettled.Store(false)
	wasAtWork := p.allAtWork()
	byTask, err := ts.Unsettled(ctx)
	if err != nil {
		return 0, 0, err
	}
	for taskID, timers := range byTask {
		// The seal of a timer that is at work must find its row free. So must that of the key's next timer, if this one
		// has ended since the read.
		timers = slices.DeleteFunc(timers, func(t rules.TimerRun) bool {
			return wasAtWork[runKey{taskID, t.Run}] > 0 || p.isAtWork(taskID, t.Run)
		})
		unsettled, failed := ts.sweepTask(ctx, taskID, timers)
		if found, left = found+len(timers), left+unsettled; failed != nil { // a task whose row is held must not keep the others waiting
			err = failed
		}
	}
	return found, left, err
}

// sweepTask judges no lost attempt before it has them all, since any of them may have the lock of its group's connection.
func (ts Timers) sweepTask(ctx context.Context, taskID string, timers []rules.TimerRun) (left int, err error) {
	left, lost, err := ts.settleAll(ctx, taskID, timers, map[rules.Key]rules.Verdict{})
	if err != nil || len(lost) == 0 {
		return left, err
	}
	verdicts, err := ts.Judge(ctx, taskID, lost)
	if err != nil {
		return left, err
	}
	timers = nil
	for _, a := range lost {
		timers = append(timers, rules.TimerRun{Key: a.Caller, Run: a.Key})
	}
	still, _, err := ts.settleAll(ctx, taskID, timers, verdicts)
	return left - len(lost) + still, err
}

func (ts Timers) settleAll(ctx context.Context, taskID string, timers []rules.TimerRun, verdicts map[rules.Key]rules.Verdict) (left int, unjudged []rules.Attempt, err error) {
	p := ts.Self()
	left = len(timers)
	for some := range slices.Chunk(timers, settleChunk) {
		op := &rules.Settle{TaskID: taskID, Timers: some, Verdicts: verdicts,
			Forgotten: func(a *rules.Attempt) bool { return a.Executor == p.ID && !p.isAtWork(taskID, a.Key) }}
		waiting, cancel := context.WithTimeout(ctx, SyncWriteWait)
		err := ts.Write(waiting, op)
		cancel()
		if err != nil {
			return left, nil, err
		}
		left, unjudged = left-len(some)+op.Left, append(unjudged, op.Unjudged...)
		p.Fired.end(taskID, op.Ended...)
	}
	return left, unjudged, nil
}

// OwesSweep reports whether an attempt has ended since the last sweep, and could not settle its row.
func (ts Timers) OwesSweep() bool { return ts.Self().unsettled.Load() }

// settle records how attempts at one task's timers have ended, and brings their rows in line in the same write.
func (l Ledger) settle(ops ...*rules.Finish) error {
	p, op := l.Self(), &rules.Settle{TaskID: ops[0].Task(), Finishes: ops}
	for _, f := range ops {
		op.Timers = append(op.Timers, rules.TimerRun{Key: f.Trigger.Caller, Run: f.Attempt.Key})
	}
	err := p.Insist(func(ctx context.Context) error { return l.Write(ctx, op) })
	if err == nil {
		p.Fired.end(op.TaskID, op.Ended...)
		if op.Left > 0 {
			p.unsettled.Store(true)
		}
	}
	return err
}
