package planner

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// answered takes in the reply to a trigger.
func (t *track) answered(request *Request, reply Reply) {
	t.touch()
	if t.cast != nil {
		t.answeredBroadcast(request, reply)
		return
	}
	r, s := t.addressee(request)
	if a := reply.Answer; a != nil && a.Outcome != "" {
		t.report(request, *a)
		t.ended(request, *a)
		if s != nil {
			t.finished(r, s, request, a.Outcome)
		}
		return
	}
	if reply.Err != nil && reply.Status == 0 {
		t.svc.distrust(request.URL, reply.Err)
	}
	if s == nil || s.flight != request {
		return // given up on, or from before the view was dropped
	}
	s.flight, s.running, s.changedAt, s.sendAt = nil, false, t.p.now, t.p.now
	s.crowdedOut = reply.Answer != nil && reply.Answer.Reason == protocol.ReasonFull
	switch {
	case request.Trigger.Position == nil:
		t.answeredByMinimal(r, s, request, reply)
	case reply.Answer != nil:
		t.answeredByFull(r, s, request, *reply.Answer)
	case reply.Refusal == nil:
		t.svc.distrust(request.URL, reply.Err)
		t.tryAnother(s, request.URL)
	case reply.Refusal.Code == protocol.CodeStaleList:
		t.stale = true
		if in := t.svc.instance(request.URL); in != nil { // or it is the ledger that is not as it was
			in.checkAt = t.p.now
		}
	case reply.Refusal.Code == protocol.CodeShardTotal:
		s.owned, s.lookAt = false, t.p.now
	case reply.Refusal.Code == protocol.CodeTooOld:
		t.tell(slog.LevelError, "too old", "the run is older than the ledger's retention, and is dropped", request, "error", reply.Refusal)
		t.close(r)
	default:
		if reply.Refusal.Code == protocol.CodeUnknownHandler {
			t.hinder(wire.SpanNoHandler)
		}
		t.refused(s, request, reply.Refusal)
	}
	if a := reply.Answer; a == nil || (a.Status == protocol.StatusBusy && a.Reason != protocol.ReasonBackoff) {
		r.holdBack(s, t.p.now)
	}
}

// addressee returns the shard that a trigger was for, if that is still open.
func (t *track) addressee(request *Request) (*run, *shard) {
	r := t.find(request.Trigger.TriggerTime, request.part)
	if r == nil || request.era != t.svc.ledger.era || r.total != request.Trigger.ShardTotal {
		return nil, nil
	}
	if i := slices.IndexFunc(r.shards, func(s *shard) bool { return s.index == request.Trigger.ShardIndex }); i >= 0 {
		return r, r.shards[i]
	}
	return nil, nil
}

func (t *track) finished(r *run, s *shard, request *Request, outcome protocol.Outcome) {
	if p := request.Trigger.Position; p != nil && p.Revision == t.state.Revision {
		t.state.Reached = max(t.state.Reached, p.Reached)
	}
	r.answered = t.svc.level == Full
	if outcome == protocol.Skipped && t.svc.level == Full {
		t.sawEnd(r)
		t.close(r)
		return
	}
	r.started(s, request)
	if r.total > t.parallel(r) {
		r.fullAt = t.p.now
	}
	if t.finish(r, s); !r.any(func(s *shard) bool { return s.owned }) {
		for _, other := range r.shards { // this may have been the last
			other.lookAt = t.p.now
		}
	}
}

func (t *track) answeredByFull(r *run, s *shard, request *Request, a protocol.Answer) {
	after := t.p.now + time.Duration(a.RetryAfterMs)*time.Millisecond
	if a.Reason != protocol.ReasonElsewhere {
		s.bounces = 0
	}
	switch {
	case a.Status == protocol.StatusFailure:
		t.report(request, a)
		r.started(s, request)
		s.avoid, s.sendAt, s.failures, s.last = request.URL, after, a.Failures, t.p.cfg.Self.ID
		if t.svc.local && t.delayFor(r, s) > 0 {
			s.owned, s.lookAt = false, t.svc.nextSecond(t.p.now)
		}
	case a.Status == protocol.StatusRunning && a.RetryAfterMs == 0:
		s.stay = request.URL
	case a.Status == protocol.StatusRunning:
		s.owned, s.running, s.lookAt = false, true, t.svc.nextSecond(t.p.now)
	case a.Reason == protocol.ReasonElsewhere:
		s.avoid = request.URL
		s.bounces++
	case a.Reason == protocol.ReasonBackoff:
		r.started(s, request)
		s.sendAt, s.failures = after, a.Failures
		if t.svc.local { // whose turn it is depends on where it failed
			s.owned, s.lookAt = false, t.p.now
		}
	case a.Reason == protocol.ReasonQueued:
		s.sendAt = after
	case a.Reason == protocol.ReasonEarly:
		s.sendAt, t.svc.recheckAt = min(after, t.p.now+time.Second), 0
	case a.Reason == protocol.ReasonFull:
		t.tryAnother(s, request.URL)
	default:
		if a.Reason == protocol.ReasonDatabase {
			t.hinder(wire.SpanUnreachable)
		}
		t.svc.distrust(request.URL, fmt.Errorf("it is %s: %s %s", a.Status, a.Reason, a.Error))
		t.tryAnother(s, request.URL)
	}
}

// answeredByMinimal does for a service with no ledger what a ledger would: it counts the failures.
func (t *track) answeredByMinimal(r *run, s *shard, request *Request, reply Reply) {
	var a protocol.Answer
	switch {
	case reply.Answer != nil:
		a = *reply.Answer
	case reply.Unsent || reply.Status == statusUnavailable:
		t.svc.distrust(request.URL, reply.Err)
		t.tryAnother(s, request.URL)
		return
	case reply.Refusal != nil || (reply.Status >= 300 && reply.Status < 500):
		t.refused(s, request, reply.problem())
		return
	default:
		a = protocol.Answer{Status: protocol.StatusFailure, Error: cmp.Or(reply.Err, errors.ErrUnsupported).Error()}
	}
	if a.Status == protocol.StatusBusy {
		t.tryAnother(s, request.URL)
		return
	}
	r.started(s, request)
	switch a.Status {
	case protocol.StatusFailure:
		s.failures++
		backoff := max(a.RetryAfterMs, request.Trigger.BackoffMs(s.failures))
		s.avoid, s.sendAt = request.URL, t.p.now+time.Duration(backoff)*time.Millisecond
		if s.failures > request.Trigger.RetryCount {
			a.Outcome = protocol.Failed
			t.finish(r, s)
		}
	case protocol.StatusRunning:
		s.stay, s.sendAt = request.URL, t.p.now+time.Second
	default:
		t.finish(r, s)
	}
	t.report(request, a)
	t.ended(request, a)
}

// ended tells of an answer that ends a shard, if no ledger keeps it. A standby learns of a success as a duplicate.
func (t *track) ended(request *Request, a protocol.Answer) {
	succeeded := a.Outcome == protocol.Succeeded ||
		(a.Outcome == "" && (a.Status == protocol.StatusSuccess || a.Status == protocol.StatusDuplicated))
	if succeeded || a.Outcome == protocol.Failed {
		t.tellEnding(request, Ending{Failed: !succeeded, Error: a.Error})
	}
}

func (t *track) tellEnding(request *Request, e Ending) {
	if t.p.cfg.Ended != nil && request.Trigger.Position == nil {
		e.Service, e.TaskID, e.First = t.svc.name, t.job.id, t.rank == 0
		e.BatchID, e.TriggerTime = request.Trigger.BatchID, request.Trigger.TriggerTime
		t.p.cfg.Ended(e)
	}
}

// started notes that the request has met an attempt, its own or another's, and so begins a new round.
func (r *run) started(s *shard, request *Request) {
	r.startedAt, r.probeAt, s.tried, s.rounds = cmp.Or(r.startedAt, request.svc.instant(request.sentAt)), 0, nil, 0
}

// refused spends no retry: during a rolling deploy another instance may have the handler.
func (t *track) refused(s *shard, request *Request, cause error) {
	rounds := s.rounds
	if t.tryAnother(s, request.URL); s.rounds > rounds {
		t.tell(slog.LevelError, "refused", "no executor takes the run; it will be sent again", request, "error", cause)
		if t.due(t.svc.when(request.Trigger.TriggerTime) + t.p.cfg.MisfireAfter/2) {
			t.tellEnding(request, Ending{Failed: true, Refused: true, Error: fmt.Sprint("no executor takes the run: ", cause)})
		}
	}
}

// report logs what this dispatcher's own request has done.
func (t *track) report(request *Request, a protocol.Answer) {
	switch {
	case a.Status == protocol.StatusSuccess:
		t.tell(slog.LevelDebug, "", "the run succeeded", request, "durationMs", a.DurationMs)
	case a.Status == protocol.StatusSkipped:
		t.tell(slog.LevelWarn, "skipped", "the run was skipped", request, "reason", a.Reason)
	case a.Status != protocol.StatusFailure:
	case a.Outcome == protocol.Cancelled:
		t.tell(slog.LevelWarn, "", "the run was cancelled", request, "reason", a.Reason)
	case a.Outcome != "":
		t.tell(slog.LevelError, "", "the run failed", request, "reason", a.Reason, "error", a.Error)
	default:
		t.tell(slog.LevelWarn, "", "the attempt failed, and the run will be retried", request, "reason", a.Reason, "error", a.Error)
	}
}

// tell logs about a request. Notices of one kind, if it has one, are thinned for each task.
func (t *track) tell(level slog.Level, kind, message string, request *Request, attrs ...any) {
	if kind != "" {
		kind += " " + t.job.id
	}
	t.p.notice(level, kind, message, append([]any{"taskId", t.job.id, "batchId", request.Trigger.BatchID, "instance", request.URL}, attrs...)...)
}
