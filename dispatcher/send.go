package dispatcher

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire/local"
)

// errand is one of the planner's requests on its way. Its context has its span, if it is a trigger.
type errand struct {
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

// send takes one request, or triggers that go in a bundle.
func (s sender) send(group []*planner.Request) {
	ctx, sentAt := s.sending, time.Now()
	if group[0].URL == planner.LocalURL {
		ctx = s.running // its attempts outlive the call, so a stop need not wait
	}
	errands := make([]errand, len(group))
	for i, r := range group {
		if errands[i] = (errand{r, ctx}); r.Trigger != nil {
			errands[i].ctx, _ = s.tracer.Start(ctx, "nacron.trigger", triggerSpan...)
		}
	}
	switch first := errands[0]; {
	case first.URL == planner.LocalURL:
		s.conclude(errands, sentAt, callLocal(first.ctx, local.Open(s.cfg.Local), first.Request))
	case len(errands) == 1:
		s.conclude(errands, sentAt, s.client.do(first.ctx, first.Request))
	default:
		s.sendBundle(errands, sentAt)
	}
}

// sendBundle follows each slow run with a request of its own, so that the planner cannot tell it from one sent alone.
func (s sender) sendBundle(errands []errand, sentAt time.Time) {
	var done []errand
	var replies []planner.Reply
	for i, reply := range s.client.doBundle(s.sending, errands) {
		e := errands[i]
		if !outlasted(reply) {
			done, replies = append(done, e), append(replies, reply)
			continue
		}
		again := &planner.Request{URL: e.URL, Timeout: e.Timeout, Trigger: new(*e.Trigger)}
		again.Trigger.Wait = true
		s.requests.Go(func() { s.conclude([]errand{e}, sentAt, s.client.do(e.ctx, again)) })
	}
	s.conclude(done, sentAt, replies...)
}

// conclude posts the replies as one event, so that the triggers which take their places go together too.
func (s sender) conclude(errands []errand, sentAt time.Time, replies ...planner.Reply) {
	for i, e := range errands {
		if s.meter.Count(e.Request, replies[i], sentAt); e.Trigger != nil {
			endSpan(trace.SpanFromContext(e.ctx), e.Request, replies[i])
		}
	}
	s.post(s.running, func() {
		for i, e := range errands {
			s.planner.Receive(e.Request, replies[i])
		}
	})
}
