package executor_test

import (
	"context"
	"sync"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

// gate holds handlers at a point of the test's choosing.
type gate struct {
	arrivals chan struct{}
	opened   chan struct{}
	open     func()
}

func newGate(t *testing.T) *gate {
	g := &gate{arrivals: make(chan struct{}, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

// pass waits until the gate opens or ctx ends.
func (g *gate) pass(ctx context.Context) error {
	g.arrivals <- struct{}{}
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *gate) awaitArrival(t *testing.T) {
	t.Helper()
	testproc.Receive(t, "a handler to reach the gate", g.arrivals)
}

// payAndWait is a handler that locks account 1, pays and then stands at the gate.
func (g *gate) payAndWait(ctx context.Context, run executor.Run, tx *gorm.DB) error {
	if err := lockAndPay(tx, run); err != nil {
		return err
	}
	return g.pass(ctx)
}

func lockAndPay(tx *gorm.DB, run executor.Run) error {
	if err := lockAccount(tx, 1); err != nil {
		return err
	}
	return pay(tx, run, "paid")
}

// wait is a handler without a transaction that stands at the gate. Unlike payAndWait, it leaves SQLite unlocked.
func (g *gate) wait(ctx context.Context, _ executor.Run) error { return g.pass(ctx) }
