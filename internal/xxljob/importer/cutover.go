package importer

import (
	"fmt"
	"strconv"
	"time"

	"github.com/nacron/nacron/internal/task"
)

// instantOf reads one of the admin's fire times. It fires on the second, whatever milliseconds it has stored.
func instantOf(epochMs string) (time.Time, bool) {
	ms, err := strconv.ParseInt(epochMs, 10, 64)
	at := time.Unix(ms/1000, 0).UTC()
	return at, err == nil && ms > 0 && at.Year() < 2100
}

func (c *conversion) format(at time.Time) string { return at.In(c.Zone).Format(time.RFC3339) }

// start is StartAt, rounded up to a second as every fire time of XXL-JOB is.
func (c *conversion) start() time.Time {
	return c.StartAt.Add(time.Second - 1).Truncate(time.Second).UTC()
}

// cutOver decides whether the task is enabled, and from when. Only a task that takes over from the admin gets a
// startAt: on any other, enabling it one day would make it catch up.
func (c *conversion) cutOver(e *entry) {
	t := &e.task
	t.Enabled = !c.StartAt.IsZero() && !e.held && (e.running() || !t.Scheduled())
	if c.starts != nil && t.Scheduled() {
		t.StartAt = c.starts[e.id].UTC()
		t.Enabled = t.Enabled && !t.StartAt.IsZero()
		return
	}
	next, hasNext := instantOf(e.nextTime)
	if t.Every != 0 && (!t.Enabled || !hasNext) {
		e.note(ratePhase, "")
	}
	if !t.Enabled || !t.Scheduled() {
		return
	}

	t.StartAt = c.start()
	if last, ok := instantOf(e.lastTime); ok && !last.Before(t.StartAt) {
		t.StartAt = last.Add(time.Second)
		e.note(cutoverTaken, "the admin has reached "+c.format(last))
	}
	// Starting a job in the admin wipes its last fire time, so only the next one shows what it does not owe. One that
	// is not on the schedule shows a wrong zone instead.
	if t.Cron != "" && hasNext && e.firstFrom(t.StartAt).Before(next) && e.firstFrom(next).Equal(next) {
		t.StartAt = next
		e.note(cutoverRestarted, "due at "+c.format(next))
	}
	if hasNext && next.Before(c.start()) && !c.StartAt.After(c.Now) {
		e.note(cutoverGap, "due at "+c.format(next))
	}
	if t.Every != 0 && hasNext {
		// every counts from startAt, so that has to be one of the admin's own instants.
		ticks := (max(t.StartAt.Sub(next), 0) + t.Every - 1) / t.Every
		t.StartAt = next.Add(ticks * t.Every)
	}
	c.checkBacklog(e)
}

// firstFrom is the cron schedule's first instant that is not before at.
func (e *entry) firstFrom(at time.Time) time.Time { return e.instants.Next(at.Add(-time.Second)) }

// checkBacklog finds runs that are due already, and that the task's misfire policy would not make up.
func (c *conversion) checkBacklog(e *entry) {
	t := &e.task
	s, _ := t.Schedule(c.Zone) // judge has passed it
	due := func(at time.Time) bool { return !at.IsZero() && at.Before(c.Now) }
	first := s.Next(t.StartAt.Add(-time.Second))
	if due(first) && (t.Misfire == task.MisfireSkip || due(s.Next(first)) || c.Now.Sub(first) > t.CatchUp) {
		e.note(cutoverLate, fmt.Sprintf("misfire: %s, due since %s", t.Misfire, c.format(first)))
	}
}
