package executor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxMarks is how many broadcast tasks an executor remembers.
const maxMarks = 10_000

var errReplaced = errors.New("a later broadcast has replaced this one")

// mark is all that an instance knows of a broadcast task.
type mark struct {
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

// broadcast starts this instance's copy of a run, unless it has had its turn. It does not wait for the handler.
func (e *Executor) broadcast(t protocol.Trigger, parent trace.SpanContext) (protocol.Answer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	h, err := e.handlerFor(t)
	if err != nil {
		return protocol.Answer{}, err
	}
	m := e.marks[t.TaskID]
	switch ahead := time.Until(time.UnixMilli(t.TriggerTime)); {
	case t.TriggerTime < e.began:
		return skipped(protocol.ReasonStarting), nil
	case m != nil && t.TriggerTime <= m.taken:
		return protocol.Answer{Status: protocol.StatusDuplicated}, nil
	case m == nil && t.TriggerTime <= e.forgotten:
		return skipped(protocol.ReasonMisfire), nil
	case ahead > briefWait:
		return protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonEarly, RetryAfterMs: ahead.Milliseconds()}, nil
	case e.draining:
		return busy(protocol.ReasonDraining), nil
	case m == nil && len(e.marks) >= maxMarks && !e.forgetMark():
		return busy(protocol.ReasonFull), nil
	case m == nil:
		m = &mark{}
	}

	var replaced []*broadcastCopy
	var first *slot
	switch {
	case len(m.copies) == 0 || t.Overlap == task.OverlapAllow:
		if !e.capacity.enter(t.TaskID, false) {
			return busy(protocol.ReasonFull), nil
		}
		if first = e.capacity.take(&t, 0); first == nil {
			e.capacity.leave(t.TaskID)
			return busy(protocol.ReasonFull), nil
		}
	case t.Overlap == task.OverlapQueue:
		return busy(protocol.ReasonQueued), nil
	case t.Overlap == task.OverlapSkip:
		m.taken = t.TriggerTime
		e.log.Info("skipped a broadcast, as the one before it is still under way", "taskId", t.TaskID, "batchId", t.BatchID)
		return skipped(protocol.ReasonOverlap), nil
	default:
		replaced = slices.Clone(m.copies)
		e.capacity.enter(t.TaskID, true)
	}
	m.taken, e.marks[t.TaskID] = t.TriggerTime, m
	e.startCopy(t, h, m, first, replaced, parent)
	return protocol.Answer{Status: protocol.StatusRunning}, nil
}

// forgetMark drops the idle mark with the oldest instant, if there is one. It needs e.mu.
func (e *Executor) forgetMark() bool {
	oldest := ""
	for id, m := range e.marks {
		if len(m.copies) == 0 && (oldest == "" || m.taken < e.marks[oldest].taken) {
			oldest = id
		}
	}
	if oldest != "" {
		e.forgotten = max(e.forgotten, e.marks[oldest].taken)
		delete(e.marks, oldest)
	}
	return oldest != ""
}

// startCopy needs e.mu, and the first attempt's slot unless the copy takes the place of others.
func (e *Executor) startCopy(t protocol.Trigger, h handler, m *mark, first *slot, replaced []*broadcastCopy, parent trace.SpanContext) {
	ctx, stop := context.WithCancelCause(trace.ContextWithSpanContext(e.work, parent))
	c := &broadcastCopy{stop, make(chan struct{})}
	m.copies = append(m.copies, c)
	for _, old := range replaced {
		old.stop(errReplaced)
	}
	e.underWay.Add(1)
	go func() {
		defer close(c.done)
		defer stop(nil)
		for _, old := range replaced {
			select {
			case <-old.done:
			case <-ctx.Done(): // whatever replaces this copy waits for those too
			}
		}
		log := e.log.With("taskId", t.TaskID, "batchId", t.BatchID)
		last, err := e.runCopy(ctx, t, h, log, first)
		e.capacity.leave(t.TaskID)
		wasReplaced := err != nil && errors.Is(context.Cause(ctx), errReplaced)
		e.mu.Lock()
		if !e.draining {
			m.ended(t, err, wasReplaced)
		}
		e.mu.Unlock()
		switch {
		case err == nil:
			log.Debug("the broadcast succeeded")
		case wasReplaced:
			log.Info("the broadcast was replaced by a later one")
		default:
			log.Error("the broadcast failed on this instance", "error", err)
		}
		e.underWay.Done() // a shutdown does not wait for an abandoned handler
		if last != nil && h.withTx == nil {
			<-last.freed
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		m.copies = slices.DeleteFunc(m.copies, func(other *broadcastCopy) bool { return other == c })
	}()
}

// runCopy makes the attempts, and returns the slot of the last. It makes no further one once a shutdown has begun.
func (e *Executor) runCopy(ctx context.Context, t protocol.Trigger, h handler, log *slog.Logger, s *slot) (*slot, error) {
	for n := 1; ; s = nil {
		if s == nil {
			if s = e.capacity.await(ctx, &t); s == nil {
				return nil, context.Cause(ctx)
			}
		}
		reason, err := e.attemptCopy(ctx, t, s.watch(h), n, log)
		called := s.end(err == nil)
		if !called && e.budget.BackOffIfRefused(err) {
			continue // that spends no retry
		}
		if err == nil || n > t.RetryCount || ctx.Err() != nil {
			return s, err
		}
		log.Warn("the attempt did not succeed", "attempt", n, "reason", reason, "error", err)
		backoff, cancel := context.WithTimeout(context.Background(), time.Duration(t.BackoffMs(n))*time.Millisecond)
		again := e.awaitRetry(ctx, backoff.Done()) && (h.withTx != nil || e.awaitRetry(ctx, s.freed))
		if cancel(); !again {
			return s, err
		}
		n++
	}
}

// awaitRetry reports whether ready came before the end of ctx, or a shutdown.
func (e *Executor) awaitRetry(ctx context.Context, ready <-chan struct{}) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
	case <-e.closing:
	}
	return false
}

func (e *Executor) attemptCopy(ctx context.Context, t protocol.Trigger, h handler, n int, log *slog.Logger) (protocol.Reason, error) {
	run := runFor(t, n, log.With("attempt", n))
	run.noSteps = "a broadcast has no ledger to record steps in"
	span := e.startSpan(trace.SpanContextFromContext(ctx), &t, n)
	reason, err := ledger.Supervise(ctx, t, func(ctx context.Context) error {
		h := h.within(span)
		if h.withTx == nil {
			return h.withoutTx(ctx, run)
		}
		return e.cfg.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return h.withTx(ctx, run, tx) })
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
