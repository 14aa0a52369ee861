package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

var errWentBack = errors.New("the agent's ledger has gone back, and may have lost the record of an attempt")

// attempt is a claim that is committed, so its command or call is started here or nowhere.
type attempt struct {
	*handler
	run     executor.Run
	outside ledger.Outside
	output  *output
}

// perform starts nothing after an attempt that may have done the work unseen. The ledger's own rules take a lost attempt
// over, which is right only where its work was rolled back.
func (a attempt) perform(ctx context.Context) error {
	if !a.Idempotent {
		if a.outside.Trigger.InDoubt {
			return a.unseen(errWentBack)
		}
		switch lost, err := a.outside.Lost(ctx); {
		case err != nil:
			return err
		case lost != nil:
			return a.unseen(fmt.Errorf("the agent at %s was lost during attempt %d", lost.Instance, lost.Number))
		}
	}
	if a.HTTP != nil {
		return a.call(ctx)
	}
	return a.command(ctx)
}

// unseen is the failure of work that may have been done. The ledger does not retry what is unknown.
func (a attempt) unseen(cause error) error {
	if a.Idempotent {
		return cause
	}
	return ledger.Fail(protocol.ReasonUnknown, fmt.Errorf("the job may or may not have done its work, so it is not retried: %s", a.mask.hide(cause.Error())))
}
