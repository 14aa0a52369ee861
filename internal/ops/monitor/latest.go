package monitor

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// latestRun follows a task's latest scheduled run to its outcome. It is kept only for a task whose instants are far
// apart: of any other, the next is soon overdue if this one is stuck.
type latestRun struct {
	// instant is 0 if there is nothing to follow.
	instant int64
	// aliveAt is when it was last seen at work, or when its next attempt is due.
	aliveAt int64
	// skipped is set if it was given up for being late.
	skipped protocol.Reason
	// done is the instant of the last one that needs no following.
	done int64
}

// learn is given the latest instant that has a record, and the runs that were read.
func (l *latestRun) learn(instant int64, runs []wire.RunState, at int64) {
	if instant == l.done {
		return
	}
	if instant != l.instant {
		l.instant, l.aliveAt, l.skipped = instant, at, ""
	}
	i := slices.IndexFunc(runs, func(r wire.RunState) bool {
		return r.TriggerTime <= instant && instant <= max(r.TriggerTime, r.Through)
	})
	if i < 0 {
		l.aliveAt = at // the next read asks for it
		return
	}
	switch run := runs[i]; {
	case run.Outcome == protocol.Skipped && (run.Reason == protocol.ReasonMisfire || run.Reason == protocol.ReasonCatchUp):
		l.skipped = run.Reason
	case run.Outcome != "":
		*l = latestRun{done: instant}
	default:
		for _, s := range run.Shards {
			if l.aliveAt = max(l.aliveAt, s.RetryAt); s.Running {
				l.aliveAt = max(l.aliveAt, at)
			}
		}
	}
}

// stuck says why the run is overdue, or returns nil. It is if it was last alive before limit. obstacle is what
// holds the task up now, if anything.
func (l *latestRun) stuck(limit int64, obstacle *api.Wait) *api.Wait {
	switch {
	case l.skipped != "":
		return api.Because(api.Missed, phrase.New("it did not start in time, and was skipped (%s): backfill it if its work is needed", l.skipped))
	case l.instant == 0 || l.aliveAt >= limit:
		return nil
	case obstacle != nil:
		return obstacle
	}
	return api.Because(api.Undelivered, phrase.New("no executor has started its next attempt"))
}

// forgetMadeUp stops following the skipped runs for which a backfill, or a later run on request, has succeeded.
func (s *serviceWatch) forgetMadeUp(ctx context.Context, some []*watched) error {
	recent, err := s.recent(ctx, some, 4, func(w *watched) bool { return w.latest.skipped != "" })
	for _, w := range some {
		if slices.ContainsFunc(recent[w.ID], func(r wire.RunSummary) bool {
			return r.Outcome == protocol.Succeeded && r.TriggerTime >= w.latest.instant
		}) {
			w.latest = latestRun{done: w.latest.instant}
		}
	}
	return err
}
