package executor

import (
	"context"
	"maps"

	"github.com/nacron/nacron/internal/local"
	"github.com/nacron/nacron/pkg/protocol"
)

// Local returns the executor's routes as calls, for a dispatcher in the same process. They need no signature.
func (e *Executor) Local() *local.Executor {
	notes := direct[protocol.Notes](e.serveNotes)
	return &local.Executor{
		Env: e.cfg.Env, Service: e.cfg.Service, Tags: maps.Clone(e.cfg.Tags), Info: e.info,
		Trigger: direct[protocol.Trigger](e.serveTrigger),
		Sync:    direct[protocol.Sync](e.serveSync),
		Cancel:  direct[protocol.Cancel](e.serveCancel),
		History: direct[protocol.History](e.serveHistory),
		Notes: func(ctx context.Context, n protocol.Notes) error {
			_, err := notes(ctx, n)
			return err
		},
	}
}

// direct calls a route. The message is encoded because package protocol checks it as it parses it. That also gives
// the route a copy, which a handler or a late write can use after the call has returned.
func direct[M, A any](serve func(context.Context, []byte) (A, error)) func(context.Context, M) (A, error) {
	return func(ctx context.Context, message M) (answer A, err error) {
		body, err := encode(message)
		if err != nil {
			return answer, malformed(err)
		}
		if answer, err = serve(ctx, body); err != nil {
			return answer, asRefusal(err)
		}
		return answer, nil
	}
}
