package console

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
)

// lookBack is how long before the critical path an upstream run may have ended and still get a bar. Last month's would
// squeeze all the others into a dot.
const lookBack = 12 * hour

// timeline has a lane for each step, on one axis of time.
type timeline struct {
	// From is 0 if no step has come due.
	From  int64
	Ticks []tick
	Lanes []*lane
	// Took is the length of the critical path, and Longest the step with the largest share of it. Open says that it grows.
	Took    int64
	Longest *lane
	Open    bool
}

type lane struct {
	*step
	// It could have started at ready, did at started, and ended at end, which is now while it is open.
	ready, started, end int64
	// Wait and Work are nil where there is nothing to draw.
	Wait, Work *bar
	// Earlier says that it ended before the axis begins.
	Earlier bool
}

type bar struct{ From, To percent }

// Waited is how long it did not start although it could have, Ran how long it has been at work, and Share both.
func (l *lane) Waited() int64 { return l.started - l.ready }
func (l *lane) Ran() int64    { return l.end - l.started }
func (l *lane) Share() int64  { return l.end - l.ready }

func (l *lane) open() bool { return l.Status == running || l.Status == pending || l.Status == retrying }

func newLane(s *step, now int64) *lane {
	l := &lane{step: s}
	if s.Run != nil && s.Run.StartedAt != 0 {
		l.started, l.end = s.Run.StartedAt, max(s.Run.StartedAt, cmp.Or(s.Run.FinishedAt, now))
	} else if l.open() && s.ReadyAt != 0 {
		l.started, l.end = now, now
	}
	l.ready = cmp.Or(s.ReadyAt, l.started)
	if s.Run != nil && s.Run.Kind() == wire.KindRerun { // the days until a backfill would leave no room for its steps
		l.ready = max(l.ready, s.Run.DueAt)
	}
	l.ready = min(l.ready, l.started) // two ledgers' clocks may differ
	return l
}

func newTimeline(steps []*step, criticalPath []string, v *viewer) (t timeline) {
	for _, s := range steps {
		t.Lanes = append(t.Lanes, newLane(s, v.now))
	}
	var begin, reached, to int64
	for _, id := range criticalPath {
		i := slices.IndexFunc(steps, func(s *step) bool { return s.TaskID == id })
		if i < 0 || t.Lanes[i].end == 0 {
			continue
		}
		// The shares must add up to the whole. So the hours until somebody retried a step count as its wait.
		l := t.Lanes[i]
		l.ready = min(l.ready, cmp.Or(reached, l.ready))
		begin, reached = cmp.Or(begin, l.ready), max(reached, l.end)
		if t.Took, t.Open = reached-begin, l.open(); t.Longest == nil || l.Share() > t.Longest.Share() {
			t.Longest = l
		}
	}
	for _, l := range t.Lanes {
		if l.Earlier = l.end != 0 && l.end < begin-lookBack; l.end != 0 && !l.Earlier {
			t.From, to = min(cmp.Or(t.From, l.ready), l.ready), max(to, l.end)
		}
	}
	if t.From == 0 {
		return t
	}
	span := float64(max(1, to-t.From))
	t.Ticks = []tick{{0, "0"}}
	// A label at the very edge would be cut off.
	for every, at := roundStep(span/5, timeSteps), int64(0); float64(at+every) < .92*span; {
		at += every
		t.Ticks = append(t.Ticks, tick{percent(100 * float64(at) / span), "+" + v.duration(at)})
	}
	between := func(from, to int64) *bar {
		return &bar{percent(100 * float64(from-t.From) / span), percent(100 * float64(to-t.From) / span)}
	}
	for _, l := range t.Lanes {
		if l.end == 0 || l.Earlier {
			continue
		}
		if l.Waited() > 0 {
			l.Wait = between(l.ready, l.started)
		}
		if l.Run != nil && l.Run.StartedAt != 0 {
			l.Work = between(l.started, l.end)
		}
	}
	return t
}
