package health

import (
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// StateOf returns the word for a run that a ledger has. It cannot tell what one that has not started waits for.
func StateOf(run wire.RunSummary) api.StepState {
	switch {
	case run.Outcome == protocol.Skipped && run.Reason == protocol.ReasonUpstream:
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
