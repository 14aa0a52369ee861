package executor

import (
	"context"
	"maps"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/local"
	"github.com/nacron/nacron/pkg/protocol"
)

// Local returns the value for the Config.Local of a dispatcher in the same process, which then calls the executor
// directly, with no signature.
func (e *Executor) Local() *local.Executor {
	notes := direct[wire.Notes](e.serveNotes)
	return local.New(local.Routes{
		Env: e.cfg.Env, Service: e.cfg.Service, Tags: maps.Clone(e.cfg.Tags), Info: e.info,
		Trigger: direct[protocol.Trigger](e.serveTrigger),
		Sync:    direct[wire.Sync](e.serveSync),
		Cancel:  direct[wire.Cancel](e.serveCancel),
		History: direct[wire.History](e.serveHistory),
		Notes: func(ctx context.Context, n wire.Notes) error {
			_, err := notes(ctx, n)
			return err
		},
	})
}

// direct calls a route. The message is encoded because it is checked as it is parsed. That also gives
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
