package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

// call is one of the planner's requests on its way. Its context has its span, if it is a trigger.
type call struct {
	*planner.Request
	ctx context.Context
}

// sender makes the planner's requests, counts and traces them, and hands their replies to the loop.
type sender struct {
	*Dispatcher
	// running ends with Run's context, and sending a little later.
	running, sending context.Context
	tracer           trace.Tracer
}

// executorAt is where the planner's and the monitor's URLs become executors.
func (d *Dispatcher) executorAt(url string) wire.Executor {
	if url == planner.LocalURL {
		return wire.OpenLocal(d.cfg.Local)
	}
	return d.client.At(url)
}

// send takes one request, or triggers that go in a bundle.
func (s sender) send(group []*planner.Request) {
	ctx, sentAt, url := s.sending, time.Now(), group[0].URL
	if url == planner.LocalURL {
		ctx = s.running // its attempts outlive the call, so a stop need not wait
	}
	calls := make([]call, len(group))
	for i, r := range group {
		if calls[i] = (call{r, ctx}); r.Trigger != nil {
			calls[i].ctx, _ = s.tracer.Start(ctx, "nacron.trigger", triggerSpan...)
		}
	}
	if len(calls) == 1 {
		s.conclude(calls, sentAt, calls[0].make(s.executorAt(url)))
	} else {
		s.sendBundle(s.client.At(url), calls, sentAt)
	}
}

// sendBundle follows each slow run with a request of its own, so that the planner cannot tell it from one sent alone.
func (s sender) sendBundle(to remote.Executor, calls []call, sentAt time.Time) {
	var done []call
	var replies []planner.Reply
	for i, reply := range makeTogether(s.sending, to, calls) {
		c := calls[i]
		if a := reply.Answer; a == nil || a.Status != protocol.StatusRunning || a.RetryAfterMs != 0 {
			done, replies = append(done, c), append(replies, reply)
			continue
		}
		again := call{&planner.Request{URL: c.URL, Timeout: c.Timeout, Trigger: new(*c.Trigger)}, c.ctx}
		again.Trigger.Wait = true
		s.requests.Go(func() { s.conclude([]call{c}, sentAt, again.make(to)) })
	}
	s.conclude(done, sentAt, replies...)
}

// conclude posts the replies as one event, so that the triggers which take their places go together too.
func (s sender) conclude(calls []call, sentAt time.Time, replies ...planner.Reply) {
	for i, c := range calls {
		if s.meter.Count(c.Request, replies[i], sentAt); c.Trigger != nil {
			endSpan(trace.SpanFromContext(c.ctx), c.Request, replies[i])
		}
	}
	s.post(s.running, func() {
		for i, c := range calls {
			s.planner.Receive(c.Request, replies[i])
		}
	})
}

func (c call) make(to wire.Executor) (reply planner.Reply) {
	ctx, cancel := c.limit(c.ctx)
	defer cancel()
	var err error
	switch {
	case c.Trigger != nil:
		reply.Answer = new(protocol.Answer)
		*reply.Answer, err = to.Trigger(ctx, *c.Trigger)
	case c.Sync != nil:
		reply.Sync = new(wire.SyncAnswer)
		*reply.Sync, err = to.Sync(ctx, *c.Sync)
	default:
		reply.Info = new(wire.Info)
		*reply.Info, err = to.Info(ctx)
	}
	if err != nil {
		return c.failed(err)
	}
	return reply
}

// limit gives ctx the request's timeout. A minimal executor is given the task's own, and its error says so.
func (c call) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	switch t := c.Trigger; {
	case c.Timeout <= 0:
		return ctx, func() {}
	case c.URL == planner.LocalURL:
		return context.WithTimeout(ctx, c.Timeout)
	case t != nil && t.Position == nil && t.TimeoutMs == c.Timeout.Milliseconds():
		return context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("timeout: no answer within the task's timeoutMs of %d", t.TimeoutMs))
	}
	return context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer within %s", c.Timeout))
}

// failed puts a call's error in the planner's terms. An executor written by hand may refuse with any code and any 4xx.
// But a refused probe counts as the sign of a ledger, so there only the signature's codes will do.
func (c call) failed(err error) planner.Reply {
	response, responded := errors.AsType[*wire.ResponseError](err)
	if !responded {
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
			return planner.Reply{Refusal: refusal}
		}
		return planner.Reply{Err: err, Unsent: errors.Is(err, wire.ErrUnsent)}
	}
	refusal, probe := response.Claimed(), c.Trigger == nil && c.Sync == nil
	if response.Status >= http.StatusBadRequest && response.Status < http.StatusInternalServerError &&
		(wire.IsOfSignature(refusal.Code) || (refusal.Code != "" && !probe)) {
		return planner.Reply{Refusal: refusal, Status: response.Status}
	}
	return planner.Reply{Err: err, Status: response.Status}
}
