package planner

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// A ledger forgets a period once it is settled, and knows nothing of the time for which it was out of reach. So the
// planner tells of both as they end, and they are kept as notes. Nothing here decides about a run.

// shortestOutage leaves out the hitches that cost no run.
const shortestOutage = 2 * time.Second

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
	case s.pool.level == Minimal || s.syncer.ledgerless:
	case len(s.pool.instances) == 0 && (!s.pool.found || s.peers.isolated): // nobody has said that it has none
	case !s.pool.any(func(in *instance) bool { return !in.refuses }):
		return wire.SpanDown
	case !s.pool.reachable() || s.syncer.lastError != nil:
		return wire.SpanUnreachable
	}
	return ""
}

// watchOutage tells of an outage that has ended, or has become one of another kind.
func (s *service) watchOutage() {
	switch state := s.outageState(); {
	case state == s.outage.state:
	case s.tellOutage() || s.outage.state == "" || state == "":
		s.outage = outage{state, s.now}
	default: // it was too short to tell of, and so counts as the start of this one
		s.outage.state = state
	}
}

// tellOutage tells of the outage so far, if that has been long enough.
func (s *service) tellOutage() (told bool) {
	if told = s.outage.state != "" && s.now-s.outage.since >= shortestOutage; told {
		s.tellSpan(Span{s.name, OutageSubject(s.name), wire.Span{State: s.outage.state, From: s.instant(s.outage.since), Until: s.instant(s.now)}})
	}
	return told
}

// Stop tells of the outages that go on, as far as this dispatcher has seen them.
func (p *Planner) Stop() {
	for _, name := range p.serviceNames() {
		p.services[name].tellOutage()
	}
}

func (sh *shared) tellSpan(span Span) {
	if sh.cfg.Spanned != nil && span.From < span.Until {
		sh.cfg.Spanned(span)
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
