package conformance

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
)

const (
	// patience is how long a rule waits for something that should happen. It is no measure of speed.
	patience  = 10 * time.Second
	pollEvery = 50 * time.Millisecond
)

// holds are how long a handler sleeps while a rule looks at it. A trial that was too slow to judge by is repeated with
// the next, so that a loaded machine fails no rule.
var holds = []time.Duration{1200 * time.Millisecond, 4 * time.Second, 9 * time.Second}

// trial is one try at a rule, on tasks of its own. What breaks the rule ends the trial with a panic of a *Failure.
type trial struct {
	*caller
	epoch
	ledger *ledger
	hold   time.Duration

	// watched is the attempt that the rule takes to be under way.
	watched *underWay

	counter string
	counts  int
}

func (s *session) judge(ctx context.Context, e entry) {
	for _, hold := range holds {
		calls := &caller{session: s, lenient: e.result.Level == Minimal}
		c := &trial{caller: calls, ledger: &ledger{calls, freshID()}, hold: hold,
			epoch: epoch(time.Now().Add(-15 * time.Minute).Truncate(time.Second).UnixMilli())}
		e.result.Status, e.result.Failure = Passed, c.try(ctx, e.check)
		if e.result.Failure == nil {
			return
		}
		e.result.Status = Failed
		if ctx.Err() != nil || (!c.late && !c.watched.mayHaveEnded()) {
			return
		}
	}
}

func (c *trial) try(ctx context.Context, check func(*trial)) (failure *Failure) {
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithCancel(ctx)
	defer cancel()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Failure:
			failure = cause
		default:
			panic(cause)
		}
	}()
	check(c)
	return nil
}

func freshID() string { return "conformance." + strings.ToLower(rand.Text()[:12]) }

// task returns the ID of a new task.
func (c *trial) task() string { return c.named(freshID()) }

// named has the cleanup see to a task.
func (c *trial) named(id string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks = append(c.tasks, id)
	return id
}
