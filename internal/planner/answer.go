package planner

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// answered takes in the reply to a trigger.
func (t *track) answered(request *Request, reply Reply) {
	t.touch()
	r := t.find(request.Trigger.TriggerTime)
	if a := reply.Answer; a != nil && a.Outcome != "" {
		t.report(request, *a)
		if r != nil {
			t.finished(r, request)
		}
		return
	}
	if reply.Err != nil && reply.Status == 0 {
		t.svc.distrust(request.URL, reply.Err)
	}
	if r == nil || r.flight != request {
		return // given up on, or from before the view was dropped
	}
	r.flight, r.changedAt, r.sendAt = nil, t.p.now, t.p.now
	r.crowdedOut = reply.Answer != nil && reply.Answer.Reason == protocol.ReasonFull
	switch {
	case request.Trigger.Position == nil:
		t.answeredByMinimal(r, request, reply)
	case reply.Answer != nil:
		t.answeredByFull(r, request, *reply.Answer)
	case reply.Refusal != nil && reply.Refusal.Code == protocol.CodeStaleList:
		t.stale = true
	case reply.Refusal != nil && reply.Refusal.Code == protocol.CodeTooOld:
		t.tell(slog.LevelError, "too old", "the run is older than the ledger's retention, and is dropped", request, "error", reply.Refusal)
		t.close(r)
	case reply.Refusal != nil:
		t.refused(r, request, reply.Refusal)
	default:
		t.svc.distrust(request.URL, reply.Err)
		t.tryAnother(r, request.URL)
	}
}

func (t *track) finished(r *run, request *Request) {
	if p := request.Trigger.Position; p != nil && p.Revision == t.state.Revision {
		t.state.Reached = max(t.state.Reached, p.Reached)
	}
	t.close(r)
}

func (t *track) answeredByFull(r *run, request *Request, a protocol.Answer) {
	after := t.p.now + time.Duration(a.RetryAfterMs)*time.Millisecond
	if a.Reason != protocol.ReasonElsewhere {
		r.bounces = 0
	}
	switch {
	case a.Status == protocol.StatusFailure:
		t.report(request, a)
		r.started(request)
		r.avoid, r.sendAt = request.URL, after
	case a.Status == protocol.StatusRunning && a.RetryAfterMs == 0:
		r.stay = request.URL
	case a.Status == protocol.StatusRunning:
		r.owned, r.lookAt = false, t.svc.nextSecond(t.p.now)
	case a.Reason == protocol.ReasonElsewhere:
		r.avoid = request.URL
		r.bounces++
	case a.Reason == protocol.ReasonBackoff:
		r.started(request)
		r.sendAt = after
	case a.Reason == protocol.ReasonQueued:
		r.sendAt = after
	case a.Reason == protocol.ReasonEarly:
		r.sendAt, t.svc.recheckAt = min(after, t.p.now+time.Second), 0
	case a.Reason == protocol.ReasonFull:
		t.tryAnother(r, request.URL)
	default:
		t.svc.distrust(request.URL, fmt.Errorf("it is %s: %s %s", a.Status, a.Reason, a.Error))
		t.tryAnother(r, request.URL)
	}
}

// answeredByMinimal does for a service with no ledger what a ledger would: it counts the failures.
func (t *track) answeredByMinimal(r *run, request *Request, reply Reply) {
	var a protocol.Answer
	switch {
	case reply.Answer != nil:
		a = *reply.Answer
	case reply.Unsent || reply.Status == statusUnavailable:
		t.svc.distrust(request.URL, reply.Err)
		t.tryAnother(r, request.URL)
		return
	case reply.Refusal != nil || (reply.Status >= 300 && reply.Status < 500):
		t.refused(r, request, reply.problem())
		return
	default:
		a = protocol.Answer{Status: protocol.StatusFailure, Error: cmp.Or(reply.Err, errors.ErrUnsupported).Error()}
	}
	switch a.Status {
	case protocol.StatusFailure:
		r.started(request)
		r.failures++
		backoff := max(a.RetryAfterMs, request.Trigger.BackoffMs(r.failures))
		r.avoid, r.sendAt = request.URL, t.p.now+time.Duration(backoff)*time.Millisecond
		if r.failures > request.Trigger.RetryCount {
			a.Outcome = protocol.Failed
			t.close(r)
		}
	case protocol.StatusRunning:
		r.started(request)
		r.stay, r.sendAt = request.URL, t.p.now+time.Second
	case protocol.StatusBusy:
		t.tryAnother(r, request.URL)
	default:
		t.close(r)
	}
	t.report(request, a)
}

// started notes that the request has met an attempt, its own or another's, and so begins a new round.
func (r *run) started(request *Request) {
	r.startedAt, r.tried, r.rounds = cmp.Or(r.startedAt, request.svc.instant(request.sentAt)), nil, 0
}

// refused spends no retry: during a rolling deploy another instance may have the handler.
func (t *track) refused(r *run, request *Request, cause error) {
	rounds := r.rounds
	if t.tryAnother(r, request.URL); r.rounds > rounds {
		t.tell(slog.LevelError, "refused", "no executor takes the run; it will be sent again", request, "error", cause)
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
