package ledger

import (
	"context"
	"sync"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// AtWork knows the runs that this process has a claim, an attempt or a handler for. An attempt of its own that is open in
// the ledger and not among them can only have lost the record of its end. The zero value is ready for use.
type AtWork struct {
	mu   sync.Mutex
	runs map[runKey]int
}

type runKey struct {
	taskID string
	rules.Key
}

// Enter must come before the claim.
func (w *AtWork) Enter(taskID string, k rules.Key) (leave func()) {
	count := func(change int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.runs == nil {
			w.runs = map[runKey]int{}
		}
		run := runKey{taskID, k}
		if w.runs[run] += change; w.runs[run] == 0 {
			delete(w.runs, run)
		}
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

// During returns work, made to count until it returns.
func (w *AtWork) During(taskID string, k rules.Key, work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		defer w.Enter(taskID, k)()
		return work(ctx)
	}
}

func (w *AtWork) has(taskID string, k rules.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[runKey{taskID, k}] > 0
}

// Disown has write end the attempts of the book that the executor has done with. If that fails, the next read finds them.
func (w *AtWork) Disown(b *rules.Records, executor string, m rules.Moment, write func(context.Context, rules.Op) error) {
	for _, op := range b.Forgotten(executor, w.has, m) {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), syncWriteWait)
			defer cancel()
			_ = write(ctx, op)
		}()
	}
}
