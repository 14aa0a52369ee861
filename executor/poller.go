package executor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// The pause between two polls is pollHurried while timers are likely to come due, pollWaiting while any wait, and
	// otherwise pollEmpty. It ends when the next timer is due, but is never below pollAtMost.
	pollAtMost, pollHurried, pollWaiting, pollEmpty = 10 * time.Millisecond, 25 * time.Millisecond, 200 * time.Millisecond, time.Second
	// awaitCommit is how long polls are hurried after a timer was set here, and awaitMore after one was claimed.
	awaitCommit, awaitMore = time.Second, 250 * time.Millisecond
	// rereadEvery is how often the entry is read of a task whose timers are due, and cannot be fired here.
	rereadEvery = time.Second
	// forgetAfter is how long a task with no waiting timer keeps its queue.
	forgetAfter = time.Minute
	// maxServiceNames is how many an executor learns.
	maxServiceNames = 64
)

// poller finds the tasks that have timers due, and tells their queues. Nothing can tell it of a timer: that exists
// only once its caller's transaction has committed, in any process.
type poller struct {
	*runner
	ledger ledger.Timers
	tags   map[string]string
	// learns: the host registers this executor, under a name that only dispatchers know.
	learns bool
	wake   chan struct{}

	mu           sync.Mutex
	services     map[string]bool
	hurriedUntil time.Time
	// reported: an entry or a name has come since the last poll.
	reported bool

	// queues is for the goroutine of run alone.
	queues map[string]*timerQueue
}

func newPoller(cfg *Config, r *runner, store ledger.TimerStore) *poller {
	return &poller{runner: r, ledger: ledger.Timers{Ledger: *r.ledger, TimerStore: store}, tags: maps.Clone(cfg.Tags),
		learns: cfg.Nacos == nil && !cfg.LocalOnly, wake: make(chan struct{}, 1),
		services: map[string]bool{wire.ServiceName(cfg.Service): true}, queues: map[string]*timerQueue{}}
}

// hurry has the polls come fast for a while.
func (p *poller) hurry(lasting time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.After(p.hurriedUntil) {
		idle.Wake(p.wake)
	}
	if until := now.Add(lasting); until.After(p.hurriedUntil) {
		p.hurriedUntil = until
	}
}

// hear takes a sync that has been written.
func (p *poller) hear(s wire.Sync) {
	news := slices.ContainsFunc(s.Tasks, func(t wire.TaskSync) bool { return t.Report != nil && t.Report.Entry != nil })
	p.mu.Lock()
	if p.learns && s.Service != "" && !p.services[s.Service] && len(p.services) <= maxServiceNames {
		p.services[s.Service], news = true, true
	}
	p.reported = p.reported || news
	p.mu.Unlock()
	if news {
		p.hurry(2 * pollHurried)
	}
}

func (p *poller) run(ctx context.Context) {
	for ctx.Err() == nil {
		pause, err := p.poll(ctx)
		p.mu.Lock()
		if err != nil { // the lease tells of a database that is away
			pause = pollEmpty
			p.log.Debug("could not look for timers that are due", "error", err)
		} else if time.Now().Before(p.hurriedUntil) {
			pause = min(pause, pollHurried)
		}
		p.mu.Unlock()
		idle.For(ctx, pollAtMost)
		select {
		case <-time.After(pause - pollAtMost):
		case <-p.wake:
		case <-ctx.Done():
		}
	}
}

// poll returns how long the next can wait.
func (p *poller) poll(ctx context.Context) (pause time.Duration, err error) {
	p.mu.Lock()
	reported := p.reported
	p.reported = false
	p.mu.Unlock()
	heads, now, err := p.ledger.Heads(ctx, slices.Collect(maps.Keys(p.queues)))
	if err != nil {
		return 0, err
	}
	pause, polled := pollEmpty, time.Now()
	var unread []string
	for taskID, due := range heads {
		if p.queues[taskID] == nil {
			p.queues[taskID] = &timerQueue{poller: p, taskID: taskID}
		}
		q := p.queues[taskID]
		if q.seen, pause = polled, min(pause, pollWaiting); reported {
			q.read = time.Time{}
		}
		if due > now {
			pause = time.Duration(min(pause.Milliseconds(), due-now)) * time.Millisecond
		} else if !q.poke(due) && polled.Sub(q.read) >= rereadEvery {
			unread = append(unread, taskID)
		}
	}
	maps.DeleteFunc(p.queues, func(_ string, q *timerQueue) bool { return polled.Sub(q.seen) > forgetAfter && q.isIdle() })
	entries, err := p.ledger.Entries(ctx, unread)
	for _, taskID := range unread {
		q := p.queues[taskID]
		if h, fires := p.fires(entries[taskID]); fires {
			q.adopt(entries[taskID], h)
			q.poke(heads[taskID])
		} else {
			q.read = polled
		}
	}
	return pause, err
}

// fires returns the handler of a task whose timers are this executor's to fire. Those that nobody fires raise a concern
// at the dispatchers.
func (p *poller) fires(e ledger.TaskEntry) (handler, bool) {
	if !task.HasTags(p.tags, e.Tags) {
		return handler{}, false
	}
	h, err := p.handlers.find(slotTrigger("", e))
	p.mu.Lock()
	defer p.mu.Unlock()
	return h, err == nil && e.Definition != "" && !e.Held && p.services[e.Service]
}
