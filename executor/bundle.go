package executor

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

// bundleHold is the longest that one attempt keeps back the answers of the others in its bundle.
const bundleHold = 200 * time.Millisecond

// serveTriggers takes one trigger, or a bundle of them.
func (r routes) serveTriggers(ctx context.Context, body []byte) (any, error) {
	if !wire.IsBundle(body) {
		t, _, err := protocol.ParseTrigger(body)
		if err != nil {
			return nil, wire.Malformed(err)
		}
		return r.Trigger(ctx, t)
	}
	items, err := wire.ParseBundle(body)
	if err != nil {
		return nil, wire.Malformed(err)
	}
	started, executions := r.life.awaitStart(), make([]*execution, len(items))
	for i, item := range items {
		own := ctx
		if item.Traceparent != "" {
			own = tracing.Extract(ctx, item.Header())
		}
		if t, id, err := protocol.ParseTrigger(item.Trigger); err != nil {
			executions[i] = answered(protocol.Answer{}, wire.Malformed(err))
		} else {
			executions[i] = r.accept(own, t, id, started)
		}
	}
	held, release := context.WithTimeout(context.Background(), bundleHold)
	defer release()
	results := make([]wire.BundleResult, len(items))
	for i, x := range executions {
		if answer, err := r.runner.await(ctx, x, held.Done()); err != nil {
			results[i].Refusal = wire.AsRefusal(err)
		} else {
			results[i].Answer = &answer
		}
	}
	return results, nil
}
