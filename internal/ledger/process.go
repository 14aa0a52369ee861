package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// DefaultLease and a dispatcher's next look keep a takeover within 15 s. It is renewed four times a lease.
	DefaultLease = 8 * time.Second
	// PruneChunk is how many records one statement or script deletes.
	PruneChunk = 500
	// DeadExecutorMs is how long the lease of an executor that died is kept.
	DeadExecutorMs = 3_600_000
)

// ErrStopped is the error of a write that comes after the lease was given up.
var ErrStopped = errors.New("the ledger has stopped")

// Config says which ledger to open, and as whom.
type Config struct {
	Env string
	// Instance is the address by which people know this process.
	Instance  string
	Retention time.Duration
	Logger    *slog.Logger
	// Lease is set by tests alone.
	Lease time.Duration
}

// Process is what a store and the attempts on it both know of the executor that they are in.
type Process struct {
	Config
	// ID is new at each start, so that a restarted process does not inherit its predecessor's attempts.
	ID      string
	Health  Health
	Stopped chan struct{}
	// UnderWay holds each *Attempt that is not closed, and Load counts those and the claims.
	UnderWay sync.Map
	Load     atomic.Int32
	Fired    Fired

	// unsettled: see [Timers.OwesSweep].
	unsettled atomic.Bool

	mu sync.Mutex
	// atWork counts the claims, attempts and handlers of each run.
	atWork map[runKey]int
}

type runKey struct {
	taskID string
	rules.Key
}

// NewProcess is for a store that is being opened.
func NewProcess(cfg Config) *Process {
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	return &Process{Config: cfg, ID: rand.Text(), Health: Health{log: cfg.Logger}, Stopped: make(chan struct{}), atWork: map[runKey]int{}}
}

// Self implements [Store] for one that embeds its process.
func (p *Process) Self() *Process { return p }

// HasStopped reports whether Stopped is closed.
func (p *Process) HasStopped() bool {
	select {
	case <-p.Stopped:
		return true
	default:
		return false
	}
}

// Insist repeats try until the store has answered it or has stopped.
func (p *Process) Insist(try func(context.Context) error) error {
	for {
		err := try(context.Background())
		if err == nil {
			return nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-p.Stopped:
			return err
		}
	}
}

// Attempts is an iterator over those that are under way.
func (p *Process) Attempts(yield func(*Attempt) bool) {
	p.UnderWay.Range(func(a, _ any) bool { return yield(a.(*Attempt)) })
}

// StopEvicted stops the handlers here whose attempts were cancelled or taken over. Those elsewhere learn of it as they
// renew their lease.
func (p *Process) StopEvicted(evicted []*rules.Attempt) {
	for _, row := range evicted {
		for a := range p.Attempts {
			if a.Row.BatchID == row.BatchID && a.Row.Number == row.Number {
				a.Stop(ErrOusted)
			}
		}
	}
}

// StopAndCancel stops a run's attempts before write cancels it. They record nothing meanwhile, or the run would fail.
func (p *Process) StopAndCancel(id protocol.BatchID, write func() error) error {
	for _, a := range slices.Collect(p.Attempts) {
		if a.Trigger.TaskID == id.TaskID && a.Row.Time == id.TriggerTime && a.Row.Part == id.Part &&
			(!id.Sharded || a.Row.Shard == id.Shard) && a.cancelling.TryRLock() {
			defer a.cancelling.RUnlock()
			a.Stop(ErrOusted)
		}
	}
	return write()
}

// enter must come before the claim, or [Disown] could end an attempt that has just been written.
func (p *Process) enter(taskID string, k rules.Key) (leave func()) {
	count := func(change int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		run := runKey{taskID, k}
		if p.atWork[run] += change; p.atWork[run] == 0 {
			delete(p.atWork, run)
		}
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

func (p *Process) isAtWork(taskID string, k rules.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.atWork[runKey{taskID, k}] > 0
}

func (p *Process) allAtWork() map[runKey]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.atWork)
}
