package monitor

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// Why a past instant did not run is read from what was recorded about that time, and never from how the task is now.

const (
	// clockSlackMs is how far before its span's end a note may have been dated.
	clockSlackMs = 10_000
	// noteReachMs is how far the note of a pause may be from when the ledger has the pause begin.
	noteReachMs = 30_000
)

// unrecorded says why the ledger has nothing of a scheduled run.
func (m *Monitor) unrecorded(ctx context.Context, e Record, r *api.RunDetail) *api.Wait {
	var state wire.TaskState
	answer, err := e.State(ctx)
	if err == nil {
		state = answer.Tasks[0]
	}
	var wait *api.Wait
	switch {
	case r.DueAt > r.Now:
		wait = e.coming(state, r.TriggerTime)
	case e.Mode == task.ModeBroadcast:
		return &api.Wait{Cause: api.NoLedger, Detail: "a broadcast leaves no record"}
	case err == nil:
		wait, err = m.gone(ctx, e, state, r)
	}
	if wait == nil {
		r.Missing = gapsOf(e.ExecutorService, err)
		return &api.Wait{Cause: r.Missing[0].Cause, Detail: r.Missing[0].Error}
	}
	if wait.Cause == api.NotScheduled || r.Past != nil {
		r.Nearest = e.nearest(ctx, r.TriggerTime, r.Now)
	}
	return wait
}

// coming is about an instant in the future, which the task as it is now does decide.
func (e *Entry) coming(state wire.TaskState, instant int64) *api.Wait {
	switch {
	case !e.HasInstant(state, instant):
		return &api.Wait{Cause: api.NotScheduled}
	case !e.Enabled:
		return &api.Wait{Cause: api.Paused}
	case e.pastCalendar(instant):
		return &api.Wait{Cause: api.CalendarEnded}
	}
	return &api.Wait{Cause: api.NotDue, Until: e.dueAt(instant)}
}

// gone is about an instant whose time has come. It sets r.Past unless the run is still owed.
func (m *Monitor) gone(ctx context.Context, e Record, state wire.TaskState, r *api.RunDetail) (*api.Wait, error) {
	instant, cause := r.TriggerTime, api.Unrecorded
	switch expected := planner.Expects(state, e.Zone(), instant); {
	case expected && instant > state.Settled, state.Revision == 0 && e.Enabled && e.HasInstant(state, instant):
		return m.hindrance(ctx, e, *r), nil
	case expected:
		if answer, err := e.History(ctx, wire.History{Run: r.BatchID}); err != nil {
			return nil, err
		} else if answer.Run != nil { // it has come and gone between the two reads
			return &api.Wait{Cause: api.Undelivered}, nil
		}
		r.Past = &api.Past{Cause: cause}
		return &api.Wait{Cause: cause}, nil
	case e.Enabled && owes(state, instant) && e.pastCalendar(instant):
		return &api.Wait{Cause: api.CalendarEnded}, nil
	}
	spans, _, err := e.spansFrom(ctx, e.ID, instant)
	if err != nil {
		return nil, err
	}
	r.Past = &api.Past{Cause: cause}
	switch span := PeriodAt(append(periodsOf(state), spans...), instant); span.State {
	case wire.SpanOn: // each instant that its schedule had has a record
		r.Past = &api.Past{Cause: api.NotScheduled, Since: span.From, Until: span.Until}
	case wire.SpanOff:
		r.Past = &api.Past{Cause: api.Paused, Since: span.From, Until: span.Until}
		err = e.findPauser(ctx, state, r.Past)
	default:
	}
	if err != nil {
		r.Past = nil
		return nil, err
	}
	if r.Past.Until == never {
		r.Past.Until = 0
	}
	return &api.Wait{Cause: r.Past.Cause}, nil
}

// findPauser looks for the note of the edit that began a pause. That edit was made after the period before had begun,
// and at about its end, unless that period has lapsed.
func (e Record) findPauser(ctx context.Context, state wire.TaskState, pause *api.Past) error {
	spans, _, err := e.spansFrom(ctx, e.ID, pause.Since)
	if err != nil {
		return err
	}
	from, until := pause.Since-noteReachMs, min(pause.Since+noteReachMs, pause.Until)
	if before := PeriodAt(append(periodsOf(state), spans...), pause.Since); before.State == wire.SpanLapsed {
		from = before.From
	} else {
		from = max(from, before.From)
	}
	answer, err := e.History(ctx, wire.History{Notes: &wire.NotesQuery{TaskID: e.ID, From: max(1, from), Limit: wire.MaxNotes}})
	distance := int64(math.MaxInt64)
	began := pause.Since
	for _, n := range answer.Notes {
		switch d := max(n.At-began, began-n.At); {
		case n.At < from || n.At > until:
		case n.Action == "pause" && d < distance:
			distance, pause.User, pause.Since = d, n.User, min(began, n.At)
		case n.Action == "resume" && n.At < began && n.At > pause.Since: // that pause was another
			distance, pause.User, pause.Since = math.MaxInt64, "", began
		}
	}
	return err
}

// outages finds what kept runs from being delivered. It is asked about them in the order of their instants.
type outages struct {
	Record
	// spans are those of the task and of its service. all says that they include every later one.
	spans []wire.Span
	all   bool
}

// at returns what was recorded of the time in which a missed run at the instant could have been delivered.
func (o *outages) at(ctx context.Context, instant, skippedAt int64) (api.Past, error) {
	if service := o.ExecutorService; !o.all {
		own, allOwn, err := o.spansFrom(ctx, o.ID, instant)
		if err != nil {
			return api.Past{}, err
		}
		shared, allShared, err := o.spansFrom(ctx, planner.OutageSubject(service), instant)
		if err != nil {
			return api.Past{}, err
		}
		o.spans, o.all = slices.DeleteFunc(append(own, shared...), isPeriod), allOwn && allShared
	}
	end := max(instant+1, min(instant+o.services.clock.overdueAfter, skippedAt))
	overlap := func(s wire.Span) int64 { return min(s.Until, end) - max(s.From, instant) }
	// A hitch that took up little of that time explains nothing.
	causes := slices.DeleteFunc(slices.Clone(o.spans), func(s wire.Span) bool { return 3*overlap(s) < end-instant })
	if len(causes) == 0 {
		return api.Past{Cause: api.Unrecorded}, nil
	}
	s := slices.MaxFunc(causes, func(x, y wire.Span) int {
		return cmp.Or(cmp.Compare(overlap(x), overlap(y)), cmp.Compare(x.Until-x.From, y.Until-y.From))
	})
	return api.Past{Cause: api.Cause(s.State), Since: s.From, Until: s.Until}, nil
}

// whyMissed sets r.Past if the instant is in a stretch that was missed.
func (e Record) whyMissed(ctx context.Context, instant int64, r *api.RunDetail) {
	if !r.Missed() {
		return
	}
	past, err := (&outages{Record: e}).at(ctx, instant, r.FinishedAt)
	if r.Missing = gapsOf(e.ExecutorService, err); err == nil {
		r.Past = &past
	}
}

// whyEachMissed returns, by batch ID, the causes that were recorded for a page of runs, which has the newest first.
func (e Record) whyEachMissed(ctx context.Context, runs []wire.RunSummary) map[string]api.Past {
	causes, o := map[string]api.Past{}, outages{Record: e}
	for _, r := range slices.Backward(runs) {
		if !r.Missed() {
			continue
		}
		past, err := o.at(ctx, r.TriggerTime, r.FinishedAt)
		if err != nil { // the runs are worth showing without
			break
		}
		if past.Cause != api.Unrecorded {
			causes[r.BatchID] = past
		}
	}
	return causes
}
