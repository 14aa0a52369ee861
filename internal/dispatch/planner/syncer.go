package planner

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	syncsAtOnce = 2
	// syncTimeout doubles with each failure in a row, so that a slow ledger still gets to answer.
	syncTimeout  = 1500 * time.Millisecond
	maxDoublings = 3
	// listFreshFor: only a list confirmed this recently may say that a task has been removed.
	listFreshFor = 5 * time.Second
	// pollEvery is how often the ledger is asked which tasks have pending entries, if no sync is going anyway.
	pollEvery = 2 * time.Second
	// maxNamed is the most runs that one task's part of a sync names.
	maxNamed = 2*maxOpen + maxDone + offersPerSync + wire.MaxPending + 1
	// rowsPerSync is about how many records one sync has the ledger read.
	rowsPerSync = 20_000
)

var errMismatch = errors.New("the answer does not match the request")

// syncer gathers the tracks of one service that need its ledger into few requests.
type syncer struct {
	asking   []*track
	syncs    int
	failures int
	resumeAt time.Duration
	// trouble is why the last sync failed, if it did.
	trouble error
	// listed: the ledger has said which tasks it has from these lists.
	listed bool
	pollAt time.Duration
	// ledgerless: the executors have said that they have no database, and so no clock to go by.
	ledgerless bool
}

// sendSyncs returns when it is to be called again.
func (s *service) sendSyncs() time.Duration {
	if s.level != Full || !s.reachable() || !s.sure() {
		return Never
	}
	for s.syncs < syncsAtOnce {
		wantsList := !s.listed && s.syncs == 0 && s.p.certain()
		if next := min(s.recheckAt, s.pollAt); len(s.asking) == 0 && !wantsList && next > s.p.now {
			return next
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
	targets, trusted := s.targets(nil, nil)
	route := task.RouteHash // one instance for each dispatcher keeps a connection warm
	if !trusted {
		route = task.RouteRandom
	}
	r := &Request{URL: s.route(route, s.p.cfg.Self.ID, 0, targets),
		Timeout: syncTimeout << min(s.failures, maxDoublings), Sync: &wire.Sync{Env: s.p.cfg.Env}, svc: s, sentAt: s.p.now, era: s.ledger.era}
	if wantsList {
		for _, l := range s.p.lists {
			r.Sync.Sources = append(r.Sync.Sources, l.source(s.name))
		}
	}
	if r.Sync.Pending = s.p.now >= s.pollAt-pollEvery/2; r.Sync.Pending {
		s.pollAt = s.p.now + pollEvery
	}
	runs, bytes, rows, lists := 0, 0, 0, append(s.holdLists(), s.askEnds()...)
	for len(s.asking) > 0 && len(r.tracks)+len(lists) < wire.MaxSyncTasks && runs <= wire.MaxSyncRuns-maxNamed &&
		bytes < protocol.MaxRequestBytes/4 && rows < rowsPerSync {
		t := s.asking[0]
		s.asking = s.asking[1:]
		ask := t.compose()
		r.tracks, r.Sync.Tasks = append(r.tracks, t), append(r.Sync.Tasks, ask)
		runs, bytes, rows = runs+ask.Named(), bytes+bulk(ask), rows+t.rows()
	}
	r.Sync.Tasks = append(r.Sync.Tasks, lists...)
	s.syncs++
	s.p.requests = append(s.p.requests, r)
}

// bulk is the size of what may be large in a task's part of a sync.
func bulk(ask wire.TaskSync) (bytes int) {
	if ask.Report != nil {
		for _, period := range ask.Report.Periods {
			bytes += len(period.Schedule)
		}
	}
	for _, r := range ask.Requests {
		if bytes += len(r.Params); r.Parent != nil {
			for _, result := range r.Parent.Results {
				bytes += len(result) + 1
			}
		}
	}
	return bytes
}

func (s *service) synced(r *Request, reply Reply) {
	s.syncs--
	for _, t := range r.tracks {
		t.asking = false
		t.touch()
	}
	answer := reply.Sync
	if !answers(answer, r.Sync) {
		s.syncFailed(r, reply)
		return
	}
	in := s.instance(r.URL)
	if in != nil && in.Level == Full && !in.ours { // it was the last resort, and may have another database
		s.doubt(r.URL)
		s.resumeAt = max(s.resumeAt, s.p.now+pause(0))
		return
	}
	if r.era != s.ledger.era || (in != nil && in.other != nil) || s.contradicts(r, answer) {
		return
	}
	s.heard(r, answer)
	s.ledger.heardAt = s.p.now
	for i, t := range r.tracks {
		t.learn(r, r.Sync.Tasks[i], answer, answer.Tasks[i])
	}
	s.learnRivals(answer.Tasks[len(r.tracks):], answer.Now)
	s.learnEnds(answer.Tasks[len(r.tracks):], answer.Now)
	for i, source := range r.Sync.Sources {
		s.listed = true
		s.p.adopt(s, s.p.lists[i], answer.Scheduled[source])
	}
	for _, id := range answer.Pending {
		if j := s.p.jobs[id]; j != nil {
			s.announcePending(j, r)
		}
	}
}

func answers(answer *wire.SyncAnswer, ask *wire.Sync) bool {
	return answer != nil && slices.EqualFunc(answer.Tasks, ask.Tasks, func(state wire.TaskState, t wire.TaskSync) bool { return state.TaskID == t.TaskID })
}

// heard takes in what any answer says of the service.
func (s *service) heard(r *Request, answer *wire.SyncAnswer) {
	s.failures, s.trouble, s.ledgerless = 0, nil, false
	s.behind = min(max(answer.Instances, 0), limits.MaxShards)
	s.measureClock(r.sentAt, answer.Now)
}

// contradicts reports whether the answer has less of a task than an earlier one had, and then has its instance checked.
// A task that is off may have been pruned.
func (s *service) contradicts(r *Request, answer *wire.SyncAnswer) bool {
	for i, t := range r.tracks {
		old, state := t.state, answer.Tasks[i]
		if old != nil && old.Definition != off && (state.Revision < old.Revision || state.Settled < old.Settled) {
			s.ledger.note(fact{taskID: t.job.id, at: s.instant(s.p.now), revision: old.Revision, settled: old.Settled})
			s.doubt(r.URL)
			t.askAfter = s.p.now + 250*time.Millisecond
			return true
		}
	}
	return false
}

// announcePending has the job's track read its pending entries, unless the sync that told of them did.
func (s *service) announcePending(j *job, r *Request) {
	for _, t := range j.tracks {
		if i := slices.Index(r.tracks, t); t.svc == s && t.cast == nil && t.rank != outsider && (i < 0 || !r.Sync.Tasks[i].Pending) {
			t.lookPending()
		}
	}
}

func (s *service) syncFailed(r *Request, reply Reply) {
	cause := reply.problem()
	if cause == nil {
		cause = errMismatch
	}
	s.trouble = cause
	if s.ledgerless = reply.Refusal != nil && reply.Refusal.Code == protocol.CodeUnsupported; s.ledgerless && !s.needsLedger() {
		s.resumeAt = s.p.now + shunFor
		s.clockStepped()
		return
	}
	s.distrust(r.URL, cause)
	if _, trusted := s.targets(nil, nil); !trusted || s.failures >= len(s.instances) {
		s.resumeAt = s.p.now + pause(s.failures)
		s.p.notice(slog.LevelError, "sync "+s.name, "cannot read the ledger, so runs may wait", "service", s.name, "instance", r.URL, "error", cause)
	}
	s.failures++
}

func (s *service) needsLedger() bool {
	for t := range s.tracks {
		if t.cast == nil {
			return true
		}
	}
	return false
}

// pause is the wait after n rounds in which every instance was tried.
func pause(n int) time.Duration { return min(100*time.Millisecond<<min(n, 4), time.Second) }
