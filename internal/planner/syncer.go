package planner

import (
	"errors"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/routing"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
)

const (
	syncsAtOnce = 2
	// syncTimeout doubles with each failure in a row, so that a slow ledger still gets to answer.
	syncTimeout  = 1500 * time.Millisecond
	maxDoublings = 3
	// listFreshFor: only a list confirmed this recently may say that a task has been removed.
	listFreshFor = 5 * time.Second
)

// syncer gathers the tracks of one service that need its ledger into few requests.
type syncer struct {
	asking   []*track
	syncs    int
	failures int
	resumeAt time.Duration
	// listed: the ledger has said which tasks it has from this list.
	listed bool
}

// sendSyncs returns when it is to be called again.
func (s *service) sendSyncs() time.Duration {
	if s.level != Full || !s.reachable() {
		return Never
	}
	for s.syncs < syncsAtOnce {
		wantsList := !s.listed && s.syncs == 0 && s.p.complete && s.p.now-s.p.confirmed < listFreshFor
		if len(s.asking) == 0 && !wantsList && s.recheckAt > s.p.now {
			return s.recheckAt
		}
		if s.resumeAt > s.p.now {
			return s.resumeAt
		}
		if len(s.asking) == 0 && s.syncs > 0 {
			break
		}
		s.sendSync(wantsList)
	}
	return Never
}

func (s *service) sendSync(wantsList bool) {
	targets, trusted := s.targets(nil)
	route := task.RouteHash // one instance for each dispatcher keeps a connection warm
	if !trusted {
		route = task.RouteRandom
	}
	r := &Request{URL: targets[routing.Pick(route, s.p.cfg.Self.ID, 0, targets, s.p.random)].URL,
		Timeout: syncTimeout << min(s.failures, maxDoublings), Sync: &protocol.Sync{Env: s.p.cfg.Env}, svc: s, sentAt: s.p.now}
	if wantsList {
		r.Sync.Sources = []string{s.p.source(s.name)}
	}
	runs, bytes := 0, 0
	for len(s.asking) > 0 && len(r.tracks) < protocol.MaxSyncTasks && runs <= protocol.MaxSyncRuns-maxOpen && bytes < protocol.MaxRequestBytes/4 {
		t := s.asking[0]
		s.asking = s.asking[1:]
		ask := t.compose()
		r.tracks, r.Sync.Tasks = append(r.tracks, t), append(r.Sync.Tasks, ask)
		runs += len(ask.Runs) + len(ask.Cancel)
		if ask.Report != nil {
			for _, period := range ask.Report.Periods {
				bytes += len(period.Schedule)
			}
		}
	}
	s.syncs++
	s.p.requests = append(s.p.requests, r)
}

func (s *service) synced(r *Request, reply Reply) {
	s.syncs--
	for _, t := range r.tracks {
		t.asking = false
		t.touch()
	}
	answer := reply.Sync
	if answer == nil || len(answer.Tasks) != len(r.tracks) {
		s.syncFailed(r, reply)
		return
	}
	s.failures = 0
	s.measureClock(r.sentAt, answer.Now)
	for i, t := range r.tracks {
		t.learn(r, r.Sync.Tasks[i], answer, answer.Tasks[i])
	}
	if r.Sync.Sources != nil {
		s.listed = true
		s.p.adopt(s, answer.Scheduled[r.Sync.Sources[0]])
	}
}

func (s *service) syncFailed(r *Request, reply Reply) {
	cause := reply.problem()
	if cause == nil {
		cause = errors.New("the answer does not match the request")
	}
	s.distrust(r.URL, cause)
	if _, trusted := s.targets(nil); !trusted || s.failures >= len(s.instances) {
		s.resumeAt = s.p.now + pause(s.failures)
		s.p.notice(slog.LevelError, "sync "+s.name, "cannot read the ledger, so runs may wait", "service", s.name, "instance", r.URL, "error", cause)
	}
	s.failures++
}

// pause is the wait after n rounds in which every instance was tried.
func pause(n int) time.Duration { return min(100*time.Millisecond<<min(n, 4), time.Second) }
