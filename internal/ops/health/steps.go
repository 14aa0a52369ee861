package health

import (
	"cmp"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// StateOf returns the word for a run that a ledger has. It cannot tell what one that has not started waits for.
func StateOf(run wire.RunSummary) api.StepState {
	switch {
	case run.Held():
		if _, fate := wire.Cause(run.Error).Root(); fate == wire.FateSucceeded {
			return api.StepNotNeeded
		}
		return api.StepHeld
	case run.Outcome != "":
		return api.StepState(run.Outcome)
	case run.Running:
		return api.StepRunning
	}
	return api.StepPending
}

// WaitsFor names the run at the root of a wait, and says how that stands.
func WaitsFor(root api.StepRun) error {
	switch name := cmp.Or(root.BatchID, root.TaskID); root.State {
	case api.StepRunning:
		return phrase.New("it waits for %s, which has started and has not ended", name)
	case api.StepUnknown:
		return phrase.New("it waits for %s, whose ledger cannot be read", name)
	default:
		return phrase.New("it waits for %s, which has not started", name)
	}
}

// steps returns the concerns that come of after and expectWithin.
func (f *Facts) steps() (concerns []api.Concern) {
	if f.Held != nil && f.Task.Enabled {
		concerns = append(concerns, f.Held.concern(api.Held, f.Held.Wait))
	}
	if late := f.Unfinished; late != nil && f.Task.ExpectWithin > 0 {
		wait := cmp.Or(late.Wait, f.Obstacle, f.Limit, api.Because(api.Undelivered, phrase.New("no executor has started it")))
		why := phrase.New("it has no outcome after %v (expectWithin): %w", f.Task.ExpectWithin, cmp.Or(wait.Why, Recognize(cmp.Or(wait.Detail, string(wait.Cause)))))
		concerns = append(concerns, late.concern(api.Late, api.Because(wait.Cause, why)))
	}
	return concerns
}

func (l *Late) concern(kind api.Kind, wait *api.Wait) api.Concern {
	c := wait.Concern(kind)
	c.BatchID, c.At = l.BatchID, l.Due
	return c
}
