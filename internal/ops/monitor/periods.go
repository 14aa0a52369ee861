package monitor

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// maxSpanPages bounds the record of a task's periods that one backfill reads.
const maxSpanPages = 25

// periodsOf returns the periods that a ledger still has.
func periodsOf(state wire.TaskState) (spans []wire.Span) {
	if state.Revision != 0 && len(state.Periods) == 0 { // it has never been enabled
		return []wire.Span{{State: wire.SpanOff, From: state.Revision, Until: never}}
	}
	until := never
	for _, p := range slices.Backward(state.Periods) {
		spans, until = append(spans, planner.SpanOf(p, until)), p.Since
	}
	return spans
}

func isPeriod(s wire.Span) bool {
	return s.State == wire.SpanOn || s.State == wire.SpanOff || s.State == wire.SpanLapsed
}

// PeriodAt returns the zero span if none holds the instant.
func PeriodAt(spans []wire.Span, instant int64) wire.Span {
	if i := slices.IndexFunc(spans, func(s wire.Span) bool { return isPeriod(s) && s.From < instant && instant <= s.Until }); i >= 0 {
		return spans[i]
	}
	return wire.Span{}
}

// spansFrom returns the spans that end soonest after an instant, and whether there are no later ones.
func (e Record) spansFrom(ctx context.Context, subject string, instant int64) (spans []wire.Span, all bool, err error) {
	answer, err := e.History(ctx, wire.History{
		Notes: &wire.NotesQuery{TaskID: subject, Spans: true, From: max(1, instant-clockSlackMs), Limit: wire.MaxNotes}})
	for _, n := range answer.Notes {
		if span, ok := n.Span(); ok {
			spans = append(spans, span)
		}
	}
	return spans, len(answer.Notes) < wire.MaxNotes, err
}

// PeriodsBetween returns those that the ledger still has, and those that were noted for a stretch of time.
func (e Record) PeriodsBetween(ctx context.Context, state wire.TaskState, from, to int64) ([]wire.Span, error) {
	periods := periodsOf(state)
	for range maxSpanPages {
		spans, all, err := e.spansFrom(ctx, e.ID, from)
		if err != nil {
			return nil, Refuse(err)
		}
		for _, s := range spans {
			periods, from = append(periods, s), max(from, s.Until)
		}
		if all || from > to {
			return periods, nil
		}
	}
	return nil, api.Errorf(api.TooLarge, "the task's schedule has changed too often in this range: take a shorter one")
}
