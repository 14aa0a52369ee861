package monitor

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// measuresPerLook bounds the tasks whose successes one look reads, since each takes a request.
const measuresPerLook = 10

// progress is what is known of whether one task's runs come to an end.
type progress struct {
	// unsettled is the first instant that the dispatchers have not finished with. A run that hangs stays there.
	unsettled int64
	// scheduled and requested are the oldest of each sort that are at work.
	scheduled, requested health.Working
	recent               []wire.RunSummary
}

func (p *progress) oldest() *health.Working {
	if p.scheduled.StartedAt == 0 || (p.requested.StartedAt != 0 && p.requested.StartedAt < p.scheduled.StartedAt) {
		return &p.requested
	}
	return &p.scheduled
}

// doubtful says that the task is worth reading more often than once a minute.
func (p *progress) doubtful() bool {
	return p != nil && (p.scheduled.StartedAt != 0 || slices.ContainsFunc(p.recent, func(r wire.RunSummary) bool { return r.Reason == protocol.ReasonReplaced }))
}

func (s *serviceWatch) progressOf(taskID string) *progress {
	if s.progress[taskID] == nil {
		s.progress[taskID] = &progress{}
	}
	return s.progress[taskID]
}

func atWork(run *wire.RunState) bool {
	return run != nil && run.Outcome == "" && slices.ContainsFunc(run.Shards, func(s wire.ShardState) bool { return s.Running })
}

// keep replaces *w with what has been read, unless that is the same run, which may have been measured.
func keep(w *health.Working, read health.Working) {
	if w.BatchID != read.BatchID {
		*w = read
	}
}

// learnProgress takes in the scheduled runs that were read of a task.
func (s *serviceWatch) learnProgress(w *watched, state wire.TaskState) {
	p, oldest := s.progressOf(w.ID), health.Working{}
	if p.unsettled = state.Next; w.FixedDelay == 0 {
		p.unsettled = s.next(w.Entry, state.Settled)
	}
	for i := range state.Runs {
		if run := &state.Runs[i]; atWork(run) && (oldest.StartedAt == 0 || run.StartedAt < oldest.StartedAt) {
			oldest = health.Working{BatchID: protocol.BatchID{TaskID: w.ID, TriggerTime: run.TriggerTime}.String(), StartedAt: run.StartedAt}
		}
	}
	keep(&p.scheduled, oldest)
}

// readReplaced reads the latest runs of those of the tasks whose runs cancel each other.
func (s *serviceWatch) readReplaced(ctx context.Context, some []*watched) error {
	replaces := func(w *watched) bool { return w.Overlap == task.OverlapReplace }
	recent, err := s.recent(ctx, some, 2*health.ReplacedInARow, replaces)
	for _, w := range some {
		if err == nil && replaces(w) {
			s.progressOf(w.ID).recent = recent[w.ID]
		}
	}
	return err
}

// measure reads how long the tasks usually take whose runs have been at work for long. It also forgets what is no
// longer read of a task.
func (s *serviceWatch) measure(ctx context.Context, c *Catalog) error {
	left := measuresPerLook
	for id, p := range s.progress {
		e := c.Find(id)
		if e == nil || e.ExecutorService != s.service {
			delete(s.progress, id)
			continue
		}
		if e.Overlap != task.OverlapReplace || !followsSchedule(e) {
			p.recent = nil
		}
		if !followsSchedule(e) {
			p.scheduled = health.Working{}
		}
		w := p.oldest()
		if left == 0 || w.Measured || !health.LastsLong(e.Def, *w, s.now(), s.clock.overdueAfter) {
			continue
		}
		left--
		answer, err := s.services.history(ctx, s.service, wire.History{Runs: &wire.RunsQuery{TaskID: id, Outcome: protocol.Succeeded, Limit: defaultPage}})
		if err != nil {
			return err
		}
		w.Measured, w.LongestMs = true, -1
		for _, run := range answer.Runs {
			if run.StartedAt != 0 {
				w.LongestMs = max(w.LongestMs, run.FinishedAt-run.StartedAt)
			}
		}
	}
	return nil
}

// recent returns the latest runs of those of the tasks that are wanted, and asks nothing if none is.
func (s *serviceWatch) recent(ctx context.Context, some []*watched, count int, wanted func(*watched) bool) (map[string][]wire.RunSummary, error) {
	q := wire.RecentQuery{Count: count}
	for _, w := range some {
		if wanted(w) {
			q.TaskIDs = append(q.TaskIDs, w.ID)
		}
	}
	if q.TaskIDs == nil {
		return nil, nil
	}
	answer, err := s.services.history(ctx, s.service, wire.History{Recent: &q})
	return answer.Recent, err
}
