package bridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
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
	// lingers: the handler may still be at work, so the row stays open.
	lingers bool
}

// verdict returns nil while the attempt goes on.
func (f *follower) verdict() *ending {
	var e ending
	switch row := f.row; {
	case row.code == codeSuccess:
		e.text = resultOf(row)
	case row.code == codeUnclear: // its trigger has no retries now
		e.failure, e.text = protocol.ReasonUnknown, "the job may or may not have done its work, so it is not retried: the executor at "+
			row.address+" sent a result that the bridge cannot understand: "+row.message
	case row.code == codeTimeout && !row.pastTimeout(time.Now()):
		e.failure, e.text = protocol.ReasonTimeout, "timeout: the handler reported a timeout of its own: "+cmp.Or(row.message, "it has no message")
	case row.code == codeTimeout:
		e = f.overran()
	case row.code != 0:
		e.failure, e.text = protocol.ReasonError, cmp.Or(row.message, "the handler reported a failure, with no message")
	case f.untaken != nil:
		return f.untaken
	case row.ended || (f.state == jobBusy && row.pastTimeout(f.lookedAt)):
		e = f.overran()
		e.lingers = true
	case f.givenUp():
		// The job may yet start or report, so its ID and its row stay.
		return &ending{failure: protocol.ReasonUnknown, keep: f.b.cfg.Retention,
			text: "the job may or may not have done its work: the executor at " + row.address + " " + string(f.state)}
	default:
		return nil
	}
	if f.row.ended {
		e.keep = afterKill
	}
	return &e
}

// overran also serves for an attempt that has ended already, since the ledger then ignores the reason.
func (f *follower) overran() ending {
	return ending{failure: protocol.ReasonTimeout, text: fmt.Sprintf("timeout: the handler took longer than the task's timeoutMs of %d", f.row.trigger.TimeoutMs)}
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
	if row.message == "" || len(text) > min(limits.MaxResultBytes, limits.MaxResultsBytes/row.trigger.ShardTotal) {
		return ""
	}
	return string(text)
}
