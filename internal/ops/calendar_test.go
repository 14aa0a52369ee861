package ops_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

// withCalendar is the task "a", which works today, and whose calendar is valid for some days more.
func withCalendar(days int) string {
	day := func(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }
	return fmt.Sprintf("taskId: a, every: 1s, misfire: skip, calendar: {workdays: [%s..%s], validUntil: %s}", day(-1), day(1), day(days))
}

func TestARunWaitsForItsCalendar(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, withCalendar(-1))
		o, ctx := s.start(), t.Context()
		o.awaitRun(idOf("a", time.Now().UnixMilli()/1000*1000-hour), "is from before the task", func(r api.RunDetail) bool { return r.Past != nil })
		instant := nextSecond()
		o.awaitRun(idOf("a", instant), "waits for the calendar", func(r api.RunDetail) bool { return r.Wait != nil && r.Wait.Cause == api.CalendarEnded })
		if c := o.awaitConcern(api.Calendar, "a", true); c.Cause != api.CalendarEnded || !strings.Contains(c.Detail, "ran out") {
			t.Errorf("the concern is %+v", c)
		}
		if next := must(o.Task(ctx, "a"))(t).Next; len(next) > 0 {
			t.Errorf("it is expected to run at %d", next)
		}
		if got := must(o.Backfill(ctx, api.Backfill{TaskID: "a", From: instant, To: instant}))(t).Instants; len(got) != 1 || got[0].PassedOver != "open" {
			t.Errorf("a backfill, which would double the run, gave %+v", got)
		}
		s.publish(list(withCalendar(300)))
		o.awaitOutcome(idOf("a", instant), protocol.Succeeded)
		o.awaitConcern(api.Calendar, "a", false)
	})
}

// The list alone tells of a calendar, so both alerts come while its service is down.
func TestACalendarThatRunsOutIsAlerted(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		s.publish(h.alerts + list(withCalendar(20)))
		o := s.dispatcher()
		h.await("calendar firing a")
		if page := must(o.Tasks(t.Context(), api.TaskQuery{State: api.State(api.Calendar)}))(t); page.Total != 1 {
			t.Errorf("the tasks in that state are %+v", page)
		}
		s.publish(h.alerts + list(withCalendar(300)))
		h.await("calendar ended a")
	})
}

func TestAShiftedRunIsJudgedByWhenItIsDue(t *testing.T) {
	simtime.Test(t, func(t *testing.T) { // it is Tuesday, 5 January
		const day = 24 * hour
		_, due := soon(8)
		at := time.UnixMilli(due).UTC()
		on := func(date int) string {
			return fmt.Sprintf("cron: '%d %d %d %d * ?'", at.Second(), at.Minute(), at.Hour(), date)
		}
		s := newSite(t, "taskId: early, calendar: {holidays: [2027-01-06]}, calendarShift: earlier, "+on(6), "taskId: step, after: [early]",
			"taskId: lost, executorMethod: absent, expectWithin: 2s, calendar: {holidays: [2027-01-06]}, calendarShift: earlier, "+on(6),
			"taskId: later, expectWithin: 2s, calendar: {holidays: [2027-01-05]}, calendarShift: later, "+on(5))
		o := s.start()
		if next := must(o.Task(t.Context(), "step"))(t).Next; next[0] != due {
			t.Errorf("the next run is at %d, want %d", next[0], due)
		}
		if run := o.awaitOutcome(idOf("step", due+day), protocol.Succeeded); run.DueAt != due || run.Shards[0].Attempts[0].DueAt != due {
			t.Errorf("got %+v", run)
		}
		o.awaitSteps("step", "", "early=succeeded step=succeeded")
		if c := o.awaitConcern(api.Overdue, "lost", true); c.At != due || c.BatchID != idOf("lost", due+day) {
			t.Errorf("got %+v", c)
		}
		o.wantConcerns("late:lost overdue:lost")
		if wait := must(o.Run(t.Context(), idOf("later", due)))(t).Wait; wait.Cause != api.NotDue || wait.Until != due+day {
			t.Errorf("got %+v", wait)
		}
	})
}
