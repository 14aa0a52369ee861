package bridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/bounds"
	"github.com/nacron/nacron/pkg/protocol"
)

// afterKill is how long a job ID is out of use while a kill may still be on its way.
const afterKill = time.Minute

// ending is how an attempt ends.
type ending struct {
	// With no failure, text is the run's result. Otherwise it is the error.
	failure protocol.Reason
	text    string
	// keep is how long the hand-over's row stays.
	keep time.Duration
}

// verdict returns nil while the attempt goes on.
func (f *follower) verdict() *ending {
	overran := ending{protocol.ReasonTimeout, fmt.Sprintf("timeout: the handler took longer than the task's timeoutMs of %d", f.row.trigger.TimeoutMs), 0}
	var e ending
	switch row := f.row; {
	case row.code == codeSuccess:
		e.text = resultOf(row)
	case row.code == codeUnclear: // its trigger has no retries now
		e.failure, e.text = protocol.ReasonUnknown, "the job may or may not have done its work, so it is not retried: the executor at "+
			row.address+" sent a result that the bridge cannot understand: "+row.message
	case row.code == codeTimeout && !row.pastTimeout(time.Now()):
		e.failure, e.text = protocol.ReasonTimeout, "timeout: the handler reported a timeout of its own: "+cmp.Or(row.message, "it has no message")
	case row.code == codeTimeout || (row.code != 0 && !f.killedAt.IsZero()): // after a cancel, the ledger ignores the reason
		e = overran
	case row.code != 0:
		e.failure, e.text = protocol.ReasonError, cmp.Or(row.message, "the handler reported a failure, with no message")
	case f.untaken != nil:
		return f.untaken
	case !f.killedAt.IsZero():
		// A handler that ignores the interrupt sends no result until it returns.
		if time.Since(f.killedAt) < 2*f.b.cfg.pace.look {
			return nil
		}
		e = overran
	case f.givenUp():
		// The job may yet start or report, so its ID and its row stay.
		return &ending{protocol.ReasonUnknown, "the job may or may not have done its work: the executor at " + row.address + " " + string(f.state), f.b.cfg.Retention}
	default:
		return nil
	}
	if f.killSent || f.row.ended {
		e.keep = afterKill
	}
	return &e
}

// givenUp reports whether no result is to be expected any more.
func (f *follower) givenUp() bool {
	if f.state == jobBusy {
		return false
	}
	patience, steady := f.b.cfg.pace.patience, f.b.watch.steadyFor()
	// The second limit is for an executor that keeps passing from one state to another.
	return min(time.Since(f.stateSince), steady) > patience[f.state] || min(time.Since(f.doubtSince), steady) > 3*patience[jobSilent]
}

// resultOf is the handler's message as JSON, if it has one that fits.
func resultOf(row handover) string {
	text, _ := json.Marshal(row.message) // text always encodes
	if row.message == "" || len(text) > min(bounds.MaxResultBytes, bounds.MaxResultsBytes/row.trigger.ShardTotal) {
		return ""
	}
	return string(text)
}
