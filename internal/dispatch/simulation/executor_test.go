package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	lease = 8 * time.Second
	hold  = 10 * time.Second
)

// behaviour is a task's params: how long its handler takes, and how many attempts at each run fail.
type behaviour struct {
	Ms   int
	Fail int
	// Broken makes shard n fail until its run has been retried n times, and an unsharded run until it has been once.
	Broken bool
	// Idempotent has an agent make a run that is in doubt.
	Idempotent bool
}

func behaviourOf(params json.RawMessage) (b behaviour) {
	_ = json.Unmarshal(params, &b) // a task may have no params
	return b
}

// executor does what package executor does, on the model ledger.
type executor struct {
	*process
	id, service string
	// ledger is nil if it has no database.
	ledger  *memstore.Ledger
	level   planner.Level
	calls   []*call
	flights map[string]*flight
	renewed time.Duration
	grace   int64
	// startedAt is when it started, and marks has the last instant of each broadcast task that it has taken.
	startedAt int64
	marks     map[string]int64
}

type flight struct {
	key     rules.Key
	waiting []*call
	attempt *rules.Attempt
	// end finishes the attempt. ousted: its connection has been killed.
	end    func()
	ousted bool
}

func (w *world) startExecutor(p *process) {
	name := p.name
	e := &executor{process: p, startedAt: w.instant(), marks: map[string]int64{}, id: fmt.Sprint(name, "-", w.serial), service: "main", ledger: w.ledger,
		flights: map[string]*flight{}, renewed: w.now, level: planner.Full}
	switch name[0] {
	case 'o':
		e.service, e.ledger = "other", cmp.Or(w.otherLedger, w.ledger)
	case 'b':
		e.service, e.ledger = "bare", nil
		w.executors[name] = e
		return
	case 'c':
		e.ledger, w.executors[name] = nil, e
		return
	case 'r':
		e.service = "app"
	case 'm':
		e.level = planner.Minimal
	}
	e.ledger, w.executors[name] = cmp.Or(w.ledgers[name], e.ledger), e
	var beat func()
	beat = func() { e.query(func(rules.Moment) { e.after(lease/4, beat) }) }
	beat()
	for _, t := range w.timers {
		e.fireTimers(t)
	}
}

// query runs in the database, once that answers. Like the real writer it renews the lease first.
func (e *executor) query(do func(rules.Moment)) {
	w := e.w
	if w.stalledUntil > w.now {
		e.after(w.stalledUntil-w.now+w.between(0, 50*time.Millisecond), func() { e.query(do) })
		return
	}
	if gap := w.now - e.renewed; gap >= lease/4 || e.ledger.Leases[e.id] == 0 {
		e.grace, e.renewed, e.ledger.Leases[e.id] = 0, w.now, w.instant()+lease.Milliseconds()
		if gap > lease/2 {
			e.grace = gap.Milliseconds()
		}
	}
	horizon := w.instant() - w.retention.Milliseconds()
	m := rules.Moment{Now: w.instant(), Grace: e.grace, PrunedBefore: horizon}
	if e.ledger != nil && w.now > w.retention {
		for _, rec := range e.ledger.Tasks {
			m.PrunedBefore = min(m.PrunedBefore, cmp.Or(rec.Task.HeldInstant(horizon), horizon))
		}
	}
	do(m)
}

func (e *executor) accept(c *call) {
	e.calls = append(slices.DeleteFunc(e.calls, func(c *call) bool { return c.ended }), c)
	e.do(func() {
		switch {
		case e.level == planner.Minimal:
			e.w.unrecorded[c.Trigger.BatchID] = true
			c.reply(planner.Reply{Answer: &protocol.Answer{Status: protocol.StatusSuccess}})
		case c.Trigger != nil && c.Trigger.Broadcast:
			e.broadcast(c)
		case e.ledger == nil && (c.Sync != nil || c.Trigger != nil):
			c.reply(planner.Reply{Refusal: &protocol.Refusal{Code: protocol.CodeUnsupported}})
		case c.Trigger != nil:
			e.trigger(c)
		case c.Sync != nil:
			e.query(func(m rules.Moment) { e.sync(c, m) })
		default:
			c.reply(planner.Reply{Info: &wire.Info{Protocol: 1, Ready: true}})
		}
	})
}

func (e *executor) broadcast(c *call) {
	t, status := c.Trigger, protocol.StatusDuplicated
	switch {
	case t.TriggerTime > e.w.instant()+1000:
		status = protocol.StatusBusy
	case t.TriggerTime > max(e.marks[t.TaskID], e.startedAt):
		e.marks[t.TaskID], status = t.TriggerTime, protocol.StatusRunning
		e.w.copies = append(e.w.copies, commit{taskID: t.TaskID,
			Attempt: rules.Attempt{Key: rules.Key{Time: t.TriggerTime}, Executor: e.id, Instance: e.name, StartedAt: e.w.instant()}})
	}
	c.reply(planner.Reply{Answer: &protocol.Answer{Status: status}})
}

func (e *executor) resetConnections() {
	for _, c := range e.calls {
		c.reply(planner.Reply{Err: errors.New("connection reset")})
	}
}

func (e *executor) sync(c *call, m rules.Moment) {
	w := e.w
	body, _ := json.Marshal(c.Sync)
	request, err := wire.ParseSync(body)
	if err != nil {
		w.t.Fatalf("%s sent a sync that an executor refuses: %v", c.from.name, err)
	}
	before := map[string]int64{}
	for _, t := range request.Tasks {
		if b := e.ledger.Tasks[t.TaskID]; b != nil {
			before[t.TaskID] = b.Task.ConfirmedAt
		}
	}
	answer := e.syncLedger(request, m)
	for i, t := range request.Tasks {
		if len(w.losses) > 0 {
			e.disown(answer.Tasks[i], m)
		}
		if t.Report != nil && answer.Tasks[i].ConfirmedAt > before[t.TaskID] && w.ledgers[e.name] == nil {
			w.recorded[t.TaskID] = append(slices.Clip(w.recorded[t.TaskID]), record{w.now, c.edition})
		}
	}
	if e.isBridge() {
		answer.Instances = 1
	}
	answer.AtMostOnce = e.name[0] == 'a'
	c.reply(planner.Reply{Sync: &answer})
}

// isBridge says that it stands for an XXL-JOB bridge with one executor behind it.
func (e *executor) isBridge() bool { return e.name[0] == 'x' }

// disown ends those of the attempts that were read which this executor has done with.
func (e *executor) disown(state wire.TaskState, m rules.Moment) {
	atWork := func(taskID string, k rules.Key) bool {
		read := slices.ContainsFunc(state.Runs, func(r wire.RunState) bool { return r.TriggerTime == k.Time && k.Part == "" && r.Outcome == "" }) ||
			slices.ContainsFunc(state.Pending, func(p wire.Pending) bool { return p.TriggerTime == k.Time && p.Part == k.Part })
		for id, f := range e.flights {
			if f.key == k && strings.HasPrefix(id, taskID+"@") {
				return true
			}
		}
		return !read
	}
	if b := e.ledger.Tasks[state.TaskID]; b != nil {
		for _, op := range b.Forgotten(e.id, atWork, m) {
			e.ledger.Apply(op, m)
		}
	}
}

func (e *executor) trigger(c *call) {
	body, _ := json.Marshal(c.Trigger)
	t, id, err := protocol.ParseTrigger(body)
	if err != nil {
		e.w.t.Fatalf("%s sent a trigger that an executor refuses: %v", c.from.name, err)
	}
	if t.ExecutorMethod == "unknown" {
		c.reply(planner.Reply{Refusal: &protocol.Refusal{Code: protocol.CodeUnknownHandler}})
		return
	}
	f, joined := e.flights[t.BatchID]
	if joined && !t.Wait {
		c.reply(planner.Reply{Answer: &protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: rules.AskAgainMs}})
		return
	}
	if !joined && e.w.slots > 0 && len(e.flights) >= e.w.slots {
		full := &protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonFull, RetryAfterMs: rules.AskAgainMs}
		e.after(time.Second/2, func() { c.reply(planner.Reply{Answer: full}) })
		return
	}
	if !joined {
		f = &flight{key: rules.KeyOf(id)}
		e.flights[t.BatchID] = f
		early := min(max(0, sinceDawn(cmp.Or(t.DueAt, t.TriggerTime))-e.w.now), time.Second)
		e.after(early, func() { e.query(func(m rules.Moment) { e.claim(f, t, m) }) })
	}
	f.waiting = append(f.waiting, c)
	e.after(hold, func() {
		if i := slices.Index(f.waiting, c); i >= 0 {
			f.waiting = slices.Delete(f.waiting, i, i+1)
			c.reply(planner.Reply{Answer: &protocol.Answer{Status: protocol.StatusRunning}})
		}
	})
}

func (e *executor) claim(f *flight, t protocol.Trigger, m rules.Moment) {
	claim := &rules.Claim{Trigger: t, Key: f.key, Executor: e.id, Instance: e.name}
	e.ledger.Start(claim, m)
	switch {
	case claim.Refusal != nil:
		e.land(f, t, planner.Reply{Refusal: claim.Refusal})
	case claim.Attempt == nil:
		e.land(f, t, planner.Reply{Answer: &claim.Answer})
	default:
		f.attempt = claim.Attempt
		if e.w.ledgers[e.name] == nil {
			e.w.starts = append(e.w.starts, start{t.TaskID, *f.attempt, t.Upstream})
		}
		f.end = func() {
			e.query(func(m rules.Moment) {
				if e.flights[t.BatchID] == f {
					e.land(f, t, planner.Reply{Answer: e.finish(f, t, m)})
				}
			})
		}
		e.after(time.Duration(5+behaviourOf(t.Params).Ms)*time.Millisecond, f.end)
	}
}

func (e *executor) finish(f *flight, t protocol.Trigger, m rules.Moment) *protocol.Answer {
	finish := &rules.Finish{Trigger: t, Attempt: *f.attempt, Failure: protocol.ReasonSuperseded}
	switch {
	case f.ousted:
		finish.Failure = protocol.ReasonLost
	case t.InDoubt && !behaviourOf(t.Params).Idempotent:
		finish.Trigger.RetryCount, finish.Failure = 0, protocol.ReasonUnknown
	case f.attempt.Number <= behaviourOf(t.Params).Fail || e.broken(t, f.key):
		finish.Failure = protocol.ReasonError
	case e.ledger.Commit(t.TaskID, *f.attempt, strconv.Itoa(t.ShardIndex), m.Now):
		if e.w.ledgers[e.name] != nil {
			e.w.astray++
		} else {
			e.w.commits = append(e.w.commits, commit{t.TaskID, *f.attempt, t.Parent})
		}
		return &protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded}
	}
	e.ledger.Apply(finish, m)
	return &finish.Answer
}

func (e *executor) broken(t protocol.Trigger, run rules.Key) bool {
	if !behaviourOf(t.Params).Broken {
		return false
	}
	retries := len(chain(e.ledger.Tasks[t.TaskID], run)) - 1
	return retries < run.Shard || (retries == 0 && t.ShardTotal == 1)
}

func (e *executor) land(f *flight, t protocol.Trigger, reply planner.Reply) {
	delete(e.flights, t.BatchID)
	for _, c := range f.waiting {
		c.reply(reply)
	}
	f.waiting = nil
}

// oust kills an attempt's connection. Half the time it misses, as it does when the attempt has none yet.
func (e *executor) oust(a rules.Attempt) {
	if f := e.flights[a.BatchID]; f != nil && f.attempt != nil && f.attempt.Number == a.Number && e.w.random.IntN(2) == 0 {
		f.ousted = true
		e.after(0, f.end)
	}
}
