package planner

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Request is one call to an executor: a trigger, a sync, or with neither a probe of its info route.
type Request struct {
	// URL is the instance's, up to and including its path prefix, or [LocalURL].
	URL string
	// Timeout is 0 for none.
	Timeout time.Duration
	Trigger *protocol.Trigger
	Sync    *wire.Sync

	svc    *service
	sentAt time.Duration
	// tracks are those of Sync.Tasks, in order, or the one of Trigger.
	tracks []*track
	// part is that of Trigger's batch ID.
	part string
	// era is that of the service's ledger when it was sent, and check is set if Sync asks which ledger the instance has.
	era   int
	check *check
	// counted: it takes up one of the service's places for triggers.
	counted bool
}

// The HTTP statuses that a proxy gives for an executor that it cannot reach.
const (
	statusBadGateway     = 502
	statusUnavailable    = 503
	statusGatewayTimeout = 504
)

// Reply is what came of a [Request]. It has the answer for the kind of request, or a Refusal, or Err.
type Reply struct {
	Answer  *protocol.Answer
	Sync    *wire.SyncAnswer
	Info    *wire.Info
	Refusal *protocol.Refusal

	Err error
	// Unsent says that no connection was made, so nothing can have started.
	Unsent bool
	// Status is the HTTP status of an answer that could not be understood, or 0 if none came.
	Status int
}

func (r Reply) problem() error {
	if r.Refusal != nil {
		return r.Refusal
	}
	return r.Err
}

// Receive takes in the reply to a request from [Planner.Plan].
func (p *Planner) Receive(r *Request, reply Reply) {
	if in := r.svc.instance(r.URL); in != nil {
		in.refuses = reply.Unsent
	}
	switch {
	case r.Trigger != nil:
		r.svc.release(r)
		r.tracks[0].answered(r, reply)
	case r.check != nil:
		r.svc.checked(r, reply)
	case r.Sync != nil:
		r.svc.synced(r, reply)
	default:
		r.svc.probed(r, reply)
	}
}
