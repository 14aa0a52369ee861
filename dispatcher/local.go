package dispatcher

import (
	"context"
	"errors"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/local"
	"github.com/nacron/nacron/pkg/protocol"
)

// callLocal makes one of the planner's requests of the executor in this process.
func callLocal(ctx context.Context, e *local.Routes, r *planner.Request) (reply planner.Reply) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	var err error
	switch {
	case r.Trigger != nil:
		reply.Answer = new(protocol.Answer)
		*reply.Answer, err = e.Trigger(ctx, *r.Trigger)
	case r.Sync != nil:
		reply.Sync = new(wire.SyncAnswer)
		*reply.Sync, err = e.Sync(ctx, *r.Sync)
	default:
		reply.Info = new(e.Info())
	}
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return planner.Reply{Refusal: refusal}
	}
	if err != nil {
		return planner.Reply{Err: err}
	}
	return reply
}
