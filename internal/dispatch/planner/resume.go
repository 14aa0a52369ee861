package planner

import (
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// resumption goes through the runs of one step that wait for an upstream instant, which has just been made up for, and
// gives each that was held up a successor if its "when" is now true. The successor's own [followUp] goes on from there.
//
// It stays with a run that has neither started nor an outcome. Some dispatcher may have judged that one by the old outcome,
// and its skip may land at any time; nobody would then resume it.
type resumption struct {
	// reading is of the present page of instants, of which held are left. A step with a schedule may have many.
	reading
	held []*heldRun
	// The page is after one instant and up to through. limit is where the last will end.
	after, through, limit int64
	begun, listed         bool
}

// heldRun is one instant of a resumption.
type heldRun struct {
	follower
	instant int64
	gate    *gate
}

// advance reports whether it is done.
func (s *resumption) advance(a *assignment, f *followUp) (done bool) {
	if f.graph.Fault(s.job.id) != nil {
		return false
	}
	if !s.begun {
		s.begin(a, f)
	}
	for !s.underWay {
		if s.answered() {
			s.list()
			s.held = slices.DeleteFunc(s.held, func(h *heldRun) bool { return h.advance(a, f, &s.reading) })
		}
		question, at := wire.TaskSync{}, a.now
		switch {
		case !s.listed:
			question.After, question.Through = s.after, s.through
		case len(s.held) > 0:
			at = s.askedAt + latestRead
		case s.through >= s.limit:
			return true
		default:
			s.turnPage()
			continue
		}
		for _, h := range s.held {
			question.Instants = append(question.Instants, h.instant)
		}
		s.ask(at, &a.ticket, question)
		break
	}
	return false
}

// begin finds the stretch of time in which the step's runs wait for the upstream instant. Those that come due from now on
// will find the new outcome by themselves; the second more is for the clocks.
func (s *resumption) begin(a *assignment, f *followUp) {
	instant := f.id.TriggerTime
	if s.begun = true; flow.SameInstant(s.job.def, f.line) {
		s.held, s.listed = []*heldRun{s.run(instant)}, true
		return
	}
	source := a.flows.source(a.job.id)
	s.through, s.limit = instant-1, max(instant, a.ago(-latestRead), s.job.latest().alone().dueThrough(a.ago(-latestRead)))
	if source != nil {
		def := *source.def.Task()
		def.Enabled = true
		s.limit = min(s.limit, a.tables.of(&def, source.zone, false).next(instant, 0)-1)
	}
	s.turnPage()
}

func (s *resumption) run(instant int64) *heldRun {
	return &heldRun{follower: follower{reading: reading{job: s.job}}, instant: instant}
}

func (s *resumption) turnPage() {
	table := s.job.latest().timetable
	s.after, s.listed, s.state = max(s.through, s.prunedBefore-1), false, nil
	for s.through = s.after; s.through < s.limit && len(s.held) < lookAhead; {
		next := table.next(s.through, 0)
		if table.delay > 0 {
			s.through = min(s.limit, s.after+lookAhead*table.delay)
			break
		}
		if s.through = min(next, s.limit); next <= s.limit {
			s.held = append(s.held, s.run(next))
		}
	}
}

// list adds to the page the skipped runs that the step's present schedule does not tell of.
func (s *resumption) list() {
	if s.listed {
		return
	}
	s.listed = true
	for _, r := range s.state.Runs {
		known := slices.ContainsFunc(s.held, func(h *heldRun) bool { return h.instant == r.TriggerTime })
		if r.Outcome == protocol.Skipped && r.TriggerTime > s.after && r.TriggerTime <= s.through && !known && len(s.held) < 4*lookAhead {
			s.held = append(s.held, s.run(r.TriggerTime))
		}
	}
}

// advance reports whether nothing is left to do for the instant.
func (h *heldRun) advance(a *assignment, f *followUp, page *reading) (done bool) {
	if h.stored(h.request) {
		return true
	}
	if !slices.Contains(page.asked.Instants, h.instant) {
		return false
	}
	runs := flow.At(h.job.id, h.instant, page.state.AtInstants)
	lineage := runs.In(f.line)
	switch run, found := lineage.Decisive(); {
	case h.instant < page.prunedBefore:
		return true
	case !found:
		return f.line.Part != "" || (page.agreed() && !page.owes(h.instant))
	case run.Outcome == "":
		return run.StartedAt != 0
	case !lineage.Held():
		return true
	case h.gate == nil:
		line, _ := runs.LineOf(run.Part)
		h.gate = newGate(a.shared, h.job.def, h.instant, line)
	}
	if h.gate.verdict.Decision != flow.Run && h.gate.judge(a, false) != flow.Run {
		return h.gate.verdict.Decision == flow.Skip
	}
	request := lineage.Next()
	request.Since = max(h.gate.verdict.ReadyAt, f.finishedAt)
	if !h.answered() || h.askedAt < page.askedAt {
		h.state, h.svc, h.generation = page.state, page.svc, page.generation
	}
	h.store(&a.ticket, wire.TaskSync{}, request)
	return false
}
