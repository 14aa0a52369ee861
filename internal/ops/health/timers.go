package health

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// TimerPlace is what decides whether a task's timers in one ledger can fire.
type TimerPlace struct {
	// Task is nil if it is in none of the dispatcher's lists.
	Task *task.Def
	// Service is the one through which the ledger is reached. Elsewhere says that the task's own has another ledger.
	Service   string
	Elsewhere bool
	// Entered says that the ledger has a current entry of the task, by which executors fire its timers.
	Entered bool
	// Executors are those of the task's service, or nil if they are not known.
	Executors []api.Executor
}

// Obstacle says why the timers wait even when they are due, or returns nil.
func (p *TimerPlace) Obstacle() *api.Wait {
	switch t := p.Task; {
	case t == nil && p.Entered: // it is in a list that other dispatchers read
		return nil
	case t == nil:
		return api.Because(api.UnknownTask, phrase.New("the task is in no list: add it to one, or cancel its timers"))
	case p.Elsewhere:
		return api.Because(api.Elsewhere, phrase.New("they were set in the ledger of service %q, and the task belongs to %q, which is not known to use "+
			"that ledger: move the task back until they have fired, or cancel them", p.Service, t.ExecutorService))
	case !t.Enabled:
		return api.Because(api.Paused, phrase.New("the task is paused"))
	case t.Shards != 0 || t.Mode == task.ModeBroadcast:
		return api.Because(api.Unfit, phrase.New("the task is sharded or a broadcast, and a timer is one run on one instance: give the timers a task without that"))
	}
	if p.Executors != nil {
		if wait := Obstacle(p.Task, p.Executors); wait != nil {
			return wait
		}
		firing := slices.DeleteFunc(slices.Clone(p.Executors), func(x api.Executor) bool { return !x.Timers && x.State != api.Replica })
		if Obstacle(p.Task, firing) != nil {
			return api.Because(api.NoTimers, phrase.New("no instance that has the task's handler and tags can fire timers: upgrade them"))
		}
	}
	if !p.Entered {
		return api.Because(api.Blocked, phrase.New("the ledger does not have the task's present definition: check that a dispatcher of this release has the task's list"))
	}
	return nil
}

// lasting are the causes that only somebody's change ends. An outage is no news until a timer is overdue.
var lasting = []api.Cause{api.UnknownTask, api.Elsewhere, api.Unfit, api.NoTimers, api.NoHandler, api.Blocked, api.NoLedger, api.LedgerGone}

// TimerFacts are what is known of a task's timers in one ledger.
type TimerFacts struct {
	api.TaskTimers
	Ledger string
	// Foreign says that the task is in a list of other dispatchers, which tell of it.
	Foreign bool
	// Unread says that the ledger no longer answers, so that the counts are the last that it gave.
	Unread bool
	// Latest is the timer that has failed last, if that has been read.
	Latest *wire.Timer
	// FirstRunning is as in [wire.TimerCounts]. TimeoutMs is the task's, or 0 for none.
	FirstRunning, TimeoutMs int64
}

// TimerJudge judges timers. It remembers what held them, so that neither a deploy nor the end of a pause is an alert.
type TimerJudge struct {
	// OverdueAfter is as in [Facts]. Patience is for how long timers may be unable to fire before they are stuck.
	OverdueAfter, Patience int64
	memory                 map[timersKey]timersMemory
}

type timersKey struct{ ledger, taskID string }

type timersMemory struct {
	// blockedSince is 0 unless they have a lasting obstacle. heldAt is when they last had that, or were paused.
	blockedSince, heldAt int64
	// firstRunning has been their FirstRunning since runningSince.
	firstRunning, runningSince int64
	// failed is their last such concern, and failedSeen when it last held.
	failed     api.Concern
	failedSeen int64
}

// Judge returns the concerns about all the timers that the ledgers in read have. whose adds whose a concern is.
func (j *TimerJudge) Judge(all []TimerFacts, read []string, now int64, whose func(*api.Concern)) (concerns []api.Concern) {
	before := j.memory
	j.memory = map[timersKey]timersMemory{}
	for i := range all {
		f := &all[i]
		if f.Foreign {
			continue
		}
		key := timersKey{f.Ledger, f.TaskID}
		m := before[key]
		add := func(c api.Concern) api.Concern {
			c.Timers, c.TaskID, c.Service, c.Ledger = true, f.TaskID, f.Service, f.Ledger
			whose(&c)
			concerns = append(concerns, c)
			return c
		}
		if c := cmp.Or(j.waiting(f, &m, now), j.claimed(f, &m, now)); c != nil {
			add(*c)
		}
		if f.Failed.N > 0 {
			m.failed, m.failedSeen = add(failedTimers(f)), now
		}
		j.memory[key] = m
	}
	// A failure is over, and not merely out of sight, only if its ledger says so.
	for key, m := range before {
		if m.failedSeen != 0 && j.memory[key].failedSeen != now && now-m.failedSeen < KeptFor.Milliseconds() && slices.Contains(read, key.ledger) {
			if _, hasOthers := j.memory[key]; !hasOthers {
				j.memory[key] = timersMemory{failed: m.failed, failedSeen: m.failedSeen}
			}
			m.failed.Over, m.failed.Count = true, 0
			concerns = append(concerns, m.failed)
		}
	}
	return concerns
}

// waiting returns the one concern about the timers that wait, or nil.
func (j *TimerJudge) waiting(f *TimerFacts, m *timersMemory, now int64) *api.Concern {
	wait := f.Wait
	blocked := wait != nil && slices.Contains(lasting, wait.Cause) && f.Waiting.N > 0
	if !blocked {
		m.blockedSince = 0
	}
	switch {
	case blocked:
		if m.heldAt, m.blockedSince = now, cmp.Or(m.blockedSince, now); now-m.blockedSince < j.Patience {
			return nil
		}
		c := api.Because(wait.Cause, phrase.New("timers that cannot fire: %v; %w", f.Waiting, wait.Why)).Concern(api.Stuck)
		c.At, c.Count = m.blockedSince, int64(f.Waiting.N)
		return &c
	case wait != nil && wait.Cause == api.Paused:
		m.heldAt = now
		return nil
	case f.OverdueMs <= j.OverdueAfter || now-m.heldAt <= j.OverdueAfter:
		return nil
	case wait == nil && f.Unread:
		wait = unreadTimers()
	case wait == nil:
		wait = api.Because(api.Undelivered, phrase.New("the executors are full, or fire timers more slowly than they come due"))
	}
	c := api.Because(wait.Cause, phrase.New("timers that are overdue: %v; %w", f.Overdue, wait.Why)).Concern(api.Overdue)
	c.At, c.Count = f.FirstDue, int64(f.Overdue.N)
	return &c
}

// claimed returns the concern about timers that are claimed, and which no handler can still be at work for, or nil. They
// count as running, so they are never among those that wait. It goes by how long it has seen the same first one, since
// the time at which that was due says nothing of when it was claimed.
func (j *TimerJudge) claimed(f *TimerFacts, m *timersMemory, now int64) *api.Concern {
	if m.firstRunning != f.FirstRunning {
		m.firstRunning, m.runningSince = f.FirstRunning, now
	}
	if f.FirstRunning == 0 || now-m.runningSince <= j.OverdueAfter+f.TimeoutMs || (f.TimeoutMs == 0 && !f.Unread) {
		return nil
	}
	wait := api.Because(api.Undelivered, phrase.New("they are claimed, and have been neither ended nor given back within the task's timeout"))
	if f.Unread {
		wait = unreadTimers()
	}
	c := api.Because(wait.Cause, phrase.New("timers that are overdue: %v; %w", f.Running, wait.Why)).Concern(api.Overdue)
	c.At, c.Count = f.FirstRunning, int64(f.Running.N)
	return &c
}

func unreadTimers() *api.Wait {
	return api.Because(api.Unreachable, phrase.New("their ledger cannot be read, so nobody can tell whether they have fired"))
}

func failedTimers(f *TimerFacts) api.Concern {
	why := phrase.New("timers that have failed, and are kept until they are retried or cancelled: %v", f.Failed)
	c := api.Concern{Kind: api.Failed, At: f.LastFailed, Count: int64(f.Failed.N)}
	if t := f.Latest; t != nil {
		why = phrase.New("%w. The latest has the key %q: %w", why, t.Key, Recognize(cmp.Or(t.Error, string(t.Reason))))
		if f.Listed && (f.Wait == nil || f.Wait.Cause != api.Elsewhere) { // or its run has no page
			c.BatchID = t.BatchID
		}
	}
	c.Detail, c.Why = why.Error(), why
	return c
}
