package metrics

import (
	"cmp"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// cause says why a trigger came to nothing.
type cause string

const (
	unanswered cause = "unanswered"
	refused    cause = "refused"
	full       cause = "full"
	database   cause = "database"
)

var causes = []cause{unanswered, refused, full, database}

// Count takes in a request that was sent at sentAt, and its reply. It counts only what that very request did, which
// is what lets the series of several dispatchers be summed.
func (m *Meter) Count(r *planner.Request, reply planner.Reply, sentAt time.Time) {
	switch {
	case m == nil:
	case r.Trigger != nil:
		m.find(r.Trigger.TaskID).triggered(r.Trigger, reply, sentAt)
	case r.Sync != nil && reply.Sync != nil && len(reply.Sync.Tasks) == len(r.Sync.Tasks):
		m.synced(r.Sync, reply.Sync)
	}
}

func (e entry) triggered(t *protocol.Trigger, reply planner.Reply, sentAt time.Time) {
	s, a := e.service, reply.Answer
	switch {
	case reply.Refusal != nil:
		// These two only tell a dispatcher to read the ledger again.
		if code := reply.Refusal.Code; code != protocol.CodeStaleList && code != protocol.CodeShardTotal {
			s.errors[refused].Inc()
		}
	case a == nil:
		s.errors[unanswered].Inc()
	case a.Status == protocol.StatusBusy && a.Reason == protocol.ReasonFull:
		s.errors[full].Inc()
	case a.Status == protocol.StatusBusy && a.Reason == protocol.ReasonDatabase:
		s.errors[database].Inc()
	case t.Broadcast: // it is answered before it has run
	case a.Status == protocol.StatusSkipped:
		if !a.Repeated {
			s.skipped(a.Reason, 1)
		}
	case a.Status == protocol.StatusSuccess:
		s.attempted(t, a, resultSuccess, sentAt)
		s.runs[protocol.Succeeded].Inc()
		e.shardSucceeded(t)
	case a.Status == protocol.StatusFailure && a.Outcome == protocol.Cancelled:
		s.attempted(t, a, protocol.ReasonSuperseded, sentAt)
		s.runs[protocol.Cancelled].Inc()
	case a.Status == protocol.StatusFailure:
		known := s.attempts[a.Reason] != nil && a.Reason != resultSuccess
		if s.attempted(t, a, either(known, a.Reason, protocol.ReasonError), sentAt); a.Outcome != "" {
			s.runs[protocol.Failed].Inc()
		}
	case a.Status == protocol.StatusDuplicated && a.StartedAt != 0:
		s.attempted(t, a, protocol.ReasonSuperseded, sentAt)
	}
}

func (s *service) attempted(t *protocol.Trigger, a *protocol.Answer, result protocol.Reason, sentAt time.Time) {
	s.attempts[result].Inc()
	switch {
	case t.Position == nil: // with no ledger, the request lasts as long as the attempt
		s.duration.Observe(time.Since(sentAt).Seconds())
	case a.StartedAt == 0: // this request only found that the attempt was lost
	default:
		s.duration.Observe(float64(max(0, a.DurationMs)) / 1000)
		// A run that may wait for upstream runs or for a limit does so by intent.
		if a.Attempt == 1 && a.Status != protocol.StatusDuplicated && scheduled(t) && len(t.Upstream) == 0 && t.Limit == nil {
			s.lateness.Observe(float64(max(0, a.StartedAt-cmp.Or(t.DueAt, t.TriggerTime))) / 1000)
		}
	}
}

func (s *service) skipped(reason protocol.Reason, runs int64) {
	if byReason := s.skips[reason]; byReason != nil {
		byReason.Add(float64(runs))
	}
	s.runs[protocol.Skipped].Add(float64(runs))
}

// scheduled is false for a child's or a requested run, whose instant may be long past by intent.
func scheduled(t *protocol.Trigger) bool {
	return wire.KindOfRun(t.BatchID) == wire.KindScheduled
}

func (e entry) shardSucceeded(t *protocol.Trigger) {
	now := time.Now().UnixMilli()
	e.service.success.note(now)
	if e.success == nil {
		return
	}
	if t.ShardTotal <= 1 || e.success.completes(t.BatchID[:max(0, strings.LastIndex(t.BatchID, "#"))], t.ShardTotal) {
		e.success.note(now)
	}
}
