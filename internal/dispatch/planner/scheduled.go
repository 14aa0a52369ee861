package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// A backlog is derived from the schedule; only this many of a task's runs are held in memory at once.
	maxOpen      = 250
	maxUnstarted = 16
	// One sync reads up to lookAhead instants of a task, and fewer if they have more than lookAheadRows shards.
	lookAhead     = 100
	lookAheadRows = 2000
)

// scheduled owns the runs that a task's timeline owes: when each is opened, and which are skipped instead.
type scheduled struct {
	task *assignment
	view *view
	progress
	// overruns counts the runs in a row that were opened while an earlier one had no outcome.
	overruns int
	// misfireFrom leaves time to deliver the run that a misfire policy has spared.
	misfireFrom time.Duration
}

// progress is how far the comparison has got under one revision. Every instant up to cursor has an outcome or is in open.
// The ledger is told so, and no dispatcher looks there again, so a cursor that passed any other instant would lose its run.
type progress struct {
	// The instants after cursor and up to read have been read, and ahead holds the records among them.
	cursor, read int64
	open         runs
	ahead        lazy[[]wire.RunState]
	// lastEnded is the run whose outcome it learnt of last.
	lastEnded int64
}

// settled is the instant up to which every run has an outcome.
func (p *progress) settled() int64 {
	if len(p.open) > 0 {
		return p.open[0].time - 1
	}
	return p.cursor
}

// horizon is the last instant that can be this track's business.
func (c *scheduled) horizon() int64 {
	switch {
	case !c.task.retired() && !c.task.stopped():
		return none
	case len(c.view.line) == 0:
		return 0
	}
	return c.view.line.begun()
}

// advance sees to the open runs, then moves the cursor over the instants that are due and opens a run for each that the
// ledger does not have. It reports whether no instant is left. queuedAt is the place of the first queued request.
func (c *scheduled) advance(queuedAt int64) (atEnd bool) {
	a, v := c.task, c.view
	delay := a.delay()
	if a.isStep() { // a standby that brings an upstream outcome sends the step at once, so it must have it open
		delay = 0
		c.advanceSteps(queuedAt)
	} else {
		for _, r := range slices.Clone(c.open) {
			if slices.Contains(c.open, r) { // or it was skipped with an earlier one
				r.advance()
			}
		}
	}
	for a.intent.get().skip == nil {
		next, period := v.line.next(c.cursor)
		if next > c.horizon() {
			next = none
		}
		if ahead := c.ahead.get(); len(ahead) > 0 && ahead[0].TriggerTime <= next {
			c.passRecord(next)
			continue
		}
		due := v.line.due(next)
		switch unread := min(next, v.state.Latest, c.horizon()); {
		case max(c.read, c.cursor) < unread:
			if v.line.shifted() { // a run that came early has its record already
				unread = min(unread, a.ago(0))
			}
			a.ask(a.svc.when(unread))
		case next == none:
			return true
		case c.awaitsDue(next, due, delay):
		case a.level() == Full && delay > 0 && (next > c.read || v.askedAt < a.svc.when(due)+delay):
			a.ask(a.now) // a standby sends only what the ledger still lacked when its own time had come
		case c.mustSkip(next, period):
			if a.level() == Minimal && c.cursor >= next {
				continue
			}
		case a.isStep():
			if c.hasRoomForStep() {
				c.cursor = next
				c.add(next)
				a.touch()
				continue
			}
		case c.mayOpen(c.open, next, queuedAt):
			c.countOverrun(c.open)
			c.cursor = next
			c.add(next).advance()
			continue
		case a.svc.pool.local && c.open.any(func(r *run) bool { return r.any(func(s *shard) bool { return !s.owned }) }):
			// It waits for runs that this replica has left to others. It looks at them less often the longer that lasts.
			dueAt := a.svc.when(due)
			a.ask(max(dueAt, v.askedAt+min(max((a.now-dueAt)/4, 25*time.Millisecond), time.Second)))
		}
		break
	}
	return false
}

func (c *scheduled) countOverrun(before runs) {
	if c.overruns++; len(before) == 0 {
		c.overruns = 0
	}
}

func (c *scheduled) add(instant int64) *run {
	c.open = append(c.open, &run{task: c.task, owner: c, time: instant})
	return c.open[len(c.open)-1]
}

// passRecord moves the cursor over the first record that was read ahead. next is the first instant after the cursor.
func (c *scheduled) passRecord(next int64) {
	ahead := c.ahead.edit()
	record := (*ahead)[0]
	if *ahead = (*ahead)[1:]; record.Through <= c.cursor {
		return
	}
	if c.cursor = record.Through; record.Outcome != "" {
		c.sawEnd(record.Through)
	} else if record.Followed || record.TriggerTime == next {
		r := c.add(record.TriggerTime)
		if r.observe(&record, c.view.askedAt); slices.Contains(c.open, r) {
			r.advance()
		}
	}
}

// mayOpen is the one place where a run that is due waits for other runs. It keeps the order that the overlap policy calls
// for, and the ledger applies the policy itself. A run that waits here stays ahead of the cursor, and so takes no memory.
func (c *scheduled) mayOpen(before runs, next, queuedAt int64) bool {
	a, unstarted := c.task, 0
	for _, r := range before {
		if r.unsent() || (r.startedAt == 0 && a.level() == Full) {
			unstarted++
		}
	}
	switch {
	case queuedAt < c.view.line.due(next):
		return false // or a task that is never idle would starve its requests
	case len(before) == 0:
		return true
	case len(before) >= maxOpen:
		return false
	case a.level() == Minimal || a.def.Overlap == task.OverlapAllow:
		return unstarted < maxUnstarted
	case a.def.Overlap == task.OverlapQueue:
		return false
	}
	// Skip and replace act on a run that has started. Sent any sooner, this run could overtake that one.
	previous := before[len(before)-1]
	if unstarted > 0 {
		if s := find(previous.shards, (*shard).inFlight); s != nil {
			a.ask(max(c.view.askedAt, s.sent.sentAt) + 200*time.Millisecond)
		}
		return false
	}
	// A late run gets the period that it would have had, so that catching up is not taken for overlap. After two
	// in a row have used theirs up it is overlap, and giving more would keep the task late for ever.
	successor, _ := c.view.line.next(previous.time)
	return c.overruns >= 2 || a.past(previous.startedAt+c.view.line.due(successor)-startOf(previous), 0)
}

// settleLast settles a task that fires here no more, once its last run has an outcome. It reports whether the track is
// done with: ended any sooner, it would leave a run or a request that nobody looks for.
func (c *scheduled) settleLast() (done bool) {
	horizon := c.horizon()
	if horizon == none || len(c.open) > 0 || c.view.hasPending() {
		return false
	}
	c.cursor = max(c.cursor, horizon)
	if c.task.level() == Full && c.view.state.Settled < horizon {
		if !c.view.line.shifted() || c.task.past(horizon, 0) { // a run that came early has moved the horizon ahead of the clock
			c.task.write().settle = true
		}
		return false
	}
	return c.task.retired()
}

// pace has the ledger set a fixed-delay schedule's next instant, once the run at the last one has its outcome.
func (c *scheduled) pace() {
	if p := c.view.line.current(); p != nil && p.delay > 0 && c.horizon() == none && len(c.open) == 0 && p.pace <= max(c.cursor, p.since) {
		c.cursor, c.task.write().pace = max(c.cursor, p.since), &wire.Pace{DelayMs: p.delay, NotBefore: p.startAt}
	}
}

// position says how far this dispatcher has got, and what that rests on. A ledger that has lost any of it refuses it.
func (c *scheduled) position(reached int64) *protocol.Position {
	state, line := c.view.state, c.view.line
	p := &protocol.Position{Revision: state.Revision, Settled: c.reportable(), Reached: reached, Seen: state.Settled, Ended: c.lastEnded, Latest: state.Latest}
	if slices.ContainsFunc(line, func(p period) bool { return p.delay > 0 }) {
		p.Next = state.Next
	}
	for _, r := range c.open {
		if r.startedAt != 0 {
			p.Latest = max(p.Latest, r.time)
		}
		if slices.ContainsFunc(line, func(in period) bool { return in.delay > 0 && in.since < r.time && r.time <= in.until }) {
			p.Next = r.time // the ledger may have been paced anew since the run came due
		}
	}
	if c.view.addShift(p, c.cursor, c.task.ago(0)); c.task.svc.known {
		p.ConfirmedAt = c.task.svc.instant(c.task.job.confirmedAt())
	}
	return p
}

// compose adds to a sync what is to be written, and the reading of the open runs and of the instants that are due.
func (c *scheduled) compose(ask *wire.TaskSync, in intent) {
	if in.settle || in.reached != 0 || in.skip != nil || in.pace != nil || len(in.cancel)+len(in.withdraw) > 0 {
		ask.Position, ask.Skip, ask.Cancel, ask.Withdraw, ask.Pace = c.position(in.reached), in.skip, in.cancel, in.withdraw, in.pace
	}
	for _, r := range c.open {
		ask.Runs = append(ask.Runs, r.time)
	}
	through, limit := c.cursor, c.task.ago(0)
	if line := c.view.line; line.shifted() {
		limit = max(limit, line.dueThrough(limit), c.view.state.Latest)
	}
	limit = min(limit, c.horizon())
	for n := min(lookAhead, lookAheadRows/c.task.placement().shardTotal()); n > 0 && through < limit; n-- {
		through, _ = c.view.line.next(through)
	}
	ask.After, ask.Through = c.cursor, min(through, limit)
}

// learn takes in the records that were read for ask.
func (c *scheduled) learn(askedAt time.Duration, ask wire.TaskSync, records []wire.RunState) {
	c.view.learnDeferral(ask.Position)
	for _, instant := range ask.Runs {
		var found *wire.RunState
		for i := range records {
			if records[i].TriggerTime <= instant && instant <= records[i].Through {
				found = &records[i]
			}
		}
		if r := c.open.find(instant, ""); r != nil {
			r.observe(found, askedAt)
		}
	}
	c.ahead, c.read = lazy[[]wire.RunState]{}, max(ask.Through, c.cursor)
	if ask.After > c.cursor || ask.Through <= ask.After {
		c.read = c.cursor
	}
	for _, record := range records {
		if record.Through > c.cursor && record.TriggerTime <= c.read {
			*c.ahead.edit() = append(c.ahead.get(), record)
		}
	}
}

// passSettled moves the cursor to where the ledger is settled or pruned. It could not tell whether a pruned run was run.
func (c *scheduled) passSettled(settled, prunedBefore int64) {
	if first, p := c.view.line.next(max(c.cursor, settled)); first < prunedBefore && (p.released != 0 || c.view.line.due(first) >= prunedBefore) {
		c.task.log(slog.LevelError, "too old", "runs have waited for their calendar for longer than the ledger's retention, and are dropped",
			"from", time.UnixMilli(first), "before", time.UnixMilli(prunedBefore))
	}
	c.cursor = max(c.cursor, settled, prunedBefore-1)
	for len(c.open) > 0 && c.open[0].time <= max(settled, prunedBefore-1) {
		if c.open[0].time > settled {
			c.task.log(slog.LevelError, "too old", "the run is older than the ledger's retention, and is dropped", "batchId", c.open[0].batchID())
		}
		c.open[0].close(false)
	}
}

// sawEnd remembers an outcome, by which a ledger that has lost it will be found out.
func (c *scheduled) sawEnd(instant int64) {
	if a := c.task; a.level() == Full {
		c.lastEnded = instant
		a.svc.ledger.note(fact{taskID: a.job.id, at: a.ago(0), instant: instant})
	}
}

func (c *scheduled) wasMissing(r *run, at time.Duration) bool {
	return r.time <= c.read && c.view.askedAt >= at
}

func (c *scheduled) complete(_ *run, trigger *protocol.Trigger) {
	if c.task.level() == Full {
		trigger.Position = c.position(c.task.ago(0))
	}
}

func (c *scheduled) cancel(r *run) {
	in := c.task.write()
	in.cancel = append(in.cancel, r.time)
}

func (c *scheduled) closed(r *run, sawOutcome bool) {
	c.open = without(c.open, r)
	if sawOutcome {
		c.sawEnd(r.time)
	}
	if r.leavesChildren() {
		c.view.readPending(c.task)
	}
}
