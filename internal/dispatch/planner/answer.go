package planner

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// finished takes in an answer that has the shard's outcome.
func (r *run) finished(s *shard, request *Request, outcome protocol.Outcome) {
	a := r.task
	r.broughtOutcome = a.level() == Full
	if outcome == protocol.Skipped && a.level() == Full {
		r.close(true)
		return
	}
	r.started(s, request)
	if r.total > a.placement().parallel(r) {
		r.fullAt = a.now
	}
	if r.finish(s); !r.any(func(s *shard) bool { return s.owned }) {
		for _, other := range r.shards { // this may have been the last
			other.lookAt = a.now
		}
	}
}

// answered takes in any other reply to the shard's trigger, and reports whether the ledger has moved on from the view.
func (r *run) answered(s *shard, request *Request, reply Reply) (stale bool) {
	a := r.task
	s.sent, s.running, s.changedAt, s.sendAt = nil, false, a.now, a.now
	atLimit := reply.Answer != nil && reply.Answer.Reason == protocol.ReasonLimit
	if s.noRoom = atLimit || (reply.Answer != nil && reply.Answer.Reason == protocol.ReasonFull); !atLimit {
		limitOf(r).leave(r, s, reply.Answer != nil && reply.Answer.Status == protocol.StatusFailure)
	}
	switch {
	case request.Trigger.Position == nil:
		r.answeredByMinimal(s, request, reply)
	case reply.Answer != nil:
		r.answeredByFull(s, request, *reply.Answer)
	case reply.Refusal == nil:
		a.placement().steerRound(s, request.URL, reply.Err)
	case reply.refusedAs(protocol.CodeStaleList):
		stale = true
		if in := a.svc.pool.instance(request.URL); in != nil { // or it is the ledger that is not as it was
			in.checkAt = a.now
		}
	case reply.refusedAs(protocol.CodeShardTotal):
		s.owned, s.lookAt = false, a.now
	case reply.refusedAs(protocol.CodeTooOld):
		request.log(slog.LevelError, "too old", "the run is older than the ledger's retention, and is dropped", "error", reply.Refusal)
		r.close(false)
	default:
		if reply.refusedAs(protocol.CodeUnknownHandler) {
			a.noteBlockage(wire.SpanNoHandler)
		}
		s.refused(a, request, reply.Refusal)
	}
	turnedAway := reply.Answer == nil || (reply.Answer.Status == protocol.StatusBusy && reply.Answer.Reason != protocol.ReasonBackoff)
	if turnedAway && !atLimit && r.total > 1 && s.sendAt > a.now {
		r.probeAt = s.sendAt
	}
	return stale
}

// answeredByFull counts nothing itself. The ledger has the failures and the retry's delay, so a failover resets neither.
func (r *run) answeredByFull(s *shard, request *Request, a protocol.Answer) {
	svc, now := r.task.svc, r.task.now
	after := now + time.Duration(a.RetryAfterMs)*time.Millisecond
	if a.Reason != protocol.ReasonElsewhere {
		s.bounces = 0
	}
	switch {
	case a.Status == protocol.StatusFailure:
		request.report(a)
		r.started(s, request)
		s.avoid, s.sendAt, s.failures, s.last = request.URL, after, a.Failures, svc.cfg.Self.ID
		if svc.pool.local && r.delayFor(s) > 0 {
			s.owned, s.lookAt = false, svc.nextSecond(now)
		}
	case a.Status == protocol.StatusRunning && a.RetryAfterMs == 0:
		s.stay = request.URL
	case a.Status == protocol.StatusRunning:
		s.owned, s.running, s.lookAt = false, true, svc.nextSecond(now)
	case a.Reason == protocol.ReasonElsewhere:
		s.avoid = request.URL
		s.bounces++
	case a.Reason == protocol.ReasonBackoff:
		r.started(s, request)
		s.sendAt, s.failures = after, a.Failures
		if svc.pool.local { // whose turn it is depends on where it failed
			s.owned, s.lookAt = false, now
		}
	case a.Reason == protocol.ReasonQueued:
		s.sendAt = after
	case a.Reason == protocol.ReasonLimit:
		s.sendAt = limitOf(r).askAgainAt(request, after)
	case a.Reason == protocol.ReasonEarly:
		s.sendAt, svc.recheckAt = min(after, now+time.Second), 0
	case a.Reason == protocol.ReasonFull:
		r.task.placement().tryAnother(s, request.URL)
	default:
		if a.Reason == protocol.ReasonDatabase {
			r.task.noteBlockage(wire.SpanUnreachable)
		}
		r.task.placement().steerRound(s, request.URL, fmt.Errorf("it is %s: %s %s", a.Status, a.Reason, a.Error))
	}
}

// answeredByMinimal does for a service with no ledger what a ledger would: it counts the failures. A request that may
// have reached the handler counts as one, or a run that always times out would be sent for ever.
func (r *run) answeredByMinimal(s *shard, request *Request, reply Reply) {
	a := protocol.Answer{Status: protocol.StatusFailure, Error: cmp.Or(reply.Err, errors.ErrUnsupported).Error()}
	switch {
	case reply.Answer != nil:
		if a = *reply.Answer; a.Status == protocol.StatusBusy {
			r.task.placement().tryAnother(s, request.URL)
			return
		}
	case reply.Unsent || reply.Status == statusUnavailable:
		r.task.placement().steerRound(s, request.URL, reply.Err)
		return
	case reply.Refusal != nil || (reply.Status >= 300 && reply.Status < 500):
		s.refused(r.task, request, reply.problem())
		return
	}
	r.started(s, request)
	switch a.Status {
	case protocol.StatusFailure:
		s.failures++
		backoff := max(a.RetryAfterMs, request.Trigger.BackoffMs(s.failures))
		s.avoid, s.sendAt = request.URL, r.task.now+time.Duration(backoff)*time.Millisecond
		if s.failures > request.Trigger.RetryCount {
			a.Outcome = protocol.Failed
			r.finish(s)
		}
	case protocol.StatusRunning:
		s.stay, s.sendAt = request.URL, r.task.now+time.Second
	default:
		r.finish(s)
	}
	request.report(a)
}

// started notes that the request has met an attempt, its own or another's, and so begins a new round.
func (r *run) started(s *shard, request *Request) {
	r.startedAt, r.probeAt, s.tried, s.rounds = cmp.Or(r.startedAt, request.svc.instant(request.sentAt)), 0, nil, 0
}

// refused spends no retry: during a rolling deploy another instance may have the handler.
func (s *shard) refused(a *assignment, request *Request, cause error) {
	rounds := s.rounds
	if a.placement().tryAnother(s, request.URL); s.rounds > rounds {
		request.log(slog.LevelError, "refused", "no executor takes the run; it will be sent again", "error", cause)
		if a.past(cmp.Or(request.Trigger.DueAt, request.Trigger.TriggerTime), a.cfg.MisfireAfter/2) {
			request.tellEnding(Ending{Failed: true, Refused: true, Error: fmt.Sprint("no executor takes the run: ", cause)})
		}
	}
}
