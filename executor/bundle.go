package executor

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/wire/bundle"
	"github.com/nacron/nacron/internal/wire/tracing"
)

// bundleHold is the longest that one attempt keeps back the answers of the others in its bundle.
const bundleHold = 200 * time.Millisecond

// serveTriggers takes one trigger, or a bundle of them.
func (e *Executor) serveTriggers(ctx context.Context, body []byte) (any, error) {
	if !bundle.Is(body) {
		return e.serveTrigger(ctx, body)
	}
	items, err := bundle.Parse(body)
	if err != nil {
		return nil, malformed(err)
	}
	started, flights := e.awaitStart(), make([]*flight, len(items))
	for i, item := range items {
		own := ctx
		if item.Traceparent != "" {
			own = tracing.Extract(ctx, item.Header())
		}
		flights[i] = e.takeOff(own, item.Trigger, started)
	}
	held, release := context.WithTimeout(context.Background(), bundleHold)
	defer release()
	results := make([]bundle.Result, len(items))
	for i, f := range flights {
		if answer, err := e.await(ctx, f, held.Done()); err != nil {
			results[i].Refusal = asRefusal(err)
		} else {
			results[i].Answer = &answer
		}
	}
	return results, nil
}
