//go:build integration

package executor_test

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
)

// hold is a handler that keeps its connection, and no lock, at the gate.
func (g *gate) hold(ctx context.Context, _ executor.Run, _ *gorm.DB) error { return g.pass(ctx) }

// limitConnections applies to the connections that are opened afterwards. kind is ROLE or DATABASE.
func (d *database) limitConnections(t *testing.T, kind string, limit int) {
	name := regexp.MustCompile(`nacron\w{12}`).FindString(d.dsn)
	statement := fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d", name, limit)
	if d.isPostgres() {
		statement = fmt.Sprintf("ALTER %s %s CONNECTION LIMIT %d", kind, name, limit)
	}
	if err := d.openWith(t, d.adminDSN, gorm.Config{}).Exec(statement).Error; err != nil {
		t.Fatal(err)
	}
}

// takeAll takes connections until the pool or the server gives no more, as a busy host would.
func takeAll(t *testing.T, db *gorm.DB) (taken int, giveBack func()) {
	pool := must(db.DB())
	var conns []*sql.Conn
	for stats := pool.Stats(); stats.MaxOpenConnections == 0 || stats.InUse < stats.MaxOpenConnections; stats = pool.Stats() {
		conn, err := pool.Conn(t.Context())
		if err != nil {
			break
		}
		conns = append(conns, conn)
	}
	giveBack = sync.OnceFunc(func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	})
	t.Cleanup(giveBack)
	return len(conns), giveBack
}

func TestHandlersTakeHalfOfASharedPool(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s, g := d.start(t), newGate(t)
		must(s.db.DB()).SetMaxOpenConns(10) // after New
		s.Handle("hold", g.hold)
		short := s.proveShort(t, "pay")
		wantEqual(t, "long runs", s.crowd(t, g, "hold"), 4)

		short.ExecutorMethod = "hold"
		s.sendAsync(t, short)
		g.awaitArrival(t)
		bounded := newRun("pay")
		bounded.TimeoutMs = 1000
		wantAnswer(t, s.send(t, bounded), "busy full")
		eventually(t, "the host to have 4 connections", func() bool { return must(s.db.DB()).Stats().InUse == 6 })
	})
}

func TestAnExplicitCapWinsAsFarAsThePoolHolds(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s, g := d.start(t, atMost(100)), newGate(t)
		must(s.db.DB()).SetMaxOpenConns(9)
		s.Handle("hold", g.hold)
		wantEqual(t, "long runs, of 7 slots", s.crowd(t, g, "hold"), 6)
	})
}

func TestTheLedgersReadsTakeTwoConnectionsOfASmallPool(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.prepare(t)
		pool, l := must(s.db.DB()), wire.OpenLocal(s.Local())
		pool.SetMaxOpenConns(10)
		// With every connection taken, each read that has got its turn waits in the pool.
		_, giveBack := takeAll(t, s.db)
		before := pool.Stats().WaitCount
		reads := []func(context.Context){
			func(ctx context.Context) { _, _ = l.History(ctx, wire.History{}) },
			func(ctx context.Context) { _, _ = l.Sync(ctx, wire.Sync{Pending: true}) },
			func(ctx context.Context) {
				_, _ = l.Notes(ctx, wire.Notes{Notes: []wire.Note{{TaskID: "a", Key: "a", Action: "run"}}})
			},
		}
		var first sync.WaitGroup
		first.Go(func() { reads[0](t.Context()) })
		first.Go(func() { reads[1](t.Context()) })
		eventually(t, "the first reads", func() bool { return pool.Stats().WaitCount == before+2 })
		for _, read := range reads {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			read(ctx)
			cancel()
		}
		wantEqual(t, "reads that wait for a connection", pool.Stats().WaitCount-before, 2)
		giveBack()
		first.Wait()
	})
}

func TestExecutorsStayWellInsideWhatTheServerHasLeft(t *testing.T) {
	test := func(kind string) func(*testing.T, *database) {
		return func(t *testing.T, d *database) {
			const limit = 30
			d.limitConnections(t, kind, limit)
			g, running := newGate(t), 0
			for range 2 {
				s := d.start(t)
				s.Handle("hold", g.hold)
				running += s.crowd(t, g, "hold")
			}
			if left, _ := takeAll(t, d.observer); running < 4 || left < limit/3 {
				t.Errorf("%d handlers run, and the host gets %d of %d connections", running, left, limit)
			}
		}
	}
	t.Run("account", func(t *testing.T) { onEveryServer(t, test("ROLE")) })
	t.Run("database", func(t *testing.T) { onPostgres(t, test("DATABASE")) })
}

func TestAShortTaskStartsAfterTheServersRoomHasShrunkBelowTheLongWork(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		d.limitConnections(t, "ROLE", 30)
		s, g := d.start(t), newGate(t)
		s.Handle("hold", g.hold)
		short, long := s.proveShort(t, "pay"), s.crowd(t, g, "hold")
		for range 14 { // another service fills up
			conn := must(must(d.observer.DB()).Conn(t.Context()))
			defer conn.Close()
		}
		eventually(t, "the room to shrink", func() bool { return s.Slots() <= long })

		short.ExecutorMethod = "hold"
		s.sendAsync(t, short)
		g.awaitArrival(t)
		wantAnswer(t, s.send(t, newRun("pay")), "busy full")
	})
}

func TestARefusedConnectionSpendsNoRetryAndLowersTheCapForAWhile(t *testing.T) {
	for _, kind := range []string{"pay", "steps", "broadcast"} {
		t.Run(kind, func(t *testing.T) {
			onEveryServer(t, func(t *testing.T, d *database) {
				d.limitConnections(t, "ROLE", 24)
				s, g := d.start(t, atMost(32)), newGate(t)
				s.Handle("hold", g.hold)
				s.HandleWithoutTx("steps", func(ctx context.Context, run executor.Run) error {
					return run.Step(ctx, "pay", func(tx *gorm.DB) error { return pay(tx, run, "paid") })
				})
				wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
				_, giveBack := takeAll(t, s.db)

				run := newRun(kind)
				if kind == "broadcast" {
					run = runOf(run.TaskID, "pay", time.Now().UnixMilli())
					run.Broadcast = true
					wantAnswer(t, s.send(t, run), "running")
				} else {
					wantAnswer(t, s.send(t, run), "failure interrupted")
				}
				eventually(t, "the warning", func() bool { return s.log.Holds("no connection to spare") })
				wantAnswer(t, s.send(t, newRun("pay")), "busy full")

				giveBack()
				if kind == "broadcast" {
					eventually(t, "the broadcast to succeed", func() bool { return s.log.Holds("the broadcast succeeded") })
				} else {
					wantAnswer(t, s.follow(t, run), "success succeeded")
				}
				d.wantPayments(t, run, "paid")
				running := 0
				eventually(t, "the cap to grow back", func() bool { running += s.crowd(t, g, "hold"); return running > 3 })
			})
		})
	}
}
