package planner

import (
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Request is one call to an executor: a trigger, a sync, or with neither a probe of its info route.
type Request struct {
	// URL is the instance's, up to and including its path prefix, or [LocalURL].
	URL string
	// Timeout is 0 for none.
	Timeout time.Duration
	Trigger *protocol.Trigger
	Sync    *wire.Sync

	svc    *service
	sentAt time.Duration
	// tracks are those of Sync.Tasks, in order, or the one of Trigger.
	tracks []*track
	// readings, in place of tracks, are what Sync asks for the steps of workflows.
	readings []*reading
	// part is that of Trigger's batch ID.
	part string
	// generation is that of the service's ledger when it was sent. check is set if Sync asks which ledger the instance has.
	generation int
	check      *check
	// counted: it takes up one of the service's places for triggers.
	counted bool
}

// The HTTP statuses that a proxy gives for an executor that it cannot reach.
const (
	statusBadGateway     = 502
	statusUnavailable    = 503
	statusGatewayTimeout = 504
)

// Reply is what came of a [Request]. It has the answer for the kind of request, or a Refusal, or Err.
type Reply struct {
	Answer  *protocol.Answer
	Sync    *wire.SyncAnswer
	Info    *wire.Info
	Refusal *protocol.Refusal

	Err error
	// Unsent says that no connection was made, so nothing can have started.
	Unsent bool
	// Status is the HTTP status of an answer that could not be understood, or 0 if none came.
	Status int
}

func (r Reply) problem() error {
	if r.Refusal != nil {
		return r.Refusal
	}
	return r.Err
}

func (r Reply) refusedAs(code protocol.Code) bool { return r.Refusal != nil && r.Refusal.Code == code }

// log logs about a trigger. Notices of one kind, if it has one, share a key for each task.
func (r *Request) log(level slog.Level, kind, message string, attrs ...any) {
	r.tracks[0].task.log(level, kind, message, append([]any{"batchId", r.Trigger.BatchID, "instance", r.URL}, attrs...)...)
}

// report logs what a trigger has done, and tells of it if that ends its shard.
func (r *Request) report(a protocol.Answer) {
	switch {
	case a.Status == protocol.StatusSuccess:
		r.log(slog.LevelDebug, "", "the run succeeded", "durationMs", a.DurationMs)
	case a.Status == protocol.StatusSkipped:
		r.log(slog.LevelWarn, "skipped", "the run was skipped", "reason", a.Reason)
	case a.Status != protocol.StatusFailure:
	case a.Outcome == protocol.Cancelled:
		r.log(slog.LevelWarn, "", "the run was cancelled", "reason", a.Reason)
	case a.Outcome != "":
		r.log(slog.LevelError, "", "the run failed", "reason", a.Reason, "error", a.Error)
	default:
		r.log(slog.LevelWarn, "", "the attempt failed, and the run will be retried", "reason", a.Reason, "error", a.Error)
	}
	r.tellIfEnded(a)
}

// tellIfEnded counts a duplicate as a success, since that is how a standby learns of one.
func (r *Request) tellIfEnded(a protocol.Answer) {
	succeeded := a.Outcome == protocol.Succeeded ||
		(a.Outcome == "" && (a.Status == protocol.StatusSuccess || a.Status == protocol.StatusDuplicated))
	if succeeded || a.Outcome == protocol.Failed {
		r.tellEnding(Ending{Failed: !succeeded, Error: a.Error})
	}
}

// tellEnding tells only of what no ledger keeps. A trigger to a ledger has a position.
func (r *Request) tellEnding(e Ending) {
	if a := &r.tracks[0].task; a.cfg.Ended != nil && r.Trigger.Position == nil {
		e.Service, e.TaskID, e.First = a.svc.name, a.job.id, a.rank == 0
		e.BatchID, e.TriggerTime = r.Trigger.BatchID, r.Trigger.TriggerTime
		a.cfg.Ended(e)
	}
}
