package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

const bankSize = 2

// start is an attempt, with what its handler was told. It is kept when the ledger goes back.
type start struct {
	taskID string
	rules.Attempt
	upstream []protocol.Upstream
}

// flowChecker judges a world's workflows by the ledgers' rows alone, with nothing of package flow. No two of its
// requests share a trigger time, so all of a task's runs at one instant do the same work.
type flowChecker struct {
	*world
	faults []string
}

func (c *flowChecker) fault(taskID string, instant int64, format string, args ...any) {
	c.faults = append(c.faults, fmt.Sprintf("%s at %s (%d): ", taskID, stamp(instant), instant)+fmt.Sprintf(format, args...))
}

func (w *world) checkWorkflows(calmFrom, through time.Duration) []string {
	c := &flowChecker{world: w}
	for _, s := range w.starts {
		c.checkStart(s)
	}
	last := w.editions[len(w.editions)-1].list.Tasks
	graph := task.GraphOf(last)
	for _, t := range task.Tasks(last) {
		c.checkOnce(t.ID)
		c.checkNothingIsLeft(t.ID, through)
		c.checkFollowers(graph, t, through)
		c.checkResumed(t, through)
		if source := graph.Source(t.ID).Task(); t.Enabled && source.Cron != "" && (source.Enabled || len(t.After) > 0) {
			for at := next(source, dawn.Add(calmFrom).UnixMilli()); sinceDawn(at) <= through; at = next(source, at) {
				if len(c.outcomesAt(t.ID, at)) == 0 {
					c.fault(t.ID, at, "it has no outcome")
				}
			}
		}
	}
	c.checkLimit(task.Tasks(last))
	return c.faults
}

func (c *flowChecker) outcomesAt(taskID string, instant int64) (found []*rules.Outcome) {
	for _, o := range c.recordsOf(taskID).Outcomes {
		if o.Time <= instant && instant <= o.Through {
			found = append(found, o)
		}
	}
	return found
}

// ended returns how and when a run ended, or no outcome if it has not.
func (c *flowChecker) ended(id protocol.BatchID) (outcome protocol.Outcome, at int64, cause string) {
	outcomes := slices.DeleteFunc(c.outcomesAt(id.TaskID, id.TriggerTime), func(o *rules.Outcome) bool { return o.Part != id.Part })
	if len(outcomes) == 0 || len(outcomes) < outcomes[0].ShardTotal {
		return "", 0, ""
	}
	outcome = protocol.Succeeded
	for _, o := range outcomes {
		if at = max(at, o.FinishedAt); o.Outcome != protocol.Succeeded && outcome != protocol.Failed {
			outcome, cause = o.Outcome, o.Error
		}
	}
	return outcome, at, cause
}

// succeededAt is when the task's work for an instant was done, or 0.
func (c *flowChecker) succeededAt(taskID string, instant int64) int64 {
	for _, o := range c.outcomesAt(taskID, instant) {
		if outcome, at, _ := c.ended(protocol.BatchID{TaskID: taskID, TriggerTime: instant, Part: o.Part}); outcome == protocol.Succeeded {
			return at
		}
	}
	return 0
}

// mayBeLost says that a ledger went back over what was written in a stretch of time, or that strays were a service's only
// instances for so long that their ledger was taken for its own.
func (c *flowChecker) mayBeLost(from, until int64) bool {
	return c.tookStray() || slices.ContainsFunc(c.losses, func(l planner.Loss) bool { return l.From <= until && from <= l.Until })
}

func (c *flowChecker) tookStray() bool {
	for _, l := range c.ledgers {
		if b := l.Tasks["root"]; b != nil && b.Task.Revision != 0 {
			return true
		}
	}
	return false
}

// checkStart demands that an attempt was told of each upstream run, and that all had ended as it was told, before it began.
func (c *flowChecker) checkStart(s start) {
	defs := c.definitionsOf(s.taskID)
	def := defs[0]
	direct := slices.ContainsFunc(c.starts, func(x start) bool {
		return x.taskID == s.taskID && x.Time == s.Time && strings.HasPrefix(x.Part, "#manual")
	})
	var told []string
	for _, u := range s.upstream {
		told = append(told, u.TaskID)
	}
	if !direct && !slices.ContainsFunc(defs, func(t task.Task) bool { return slices.Equal(t.After, told) }) {
		c.fault(s.taskID, s.Time, "%s was told of %v", s.BatchID, told)
	}
	first := !slices.ContainsFunc(c.starts, func(x start) bool { return x.taskID == s.taskID && sameRun(x.Key, s.Key) && x.StartedAt < s.StartedAt })
	failure := false
	for _, u := range s.upstream {
		id, _ := protocol.ParseBatchID(u.BatchID)
		outcome, at, cause := c.ended(id)
		failure = failure || outcome == protocol.Failed || outcome == protocol.Cancelled || strings.HasSuffix(cause, " failed") || strings.HasSuffix(cause, " cancelled")
		switch {
		case !first && def.Scheduled(), c.mayBeLost(id.TriggerTime, c.instant()) && c.mayBeLost(id.TriggerTime, s.StartedAt+20_000):
			failure = true
		case id.TriggerTime > s.Time || (id.TriggerTime != s.Time && !def.Scheduled()) || id.TriggerTime <= s.Time-10_000:
			c.fault(s.taskID, s.Time, "%s went by %s", s.BatchID, u.BatchID)
		case !first:
		case outcome == "" && u.Outcome == protocol.Skipped && def.When != task.WhenSucceeded: // it never existed
		case outcome != u.Outcome || at > s.StartedAt:
			c.fault(s.taskID, s.Time, "%s started at %d, told that %s had %s; it %s at %d", s.BatchID, s.StartedAt, u.BatchID, u.Outcome, outcome, at)
		case def.When == task.WhenSucceeded && outcome != protocol.Succeeded:
			c.fault(s.taskID, s.Time, "%s started, though %s had %s", s.BatchID, u.BatchID, outcome)
		case outcome == protocol.Succeeded && !slices.Contains([]string{"[0]", "[0 1]", "[0 1 2]"}, fmt.Sprintf("%s", u.Results)):
			c.fault(s.taskID, s.Time, "%s was told the results %s of %s", s.BatchID, u.Results, u.BatchID)
		}
	}
	if def.When == task.WhenFailed && first && !failure {
		c.fault(s.taskID, s.Time, "%s started, and nothing had failed", s.BatchID)
	}
}

// checkOnce demands that no shard's work for an instant is done twice, under whatever batch IDs.
func (c *flowChecker) checkOnce(taskID string) {
	done := map[rules.Key]string{}
	for _, o := range c.recordsOf(taskID).Outcomes {
		if work := (rules.Key{Time: o.Time, Shard: o.Shard}); o.Outcome == protocol.Succeeded && o.Reason != protocol.ReasonCarried {
			if done[work] != "" {
				c.fault(taskID, o.Time, "both %s and %s have succeeded", done[work], o.BatchID)
			}
			done[work] = o.BatchID
		}
	}
}

func (c *flowChecker) checkNothingIsLeft(taskID string, through time.Duration) {
	b := c.recordsOf(taskID)
	for _, k := range b.Pending {
		if sinceDawn(k.TriggerTime) <= through {
			c.fault(taskID, k.TriggerTime, "%v is still pending", k)
		}
	}
	for _, a := range b.Attempts {
		if outcome, _, _ := c.ended(protocol.BatchID{TaskID: taskID, TriggerTime: a.Time, Part: a.Part}); outcome == "" && sinceDawn(a.Time) <= through {
			c.fault(taskID, a.Time, "%s is stuck", a.BatchID)
		}
	}
}

// checkFollowers demands that each run of a root, and each request, has an outcome of every step that follows from it,
// and that one for only its task has none.
func (c *flowChecker) checkFollowers(graph *task.Graph, t task.Task, through time.Duration) {
	for _, a := range c.recordsOf(t.ID).Attempts {
		requested := strings.HasPrefix(a.Part, "#manual")
		if a.Number > 1 || a.Shard > 0 || sinceDawn(a.Time) > through || (!requested && (a.Part != "" || len(t.After) > 0)) {
			continue
		}
		for _, id := range graph.Follows(t.ID) {
			outcomes := slices.DeleteFunc(c.outcomesAt(id, a.Time), func(o *rules.Outcome) bool {
				return o.Reason == protocol.ReasonRescheduled || (requested && o.Part == "")
			})
			switch only := strings.HasSuffix(a.Part, "#only"); {
			case only && len(outcomes) > 0:
				c.fault(id, a.Time, "it has followed %s", a.BatchID)
			case only || len(outcomes) > 0 || c.mayBeLost(a.Time, a.StartedAt+time.Minute.Milliseconds()):
			case !slices.ContainsFunc(c.definitionsOf(id), func(t task.Task) bool { return !t.Enabled }):
				c.fault(id, a.Time, "%s has run, and is left without this step", a.BatchID)
			}
		}
	}
}

// checkResumed demands that a step has run wherever all that it has ever waited for has succeeded, at once or in a retry.
func (c *flowChecker) checkResumed(t task.Task, through time.Duration) {
	defs, seen := c.definitionsOf(t.ID), map[int64]bool{}
	if len(t.After) == 0 || t.When != task.WhenSucceeded || slices.ContainsFunc(defs, func(t task.Task) bool { return !t.Enabled }) {
		return
	}
	for _, o := range c.recordsOf(t.ID).Outcomes {
		if o.Reason != protocol.ReasonUpstream || seen[o.Time] || sinceDawn(o.Time) > through {
			continue
		}
		seen[o.Time] = true
		ready, upstream := true, o.Time
		if t.Scheduled() {
			if upstream, ready = c.latestOfRoot(o.Time); !ready {
				continue
			}
		}
		for _, def := range defs {
			for _, id := range def.After {
				at := c.succeededAt(id, upstream)
				ready = ready && at != 0 && !c.mayBeLost(upstream, at+time.Minute.Milliseconds())
			}
		}
		if ready && !slices.ContainsFunc(c.recordsOf(t.ID).Attempts, func(a *rules.Attempt) bool { return a.Time == o.Time }) {
			c.fault(t.ID, o.Time, "it was skipped (%s), and not resumed", o.Error)
		}
	}
}

// latestOfRoot returns the root's latest instant, if every schedule that it has had gives the same, and the same next.
func (c *flowChecker) latestOfRoot(limit int64) (latest int64, certain bool) {
	for _, root := range c.definitionsOf("root") {
		at := limit - limit%1000
		for next(&root, at-1) != at {
			at -= 1000
		}
		if latest != 0 && at != latest {
			return 0, false
		}
		latest = at
	}
	return latest, true
}

// checkLimit demands that no more attempts are at work than the limit has places. One that lasted long may have lost its.
func (c *flowChecker) checkLimit(tasks []task.Task) {
	type stretch struct{ from, until int64 }
	var held []stretch
	for _, t := range slices.DeleteFunc(slices.Clone(tasks), func(t task.Task) bool { return t.Limit == "" }) {
		b := c.recordsOf(t.ID)
		for _, a := range b.Attempts {
			i := slices.IndexFunc(b.Outcomes, func(o *rules.Outcome) bool { return o.Key == a.Key && o.Attempt == a.Number })
			if i >= 0 && a.Failure == "" && b.Outcomes[i].FinishedAt-a.StartedAt < lease.Milliseconds()/2 {
				held = append(held, stretch{a.StartedAt, b.Outcomes[i].FinishedAt})
			}
		}
	}
	for _, s := range held {
		if n := count(held, func(x stretch) bool { return x.from <= s.from && s.from < x.until }); n > bankSize {
			c.fault("bank", s.from, "%d attempts are at work", n)
		}
	}
}
