package simulation

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/schedule"
)

// editSlack is how far from an edit either schedule may be the one in force.
const editSlack = 3 * time.Second

// span is a stretch of time in which runs could not be delivered.
type span struct{ from, until time.Duration }

// check returns how the world has broken the promise for the instants up to through. The first list must be in
// force from the start, and the last from calmFrom.
func (w *world) check(calmFrom, through time.Duration, blackouts []span) []string {
	var faults []string
	for _, t := range task.Tasks(w.editions[1].list.Tasks) {
		c := checker{w, cmp.Or(w.ledger.Tasks[t.ID], &rules.Records{TaskID: t.ID}), calmFrom, blackouts, func(instant int64, format string, args ...any) {
			faults = append(faults, fmt.Sprintf("%s at %s (%d): ", t.ID, stamp(instant), instant)+fmt.Sprintf(format, args...))
		}}
		switch {
		case t.Mode == task.ModeBroadcast:
			c.checkCopies(t, through)
		case t.FixedDelay > 0:
			c.checkPace(through)
		default:
			for instant := dawn.Unix()*1000 + 1000; sinceDawn(instant) <= through; instant += 1000 {
				c.checkInstant(instant)
			}
		}
		c.checkRequests(through)
		c.checkChildren(t, through)
		c.checkShards(t)
		c.checkRetries(t)
		c.checkTrouble()
		c.checkRows()
		c.checkOrder()
		c.checkFreshness()
	}
	return faults
}

type checker struct {
	w         *world
	records   *rules.Records
	calmFrom  time.Duration
	blackouts []span
	fault     func(instant int64, format string, args ...any)
}

// definition returns the task as an edition has it, or nil.
func (c checker) definition(edition int) *task.Task {
	tasks := c.w.editions[edition].list.Tasks
	if i := slices.IndexFunc(tasks, func(t task.Def) bool { return t.ID == c.records.TaskID }); i >= 0 {
		return tasks[i].Task()
	}
	return nil
}

// editions returns the first and last edition that may count at a time: the ledger's, and Nacos's.
func (c checker) editions(at time.Duration) (first, last int) {
	first = 1
	for _, r := range c.w.recorded[c.records.TaskID] {
		if r.at <= at-editSlack || (r.at <= at+editSlack && r.edition < first) {
			first = r.edition
		}
	}
	for i, e := range c.w.editions {
		if e.at <= at+time.Second {
			last = i
		}
	}
	if at >= c.calmFrom {
		return last, last
	}
	return first, last
}

func fires(t *task.Task, instant int64) bool {
	return t != nil && t.Enabled && t.Cron != "" && next(t, instant-1) == instant
}

func next(t *task.Task, after int64) int64 {
	s, _ := schedule.Cron(t.Cron, time.UTC)
	return s.Next(time.UnixMilli(after)).UnixMilli()
}

func (c checker) checkInstant(instant int64) {
	must, may := true, false
	var def *task.Task
	first, last := c.editions(sinceDawn(instant))
	for edition := first; edition <= last; edition++ {
		if t := c.definition(edition); fires(t, instant) {
			may, def = true, t
		} else {
			must = false
		}
	}
	if !may {
		def = nil
	}
	c.checkRun(rules.Key{Time: instant}, def, must)
}

// checkRun demands that every shard has one outcome, and the right one. def is nil if the run was not called for.
func (c checker) checkRun(run rules.Key, def *task.Task, must bool) {
	for run.Shard = range c.total(run) {
		outcomes := slices.DeleteFunc(slices.Clone(c.records.Outcomes), func(o *rules.Outcome) bool { return !covers(o, run) })
		attempts := slices.DeleteFunc(slices.Clone(c.records.Attempts), func(a *rules.Attempt) bool { return a.Key != run })
		switch {
		case len(outcomes) > 1:
			c.fault(run.Time, "%v has %d outcomes", run, len(outcomes))
		case len(attempts) > 0 && def == nil:
			c.fault(run.Time, "%v ran, and no schedule in force has it", run)
		case len(outcomes) == 0 && (len(attempts) > 0 || c.total(run) > 1):
			c.fault(run.Time, "%v is stuck after %d attempts", run, len(attempts))
		case len(outcomes) == 0 && must:
			c.fault(run.Time, "%v is lost without a record", run)
		case len(outcomes) == 1 && def != nil && !c.justified(def, run, outcomes[0], attempts):
			o := outcomes[0]
			c.fault(run.Time, "%v is lost: %s (%s) at %s after %d attempts", run, o.Outcome, o.Reason, stamp(o.FinishedAt), len(attempts))
		}
	}
}

func covers(o *rules.Outcome, k rules.Key) bool {
	return o.Key == k || (o.Outcome == protocol.Skipped && o.Part == k.Part && o.Time <= k.Time && k.Time <= o.Through)
}

func sameRun(x, y rules.Key) bool { return x.Time == y.Time && x.Part == y.Part }

func (c checker) total(run rules.Key) int {
	if i := slices.IndexFunc(c.records.Attempts, func(a *rules.Attempt) bool { return sameRun(a.Key, run) }); i >= 0 {
		return c.records.Attempts[i].ShardTotal
	}
	return max(1, requestOf(c.records, run).ShardTotal)
}

// justified reports whether the task's own policy or handler, or an edit, called for the outcome.
func (c checker) justified(t *task.Task, run rules.Key, o *rules.Outcome, attempts []*rules.Attempt) bool {
	instant, at, retries := run.Time, sinceDawn(run.Time), t.RetryCount
	if t.Mode == task.ModeSharding {
		retries++
	}
	if o.Outcome == protocol.Skipped && len(attempts) > 0 {
		return false
	}
	failures := slices.DeleteFunc(slices.Clone(attempts), func(a *rules.Attempt) bool { return a.Failure != protocol.ReasonError })
	had := func(policy task.Overlap) bool {
		return c.meanwhile(at, o, func(other *task.Task) bool { return other != nil && other.Overlap == policy })
	}
	rescheduled := c.meanwhile(at, o, func(other *task.Task) bool {
		return other == nil || !other.Enabled || other.Cron != t.Cron || other.FixedDelay != t.FixedDelay || other.ExecutorService != t.ExecutorService
	})
	switch o.Reason {
	case "":
		return o.Outcome == protocol.Succeeded && len(failures) <= retries
	case protocol.ReasonError:
		return (behaviourOf(t.Params).Fail > retries || behaviourOf(t.Params).Broken) && (len(failures) == retries+1 || len(attempts)-len(failures) > 3)
	case protocol.ReasonCarried: // checkRetries looks for its work
		return o.Outcome == protocol.Succeeded && len(attempts) == 0
	case protocol.ReasonLost:
		return len(attempts) > 3
	case protocol.ReasonOverlap:
		return had(task.OverlapSkip) && slices.ContainsFunc(c.records.Attempts, func(a *rules.Attempt) bool {
			return (a.Time <= instant || run.Part != "") && a.StartedAt <= o.FinishedAt && c.finishedAt(a.Key) >= o.FinishedAt
		})
	case protocol.ReasonReplaced:
		return had(task.OverlapReplace) &&
			slices.ContainsFunc(c.records.Attempts, func(a *rules.Attempt) bool { return (a.Time >= instant || a.Part != "") && a.StartedAt == o.FinishedAt })
	case protocol.ReasonMisfire:
		undeliverable := slices.ContainsFunc(c.blackouts, func(s span) bool { return s.from-c.w.misfireAfter/2 <= at && at <= s.until })
		latest := instant
		if t.Misfire == task.MisfireOnce && !rescheduled {
			if t.Cron == "" {
				return false
			}
			latest = next(t, instant) // it is skipped only for a later misfire
		}
		return run.Part == "" && t.Misfire != task.MisfireAll && undeliverable && o.FinishedAt-latest >= c.w.misfireAfter.Milliseconds()-500
	case protocol.ReasonDisabled, protocol.ReasonRescheduled:
		return rescheduled
	}
	return false
}

// meanwhile reports whether the task had a definition that matches, or none, between a run's time and its outcome.
func (c checker) meanwhile(at time.Duration, o *rules.Outcome, matches func(*task.Task) bool) bool {
	first, _ := c.editions(at)
	_, last := c.editions(sinceDawn(o.FinishedAt))
	for edition := first; edition <= last; edition++ {
		if matches(c.definition(edition)) {
			return true
		}
	}
	return false
}

// finishedAt is when the run's last shard had its outcome.
func (c checker) finishedAt(run rules.Key) (last int64) {
	left := c.total(run)
	for _, o := range c.records.Outcomes {
		if sameRun(o.Key, run) {
			last, left = max(last, o.FinishedAt), left-1
		}
	}
	if left > 0 {
		return math.MaxInt64
	}
	return last
}

// checkRows demands one business row for each success, and none for anything else.
func (c checker) checkRows() {
	rows := map[rules.Key]int{}
	for _, row := range c.w.commits {
		if row.taskID == c.records.TaskID {
			rows[row.Key]++
		}
	}
	for _, o := range c.records.Outcomes {
		if o.Outcome == protocol.Succeeded && o.Reason != protocol.ReasonCarried {
			rows[o.Key]--
		}
	}
	for run, extra := range rows {
		if extra != 0 {
			c.fault(run.Time, "%v has %d rows more than successes", run, extra)
		}
	}
}

// checkOrder demands that a task which forbids overlap starts each run after the one before has its outcome.
func (c checker) checkOrder() {
	for edition := range c.w.editions {
		if t := c.definition(edition); t != nil && t.Overlap == task.OverlapAllow {
			return
		}
	}
	var previous *rules.Attempt
	scheduled := int64(0)
	for _, a := range c.records.Attempts {
		if previous != nil && !sameRun(a.Key, previous.Key) {
			if (a.Part == "" && a.Time < scheduled) || c.finishedAt(previous.Key) > a.StartedAt {
				c.fault(a.Time, "it started out of turn, after that of %s", stamp(previous.Time))
			}
		}
		if previous = a; a.Part == "" {
			scheduled = a.Time
		}
	}
}

// checkFreshness demands that the ledger never goes back to a definition from before its own.
func (c checker) checkFreshness() {
	records := c.w.recorded[c.records.TaskID]
	for i := 1; i < len(records); i++ {
		if newer, older := records[i-1], records[i]; older.edition < newer.edition {
			if a, b := c.definition(newer.edition), c.definition(older.edition); !reflect.DeepEqual(a, b) {
				c.fault(dawn.Add(older.at).UnixMilli(), "the ledger went back from edition %d to %d", newer.edition, older.edition)
			}
		}
	}
}
