package executor

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxBroadcastTasks is how many broadcast tasks an executor remembers.
const maxBroadcastTasks = 10_000

var errReplaced = errors.New("a later broadcast has replaced this one")

// broadcaster runs this instance's copies of broadcasts. They have no ledger, so it alone keeps an instant from running
// twice: it starts none that is from before the executor's start, or that it may have forgotten.
type broadcaster struct {
	*resources
	db *gorm.DB

	mu    sync.Mutex
	tasks map[string]*broadcastTask
	// forgotten is the highest instant of the tasks that were dropped.
	forgotten int64
}

// broadcastTask is all that an instance knows of one.
type broadcastTask struct {
	// taken is the highest instant that was started or skipped here.
	taken  int64
	copies []*broadcastCopy
	// failed is the latest copy that did, and replaced counts the last ones that were.
	failed   wire.Mark
	replaced int
}

// broadcastCopy is this instance's run of one instant, from its first attempt to its last. A handler with no
// transaction cannot be rolled back, so its copy lasts until it has returned, even after a timeout.
type broadcastCopy struct {
	stop context.CancelCauseFunc
	done chan struct{}
}

// start starts this instance's copy of a run, unless it has had its turn. It does not wait for the handler.
func (b *broadcaster) start(t protocol.Trigger, parent trace.SpanContext) (protocol.Answer, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h, err := b.handlers.find(t)
	if err != nil {
		return protocol.Answer{}, err
	}
	open := b.life.enter()
	if open {
		defer b.life.leave()
	}
	known := b.tasks[t.TaskID]
	switch ahead := time.Until(time.UnixMilli(t.TriggerTime)); {
	case t.TriggerTime < b.life.began:
		return skipped(protocol.ReasonStarting), nil
	case known != nil && t.TriggerTime <= known.taken:
		return protocol.Answer{Status: protocol.StatusDuplicated}, nil
	case known == nil && t.TriggerTime <= b.forgotten:
		return skipped(protocol.ReasonMisfire), nil
	case ahead > briefWait:
		return protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonEarly, RetryAfterMs: ahead.Milliseconds()}, nil
	case !open:
		return busy(protocol.ReasonDraining), nil
	case known == nil && len(b.tasks) >= maxBroadcastTasks && !b.forgetTask():
		return busy(protocol.ReasonFull), nil
	case known == nil:
		known = &broadcastTask{}
	}

	var replaced []*broadcastCopy
	var first *slot
	switch {
	case len(known.copies) == 0 || t.Overlap == task.OverlapAllow:
		if !b.capacity.enter(t.TaskID, false) {
			return busy(protocol.ReasonFull), nil
		}
		if first = b.capacity.take(&t, 0); first == nil {
			b.capacity.leave(t.TaskID)
			return busy(protocol.ReasonFull), nil
		}
	case t.Overlap == task.OverlapQueue:
		return busy(protocol.ReasonQueued), nil
	case t.Overlap == task.OverlapSkip:
		known.taken = t.TriggerTime
		b.log.Info("skipped a broadcast, as the one before it is still under way", "taskId", t.TaskID, "batchId", t.BatchID)
		return skipped(protocol.ReasonOverlap), nil
	default:
		replaced = slices.Clone(known.copies)
		b.capacity.enter(t.TaskID, true)
	}
	known.taken, b.tasks[t.TaskID] = t.TriggerTime, known
	b.startCopy(t, h, known, first, replaced, parent)
	return protocol.Answer{Status: protocol.StatusRunning}, nil
}

// forgetTask drops the idle task with the oldest instant, if there is one. It needs b.mu.
func (b *broadcaster) forgetTask() bool {
	oldest := ""
	for id, known := range b.tasks {
		if len(known.copies) == 0 && (oldest == "" || known.taken < b.tasks[oldest].taken) {
			oldest = id
		}
	}
	if oldest != "" {
		b.forgotten = max(b.forgotten, b.tasks[oldest].taken)
		delete(b.tasks, oldest)
	}
	return oldest != ""
}

// startCopy needs b.mu, and the first attempt's slot unless the copy takes the place of others.
func (b *broadcaster) startCopy(t protocol.Trigger, h handler, known *broadcastTask, first *slot, replaced []*broadcastCopy, parent trace.SpanContext) {
	ctx, stop := context.WithCancelCause(trace.ContextWithSpanContext(b.life.work, parent))
	c := &broadcastCopy{stop, make(chan struct{})}
	known.copies = append(known.copies, c)
	for _, old := range replaced {
		old.stop(errReplaced)
	}
	b.life.underWay.Add(1)
	go func() {
		defer close(c.done)
		defer stop(nil)
		for _, old := range replaced {
			select {
			case <-old.done:
			case <-ctx.Done(): // whatever replaces this copy waits for those too
			}
		}
		log := b.log.With("taskId", t.TaskID, "batchId", t.BatchID)
		last, err := b.runCopy(ctx, t, h, log, first)
		b.capacity.leave(t.TaskID)
		wasReplaced := err != nil && errors.Is(context.Cause(ctx), errReplaced)
		b.mu.Lock()
		if !isClosed(b.life.draining) {
			known.ended(t, err, wasReplaced)
		}
		b.mu.Unlock()
		switch {
		case err == nil:
			log.Debug("the broadcast succeeded")
		case wasReplaced:
			log.Info("the broadcast was replaced by a later one")
		default:
			log.Error("the broadcast failed on this instance", "error", err)
		}
		b.life.leave() // a shutdown does not wait for an abandoned handler
		if last != nil && h.withTx == nil {
			<-last.freed
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		known.copies = slices.DeleteFunc(known.copies, func(other *broadcastCopy) bool { return other == c })
	}()
}

// runCopy makes the attempts, and returns the slot of the last. It makes no further one once a shutdown has begun.
func (b *broadcaster) runCopy(ctx context.Context, t protocol.Trigger, h handler, log *slog.Logger, s *slot) (*slot, error) {
	for n := 1; ; s = nil {
		if s == nil {
			if s = b.capacity.await(ctx, &t); s == nil {
				return nil, context.Cause(ctx)
			}
		}
		reason, err := b.attemptCopy(ctx, t, s.watch(h), n, log)
		called := s.end(err == nil)
		if !called && b.budget.BackOffIfRefused(err) {
			continue // that spends no retry
		}
		if err == nil || n > t.RetryCount || ctx.Err() != nil || reason == protocol.ReasonUnknown || reason == protocol.ReasonPartial {
			return s, err
		}
		log.Warn("the attempt did not succeed", "attempt", n, "reason", reason, "error", err)
		backoff, cancel := context.WithTimeout(context.Background(), time.Duration(t.BackoffMs(n))*time.Millisecond)
		again := b.awaitRetry(ctx, backoff.Done()) && (h.withTx != nil || b.awaitRetry(ctx, s.freed))
		if cancel(); !again {
			return s, err
		}
		n++
	}
}

// awaitRetry reports whether ready came before the end of ctx, or a shutdown.
func (b *broadcaster) awaitRetry(ctx context.Context, ready <-chan struct{}) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
	case <-b.life.draining:
	}
	return false
}

func (b *broadcaster) attemptCopy(ctx context.Context, t protocol.Trigger, h handler, n int, log *slog.Logger) (protocol.Reason, error) {
	run := runFor(t, n, log.With("attempt", n))
	run.noSteps = "a broadcast has no ledger to record steps in"
	span := b.startSpan(trace.SpanContextFromContext(ctx), &t, n)
	try := ledger.Try
	if b.handlers.supplier != nil {
		try, run.outside = ledger.TryOutside, &ledger.Outside{Trigger: t, Log: io.Discard}
	}
	reason, err := try(ctx, t, func(ctx context.Context) error {
		h := h.within(span)
		if h.withTx == nil {
			return h.withoutTx(ctx, run)
		}
		return b.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return h.withTx(ctx, run, tx) })
	})
	if err == nil {
		endSpan(span, protocol.Answer{Status: protocol.StatusSuccess})
	} else {
		endSpan(span, protocol.Answer{Status: protocol.StatusFailure, Reason: reason, Error: err.Error()})
	}
	return reason, err
}

func skipped(reason protocol.Reason) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusSkipped, Outcome: protocol.Skipped, Reason: reason}
}
