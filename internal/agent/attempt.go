package agent

import (
	"context"
	"errors"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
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

// perform starts nothing if the ledger may have forgotten an attempt. Of one that it knows to be lost, it allows no successor.
func (a attempt) perform(ctx context.Context) error {
	if a.outside.Trigger.InDoubt && !a.Idempotent {
		return a.unseen(errWentBack)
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
	return ledger.Fail(protocol.ReasonUnknown, errors.New(rules.MayBeDone+a.mask.hide(cause.Error())))
}
