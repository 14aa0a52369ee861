package dispatcher

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
)

const (
	askPatience = 10 * time.Second
	// askMargin has the planner give up first, since it can say why.
	askMargin = 250 * time.Millisecond
)

var (
	errStopped  = phrase.Errorf("the dispatcher has stopped")
	errNoAnswer = phrase.Errorf("no answer within %s", askPatience)
)

// askPlanner has the loop run question once there is a list, and waits for its one call of answer, which is due by until.
func askPlanner[T any](ctx context.Context, d *Dispatcher, question func(until time.Duration, answer func(T, error))) (value T, err error) {
	if err := ctx.Err(); err != nil {
		return value, err
	}
	type result struct {
		value T
		err   error
	}
	results, until := make(chan result, 1), d.now()+askPatience-askMargin
	event := func() { question(until, func(value T, err error) { results <- result{value, err} }) }
	patience := time.NewTimer(askPatience)
	defer patience.Stop()

	var events chan<- func()
	for listed := d.listed; ; {
		select {
		case <-listed:
			listed, events = nil, d.events
		case events <- event:
			events = nil
		case r := <-results:
			return r.value, r.err
		case <-ctx.Done():
			return value, ctx.Err()
		case <-d.stopped:
			return value, errStopped
		case <-patience.C:
			switch {
			case !d.ran.Load():
				return value, phrase.Errorf("%w: Run has not been called", errNoAnswer)
			case listed != nil:
				return value, phrase.Errorf("%w: there is no task list yet, and the log says why", errNoAnswer)
			}
			return value, errNoAnswer
		}
	}
}
