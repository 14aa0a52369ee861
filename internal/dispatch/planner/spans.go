package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// A ledger forgets a period once it is settled, and knows nothing of the time for which it was out of reach. So the
// planner tells of both as they end, and they are kept as notes. Nothing here decides about a run.

const (
	// shortestOutage leaves out the hitches that cost no run.
	shortestOutage = 2 * time.Second
	// A hindrance that is met again within hindranceLasts has lasted. A blocked track looks once a minute.
	hindranceLasts = 2 * time.Minute
)

// Span is a stretch of time to be noted in a service's ledger. Subject is a task's ID, or the service's [OutageSubject].
type Span struct {
	Service, Subject string
	wire.Span
}

// OutageSubject stands in for a task's ID in the notes about a whole service.
func OutageSubject(service string) string { return "nacron:service:" + ListKey(service) }

// outage is why a service can take no run, and since when. Its state is empty while it can.
type outage struct {
	state wire.SpanState
	since time.Duration
}

func (s *service) outageState() wire.SpanState {
	switch {
	case s.level == Minimal || s.ledgerless:
	case len(s.instances) == 0 && (!s.found || s.p.isolated): // nobody has said that it has none
	case !slices.ContainsFunc(s.instances, func(in *instance) bool { return !in.refuses }):
		return wire.SpanDown
	case !s.reachable() || s.trouble != nil:
		return wire.SpanUnreachable
	}
	return ""
}

// watchOutage tells of an outage that has ended, or has become one of another kind.
func (s *service) watchOutage() {
	state := s.outageState()
	if state == s.outage.state {
		return
	}
	if span, worthwhile := s.outageSoFar(); worthwhile {
		s.p.tellSpan(span)
	} else if s.outage.state != "" && state != "" {
		s.outage.state = state
		return
	}
	s.outage = outage{state, s.p.now}
}

func (s *service) outageSoFar() (span Span, worthwhile bool) {
	return Span{s.name, OutageSubject(s.name), wire.Span{State: s.outage.state, From: s.instant(s.outage.since), Until: s.instant(s.p.now)}},
		s.outage.state != "" && s.p.now-s.outage.since >= shortestOutage
}

// Stop tells of the outages that go on, as far as this dispatcher has seen them.
func (p *Planner) Stop() {
	for _, name := range p.serviceNames() {
		if span, worthwhile := p.services[name].outageSoFar(); worthwhile {
			p.tellSpan(span)
		}
	}
}

func (p *Planner) tellSpan(span Span) {
	if p.cfg.Spanned != nil && span.From < span.Until {
		p.cfg.Spanned(span)
	}
}

func (t *track) tellSpan(span wire.Span) { t.p.tellSpan(Span{t.svc.name, t.job.id, span}) }

// hinder remembers what keeps the task's runs from a service that is up. It is told only if runs are skipped for it.
func (t *track) hinder(state wire.SpanState) {
	now := t.svc.instant(t.p.now)
	if h := t.hindrance; h == nil || h.State != state || now-h.Until > hindranceLasts.Milliseconds() {
		t.hindrance = &wire.Span{State: state, From: now}
	}
	t.hindrance.Until = now
}

// tellHindrance is given a stretch that was skipped, and its period.
func (t *track) tellHindrance(s *wire.Skip, of *period) {
	switch {
	case t.svc.level != Full:
	case of != nil && of.abandoned:
		t.tellSpan(wire.Span{State: wire.SpanCalendar, From: of.since, Until: t.svc.instant(t.p.now)})
	case t.hindrance != nil && t.hindrance.Until >= s.From:
		t.tellSpan(*t.hindrance)
	}
}

// tellPeriods tells of the ledger's periods that have ended. reported says that this very sync may have ended one, and
// so that nothing has come between the track's view and them.
func (t *track) tellPeriods(periods []wire.Period, reported bool) {
	if len(periods) == 0 || (!reported && t.rank != 0) {
		return
	}
	if reported && t.state != nil && t.state.Revision != 0 && len(t.line) == 0 { // a ledger keeps no period until it is first enabled
		t.tellSpan(wire.Span{State: wire.SpanOff, From: t.state.Revision, Until: periods[0].Since})
	}
	for i, p := range periods[:len(periods)-1] {
		t.tellSpan(SpanOf(p, periods[i+1].Since))
	}
}

// SpanOf returns a ledger's period as a span.
func SpanOf(p wire.Period, until int64) wire.Span {
	span := wire.Span{State: wire.SpanOn, From: p.Since, Until: until}
	if p.Schedule == "" {
		span.State = wire.SpanOff
	} else if p.Lapsed {
		span.State = wire.SpanLapsed
	}
	return span
}

// Expects reports whether the schedules in a ledger have a run at an instant. zone is for one that names none.
func Expects(state wire.TaskState, zone *time.Location, instant int64) bool {
	line := New(Config{Zone: zone}).timelineOf(state.Periods, neverFires)
	for i := range line {
		line[i].pace = state.Next
	}
	next, _ := line.next(instant - 1)
	return next == instant
}
