package planner

import (
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	syncsAtOnce = 2
	// syncTimeout doubles with each failure in a row, so that a slow ledger still gets to answer.
	syncTimeout  = 1500 * time.Millisecond
	maxDoublings = 3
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
	queue              []*track
	underWay, failures int
	resumeAt, pollAt   time.Duration
	// lastError is why the last sync failed, if it did.
	lastError error
	// listed: the ledger has said which tasks it has from these lists, last at listedAt.
	listed   bool
	listedAt time.Duration
	// ledgerless: the executors have said that they have no database, and so no clock to go by.
	ledgerless bool
	// timers: the executor that answered the last sync stores entries.
	timers bool
	// entriesAt is the earliest time to report a task for its entry alone.
	entriesAt time.Duration
}

func (y *syncer) timeout() time.Duration { return syncTimeout << min(y.failures, maxDoublings) }

// dueAt returns when the next sync is to go. One must measure the ledger's clock by recheckAt.
func (y *syncer) dueAt(now, recheckAt time.Duration, wantsList bool) time.Duration {
	switch next := min(recheckAt, y.pollAt); {
	case len(y.queue) == 0 && !wantsList && next > now:
		return next
	case y.resumeAt <= now && len(y.queue) == 0 && y.underWay > 0:
		return Never
	}
	return y.resumeAt
}

// fill gives a sync as many of the queued tracks as it can hold, and after them the service's own questions. An executor
// refuses the whole of a sync that is past a limit, and so would go on refusing all of its tasks.
func (y *syncer) fill(r *Request, own []wire.TaskSync) {
	if r.Sync.Pending = r.sentAt >= y.pollAt-pollEvery/2; r.Sync.Pending {
		y.pollAt = r.sentAt + pollEvery
	}
	runs, bytes, rows := 0, 0, 0
	for len(y.queue) > 0 && len(r.tracks)+len(own) < wire.MaxSyncTasks && runs <= wire.MaxSyncRuns-maxNamed &&
		bytes < protocol.MaxRequestBytes/4 && rows < rowsPerSync {
		t := y.queue[0]
		ask := t.compose()
		y.queue, r.tracks, r.Sync.Tasks = y.queue[1:], append(r.tracks, t), append(r.Sync.Tasks, ask)
		runs, bytes, rows = runs+ask.Named(), bytes+bulk(ask), rows+t.rows()
	}
	if len(y.queue) == 0 {
		y.queue = nil // its array may have had room for every track
	}
	r.Sync.Tasks = append(r.Sync.Tasks, own...)
	y.underWay++
}

// ended has a sync's tracks planned, whatever came of it.
func (y *syncer) ended(r *Request) {
	y.underWay--
	for _, t := range r.tracks {
		t.task.asking = false
		t.task.touch()
	}
}

// bulk is the size of what may be large in a task's part of a sync.
func bulk(ask wire.TaskSync) (bytes int) {
	if ask.Report != nil {
		bytes += entryBulk(ask.Report.Entry)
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

func answers(answer *wire.SyncAnswer, ask *wire.Sync) bool {
	return answer != nil && slices.EqualFunc(answer.Tasks, ask.Tasks, func(state wire.TaskState, t wire.TaskSync) bool { return state.TaskID == t.TaskID })
}

// pause is the wait after n rounds in which every instance was tried.
func pause(n int) time.Duration { return min(100*time.Millisecond<<min(n, 4), time.Second) }
