package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
)

// stallAfter is the gap between reads of the database from which the bridge counts as having been away.
const stallAfter = 5 * time.Second

// watcher reads the open hand-overs for all followers at once, and adopts those of a bridge that has gone.
type watcher struct {
	b *Bridge
	// following ends, by letGo, when the bridge leaves its jobs to the next one.
	following context.Context
	letGo     context.CancelFunc
	adopted   sync.WaitGroup

	mu        sync.Mutex
	followers map[int64]*follower
	// holding has the task of each follower that holds one.
	holding map[int64]string
	// Callbacks could be stored from steadyFrom until readAt, as far as the bridge knows.
	steadyFrom, readAt time.Time
}

func newWatcher(b *Bridge) *watcher {
	w := &watcher{b: b, followers: map[int64]*follower{}, holding: map[int64]string{}}
	w.following, w.letGo = context.WithCancel(context.Background())
	return w
}

func (w *watcher) run(ctx context.Context) {
	defer w.adopted.Wait()
	defer w.letGo()
	for tick := time.Tick(w.b.cfg.pace.watch); ctx.Err() == nil; idle.Until(ctx, tick) {
		if err := w.round(ctx); err != nil {
			w.b.log.Debug("could not read the hand-overs", "error", err) // the ledger logs an outage
		}
	}
}

// glance is what the watcher reads of a hand-over that is open, or has been kept for long enough.
type glance struct {
	jobID    int32
	logID    int64
	follower string
	// reported: it has a result. ended: its attempt has. orphan: its follower's lease has run out.
	reported, ended, orphan, expired bool
}

func (w *watcher) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	s := w.b.store
	var rows []glance
	query := "SELECT job_id, log_id, follower, code <> 0, " + attemptEnded + ", NOT EXISTS (SELECT 1 FROM nacron_executor e WHERE e.env = h.env " +
		"AND e.executor_id = h.follower AND e.lease_until >= " + s.Now() + "), kept_until <> 0 FROM nacron_xxl_handover h WHERE env = ? AND kept_until < (SELECT " + s.Now() + ")"
	err := s.EachRow(ctx, query, []any{s.env}, func(scan func(...any) error) error {
		var g glance
		err := scan(&g.jobID, &g.logID, &g.follower, &g.reported, &g.ended, &g.orphan, &g.expired)
		rows = append(rows, g)
		return err
	})
	if err != nil {
		return err
	}
	w.share(rows)
	for _, g := range rows {
		switch {
		case g.expired:
			_, err = s.Exec(ctx, "DELETE FROM nacron_xxl_handover"+oneHandover, s.env, g.jobID, g.logID)
		case g.orphan && g.follower != s.self && w.following.Err() == nil: // the next round follows it, if this bridge has won
			_, err = s.Exec(ctx, "UPDATE nacron_xxl_handover SET follower = ?"+oneHandover+" AND follower = ?", s.self, s.env, g.jobID, g.logID, g.follower)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// share wakes each follower whose row has news or is not this bridge's any more, and gives one to each row that lacks it.
func (w *watcher) share(rows []glance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.readAt) > stallAfter {
		w.steadyFrom = time.Now()
	}
	w.readAt = time.Now()
	quiet := map[int64]bool{}
	for _, g := range rows {
		if g.expired || g.follower != w.b.store.self {
			continue
		}
		quiet[g.logID] = !g.reported && (!g.ended || w.holding[g.logID] != "")
		if w.followers[g.logID] == nil && w.following.Err() == nil {
			f := w.add(g.logID)
			w.adopted.Go(func() {
				defer w.dismiss(f)
				f.adopt()
			})
		}
	}
	for logID, f := range w.followers {
		if !quiet[logID] {
			idle.Wake(f.news)
		}
	}
}

// add needs w.mu.
func (w *watcher) add(logID int64) *follower {
	f := &follower{b: w.b, logID: logID, news: make(chan struct{}, 1)}
	w.followers[logID] = f
	return f
}

// enlist comes before a hand-over's record, which would otherwise be adopted.
func (w *watcher) enlist(logID int64) *follower {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.add(logID)
}

// dismiss is called when a follower has its answer. One that holds its task goes on in the background.
func (w *watcher) dismiss(f *follower) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !f.holds || w.following.Err() != nil {
		delete(w.followers, f.logID)
		delete(w.holding, f.logID)
		return
	}
	w.holding[f.logID] = f.row.trigger.TaskID
	w.adopted.Go(func() {
		defer w.dismiss(f)
		f.hold()
		f.holds = false
	})
}

// heldFor counts the task's handlers that have outlasted their attempts, of those that this bridge follows.
func (w *watcher) heldFor(taskID string) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, held := range w.holding {
		if held == taskID {
			n++
		}
	}
	return n
}

// tell has a hand-over read again now, if this bridge follows it.
func (w *watcher) tell(logID int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f := w.followers[logID]; f != nil {
		idle.Wake(f.news)
	}
}

// unsettle notes that a callback has been turned away.
func (w *watcher) unsettle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steadyFrom = time.Now()
}

// steadyFor is how long the bridge has been able to take callbacks. No silence from before that is held against a job.
func (w *watcher) steadyFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.readAt) > stallAfter {
		return 0
	}
	return time.Since(w.steadyFrom)
}
