package alert

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	firstRetry, lastRetry = 5 * time.Second, 5 * time.Minute
	// In an outage tasks go wrong one after another, each with a first message. People get stormAfter in quick
	// succession, and then one each stormGap.
	stormAfter, stormGap = 6, 2 * time.Minute
	// farewell is how long a dispatcher that stops goes on sending.
	farewell = 2 * time.Second
	// A service may refuse a message for a word or a link in an error. After briefAfter refusals in a row, the message
	// leaves out users' text; after dropAfter it is given up, so that it cannot hold up those that follow.
	briefAfter, dropAfter = 2, 5
	// restFor is how long a message is offered to those who have put it off, once others have it.
	restFor = time.Hour
)

var errRemoved = errors.New("the channel is no longer in the list")

// outbox sends one channel's messages. All that gathers while it waits becomes one.
type outbox struct {
	*Notifier
	alerts  *tasklist.Alerts
	channel tasklist.Channel
	pace    *rate.Limiter
	log     *slog.Logger
	stop    context.CancelCauseFunc
	wake    chan struct{}

	mu sync.Mutex
	// sending is the batch of a try that is under way.
	waiting, sending *batch

	// failures and refusals count those in a row. They belong to run.
	failures, refusals int
	// rests are the messages that some addresses have yet to take. The pace of a channel bounds them.
	rests sync.WaitGroup
}

func (o *outbox) post(events []*event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range events {
		o.waiting.add(e)
		idle.Wake(o.wake)
	}
}

func (o *outbox) take() *batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.waiting
	o.waiting, o.sending = newBatch(), b
	select {
	case <-o.wake:
	default:
	}
	return b
}

func (o *outbox) putBack(b *batch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b.addAll(o.waiting)
	o.waiting, o.sending = b, nil
	idle.Wake(o.wake)
}

func (o *outbox) done() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending = nil
}

// close returns what is not known to have been sent.
func (o *outbox) close() *batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := newBatch()
	if o.sending != nil {
		b.addAll(o.sending)
	}
	b.addAll(o.waiting)
	o.waiting = newBatch()
	o.stop(errRemoved)
	return b
}

func (o *outbox) run(ctx context.Context) {
	s, err := o.open(o.channel)
	if err != nil {
		o.log.Error("an alert channel cannot work on this dispatcher", "error", err)
		s = func(context.Context, *message) error { return err }
	}
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer o.rests.Wait()
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })()

	storm := rate.NewLimiter(rate.Every(stormGap), stormAfter)
	for {
		idle.Until(ctx, o.wake)
		if o.failures == 0 && services[o.channel.Type].people {
			idle.For(ctx, storm.Reserve().Delay())
		}
		if !idle.For(ctx, o.pace.Reserve().Delay()) || !idle.For(ctx, o.try(sending, s)) {
			break
		}
	}
	if sending.Err() == nil && !errors.Is(context.Cause(ctx), errRemoved) {
		o.try(sending, s)
	}
}

// try sends what is waiting, and returns how long to wait before the next try.
func (o *outbox) try(ctx context.Context, send sender) time.Duration {
	b := o.take()
	defer o.done()
	if len(b.events) == 0 {
		return 0
	}
	m := newMessage(&o.cfg, o.alerts, b)
	m.brief = o.refusals >= briefAfter
	err := send(ctx, m)
	o.cfg.Tried(o.channel.Type, err == nil)

	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = &failure{}
	}
	if f.refused {
		o.refusals++
	}
	switch {
	case err == nil:
		o.log.Info("an alert is sent", "alerts", m.total)
	case f.rest != nil:
		o.log.Warn("some addresses have put an alert off", "retryIn", firstRetry, "error", err)
		o.rests.Go(func() { o.sendRest(ctx, f.rest, m) })
	case f.partly:
		o.log.Error("an alert reached only some of its addresses", "error", err)
	case o.refusals >= dropAfter:
		o.log.Error("an alert is given up", "alerts", m.total, "error", err)
	default:
		wait := max(f.wait, min(firstRetry<<min(o.failures, 10), lastRetry))
		o.failures++
		o.log.Warn("could not send an alert", "alerts", m.total, "retryIn", wait, "error", err)
		o.putBack(b)
		return wait
	}
	o.failures, o.refusals = 0, 0
	return 0
}

// sendRest tries a message apart from the queue, so that those who have it get no repeat, and wait for no later one.
func (o *outbox) sendRest(ctx context.Context, send sender, m *message) {
	began := time.Now()
	for wait := firstRetry; idle.For(ctx, wait); wait = min(2*wait, lastRetry) {
		err := send(ctx, m)
		o.cfg.Tried(o.channel.Type, err == nil)
		f, failed := errors.AsType[*failure](err)
		switch {
		case !failed:
			o.log.Info("an alert is sent", "alerts", m.total)
			return
		case f.refused || (f.partly && f.rest == nil) || time.Since(began) > restFor:
			o.log.Error("an alert reached only some of its addresses", "error", err)
			return
		case f.rest != nil:
			send = f.rest
		}
	}
}
