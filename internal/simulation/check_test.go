package simulation

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/book"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/schedule"
	"github.com/nacron/nacron/pkg/task"
)

// editSlack is how far from an edit either schedule may be the one in force.
const editSlack = 3 * time.Second

// span is a stretch of time in which runs could not be delivered.
type span struct{ from, until time.Duration }

// check returns how the world has broken the promise for the instants up to through. The first list must be in
// force from the start, and the last from calmFrom.
func (w *world) check(calmFrom, through time.Duration, blackouts []span) []string {
	var faults []string
	for _, t := range w.editions[1].list.Tasks {
		c := checker{w, cmp.Or(w.ledger.Books[t.ID], &book.Book{TaskID: t.ID}), calmFrom, blackouts, func(instant int64, format string, args ...any) {
			faults = append(faults, fmt.Sprintf("%s at %s (%d): ", t.ID, stamp(instant), instant)+fmt.Sprintf(format, args...))
		}}
		for instant := dawn.Unix()*1000 + 1000; sinceDawn(instant) <= through; instant += 1000 {
			c.checkInstant(instant)
		}
		c.checkRows()
		c.checkOrder()
		c.checkFreshness()
	}
	return faults
}

type checker struct {
	w         *world
	book      *book.Book
	calmFrom  time.Duration
	blackouts []span
	fault     func(instant int64, format string, args ...any)
}

// definition returns the task as an edition has it, or nil.
func (c checker) definition(edition int) *task.Task {
	tasks := c.w.editions[edition].list.Tasks
	if i := slices.IndexFunc(tasks, func(t task.Task) bool { return t.ID == c.book.TaskID }); i >= 0 {
		return &tasks[i]
	}
	return nil
}

// editions returns the first and last edition that may count at a time: the ledger's, and Nacos's.
func (c checker) editions(at time.Duration) (first, last int) {
	first = 1
	for _, r := range c.w.recorded[c.book.TaskID] {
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
	return t != nil && t.Enabled && next(t, instant-1) == instant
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
	outcomes := slices.DeleteFunc(slices.Clone(c.book.Outcomes), func(o *book.Outcome) bool { return instant < o.Time || instant > o.Through })
	attempts := slices.DeleteFunc(slices.Clone(c.book.Attempts), func(a *book.Attempt) bool { return a.Time != instant })
	switch {
	case len(outcomes) > 1:
		c.fault(instant, "it has %d outcomes", len(outcomes))
	case len(attempts) > 0 && !may:
		c.fault(instant, "it ran, and no schedule in force has it")
	case len(outcomes) == 0 && len(attempts) > 0:
		c.fault(instant, "it is stuck after %d attempts", len(attempts))
	case len(outcomes) == 0 && must:
		c.fault(instant, "it is lost without a record")
	case len(outcomes) == 1 && may && !c.justified(def, instant, outcomes[0], attempts):
		c.fault(instant, "it is lost: %s (%s) at %s after %d attempts", outcomes[0].Outcome, outcomes[0].Reason, stamp(outcomes[0].FinishedAt), len(attempts))
	}
}

// justified reports whether the task's own policy or handler, or an edit, called for the outcome.
func (c checker) justified(t *task.Task, instant int64, o *book.Outcome, attempts []*book.Attempt) bool {
	at := sinceDawn(instant)
	if o.Outcome == protocol.Skipped && len(attempts) > 0 {
		return false
	}
	failures := slices.DeleteFunc(slices.Clone(attempts), func(a *book.Attempt) bool { return a.Failure != protocol.ReasonError })
	had := func(policy task.Overlap) bool {
		return c.meanwhile(at, o, func(other *task.Task) bool { return other != nil && other.Overlap == policy })
	}
	rescheduled := c.meanwhile(at, o, func(other *task.Task) bool {
		return other == nil || !other.Enabled || other.Cron != t.Cron || other.ExecutorService != t.ExecutorService
	})
	switch o.Reason {
	case "":
		return o.Outcome == protocol.Succeeded && len(failures) <= t.RetryCount
	case protocol.ReasonError:
		return behaviourOf(t.Params).Fail > t.RetryCount && (len(failures) == t.RetryCount+1 || len(attempts)-len(failures) > 3)
	case protocol.ReasonLost:
		return len(attempts) > 3
	case protocol.ReasonOverlap:
		return had(task.OverlapSkip) && slices.ContainsFunc(c.book.Attempts, func(a *book.Attempt) bool {
			return a.Time < instant && a.StartedAt <= o.FinishedAt && c.finishedAt(a.Key) >= o.FinishedAt
		})
	case protocol.ReasonReplaced:
		return had(task.OverlapReplace) &&
			slices.ContainsFunc(c.book.Attempts, func(a *book.Attempt) bool { return a.Time > instant && a.StartedAt == o.FinishedAt })
	case protocol.ReasonMisfire:
		undeliverable := slices.ContainsFunc(c.blackouts, func(s span) bool { return s.from-c.w.misfireAfter/2 <= at && at <= s.until })
		latest := instant
		if t.Misfire == task.MisfireOnce && !rescheduled {
			latest = next(t, instant) // it is skipped only for a later misfire
		}
		return t.Misfire != task.MisfireAll && undeliverable && o.FinishedAt-latest >= c.w.misfireAfter.Milliseconds()-500
	case protocol.ReasonDisabled, protocol.ReasonRescheduled:
		return rescheduled
	}
	return false
}

// meanwhile reports whether the task had a definition that matches, or none, between a run's time and its outcome.
func (c checker) meanwhile(at time.Duration, o *book.Outcome, matches func(*task.Task) bool) bool {
	first, _ := c.editions(at)
	_, last := c.editions(sinceDawn(o.FinishedAt))
	for edition := first; edition <= last; edition++ {
		if matches(c.definition(edition)) {
			return true
		}
	}
	return false
}

func (c checker) finishedAt(run book.Key) int64 {
	if i := slices.IndexFunc(c.book.Outcomes, func(o *book.Outcome) bool { return o.Key == run }); i >= 0 {
		return c.book.Outcomes[i].FinishedAt
	}
	return math.MaxInt64
}

// checkRows demands one business row for each success, and none for anything else.
func (c checker) checkRows() {
	rows := map[int64]int{}
	for _, row := range c.w.commits {
		if row.taskID == c.book.TaskID {
			rows[row.Time]++
		}
	}
	for _, o := range c.book.Outcomes {
		if o.Outcome == protocol.Succeeded {
			rows[o.Time]--
		}
	}
	for instant, extra := range rows {
		if extra != 0 {
			c.fault(instant, "it has %d rows more than successes", extra)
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
	var previous *book.Attempt
	for _, a := range c.book.Attempts {
		if previous != nil && a.Time != previous.Time {
			if a.Time < previous.Time || c.finishedAt(previous.Key) > a.StartedAt {
				c.fault(a.Time, "it started out of turn, after that of %s", stamp(previous.Time))
			}
		}
		previous = a
	}
}

// checkFreshness demands that the ledger never goes back to a definition from well before its own.
func (c checker) checkFreshness() {
	records := c.w.recorded[c.book.TaskID]
	for i := 1; i < len(records); i++ {
		if newer, older := records[i-1], records[i]; older.edition < newer.edition && older.at > c.w.editions[newer.edition].at+editSlack {
			if a, b := c.definition(newer.edition), c.definition(older.edition); !reflect.DeepEqual(a, b) {
				c.fault(dawn.Add(older.at).UnixMilli(), "the ledger went back from edition %d to %d", newer.edition, older.edition)
			}
		}
	}
}
