//go:build integration

package executor_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
)

// begin opens a caller's transaction, in which a statement that waits for ever fails the test.
func (k *timerTask) begin(level sql.IsolationLevel) *gorm.DB {
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	k.t.Cleanup(cancel)
	return k.db.WithContext(ctx).Begin(&sql.TxOptions{Isolation: level})
}

func (k *timerTask) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

// newAccount returns a row that no other case locks.
func (k *timerTask) newAccount() int {
	id := int(serial.Add(1)) + 2
	k.d.exec(k.t, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0)", id))
	return id
}

// A handler and a caller both want an order's row and its timer's.
func TestACallerWinsOverAFiringInEitherOrder(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		snapshots := map[string]string{"mariadb": "innodb_snapshot_isolation=ON", "postgres": "default_transaction_isolation=serializable",
			"mysql": "transaction_isolation=%27SERIALIZABLE%27"}[d.name]
		for level, s := range map[sql.IsolationLevel]*service{
			sql.LevelReadCommitted:  d.start(t, asShop),
			sql.LevelRepeatableRead: d.start(t, asShop, using(d.openWith(t, d.with(snapshots), gorm.Config{}))),
		} {
			for _, change := range []string{"cancel", "move"} {
				for _, order := range []string{"timer first", "order first", "committed before the seal"} {
					t.Run(fmt.Sprint(level, "/", change, "/", order), func(t *testing.T) {
						t.Parallel()
						raceAFiring(t, d.timerTask(t, s), level, change, order)
					})
				}
			}
		}
	})
}

func raceAFiring(t *testing.T, k *timerTask, level sql.IsolationLevel, change, order string) {
	account, g := k.newAccount(), newGate(t)
	k.paying(func(ctx context.Context, _ executor.Run, tx *gorm.DB) error {
		if order == "order first" {
			return errors.Join(g.pass(ctx), lockAccount(tx, account))
		}
		var seen int // this takes a snapshot
		return errors.Join(tx.Raw("SELECT 1 FROM accounts WHERE id = 1").Scan(&seen).Error, lockAccount(tx, account), g.pass(ctx))
	})
	k.set(atOnce, "k")
	g.awaitArrival(t)
	tx := k.begin(level)
	if order == "order first" {
		k.check(lockAccount(tx, account))
		g.open()
	}
	left, outcome := []string{"k waiting"}, "cancelled rescheduled"
	if change == "move" {
		k.check(k.Schedule(tx, executor.Timer{Task: k.id, Key: "k", At: nextYear}))
	} else {
		left, outcome = nil, "cancelled requested"
		wantEqual(t, "found", must(k.Unschedule(tx, k.id, "k")), true)
	}
	if order == "timer first" {
		g.open()
		k.check(lockAccount(tx, account))
	}
	k.check(tx.Commit().Error)
	g.open()
	k.await(left...)
	k.wantPaid()
	if order != "order first" || level == sql.LevelReadCommitted { // from a snapshot, the handler's own update may fail first
		k.wantAttempts("k interrupted")
		k.wantOutcomes(outcome)
	}
}

func TestTimersUnderLocks(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.start(t, asShop)
		t.Run("a group that is most of its table", func(t *testing.T) { groupLocksOnlyItsOwnRows(t, d.timerTask(t, s)) })
		t.Run("a table so small that it would be scanned", func(t *testing.T) { smallTableIsNotScanned(t, d.timerTask(t, s)) })
		for name, test := range map[string]func(*testing.T, *timerTask){
			"a firing that has sealed wins":      sealedFiringWins,
			"a cancel that is rolled back":       cancelIsRolledBack,
			"callers with absent keys":           callersWithAbsentKeysDoNotWait,
			"a cancelled member of a group":      cancelledMemberLeavesItsGroup,
			"a handler that has set its own key": ownKeyIsLockedLast,
			"a timer that is set outside":        timerSetOutsideIsPartial,
			"a frozen executor":                  frozenExecutorIsTakenOver,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, d.timerTask(t, s))
			})
		}
	})
}

func smallTableIsNotScanned(t *testing.T, k *timerTask) {
	k.set(nextYear, "c", "e")
	k.d.exec(t, k.d.either("ANALYZE TABLE", "ANALYZE")+" nacron_timer")
	holder := k.begin(sql.LevelRepeatableRead)
	k.check(k.Schedule(holder, executor.Timer{Task: k.id, Key: "c", At: nextYear}))
	k.payingMany(func([]string, *gorm.DB) error { return nil })
	k.set(atOnce, "a", "b", "d", "f", "g", "h")
	k.await("c waiting", "e waiting")
	other := k.begin(sql.LevelRepeatableRead)
	wantEqual(t, "found", must(k.Unschedule(other, k.id, "e")), true)
	k.check(errors.Join(other.Commit().Error, holder.Commit().Error))
	k.wantAttempts("a ", "b ", "d ", "f ", "g ", "h ")
}

// holdSeal lets the handler at the gate return. Its seal takes its timers, and then waits for their outcomes, which the
// transaction that is returned has yet to roll back.
func (k *timerTask) holdSeal(g *gate) *gorm.DB {
	t := k.t
	blocker := k.begin(sql.LevelReadCommitted)
	k.check(blocker.Exec("INSERT INTO nacron_batch SELECT env, trigger_time, task_id, part, 0, 1, '', 0, '', '', '', '', 0, 0 "+
		"FROM nacron_attempt WHERE task_id = ?", k.id).Error)
	g.open()
	waiters := func() int {
		return len(k.d.column(t, k.d.either(
			"SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE ? AND info NOT LIKE '%processlist%'",
			"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid' AND query LIKE ?"),
			k.d.either("INSERT INTO nacron_batch%'"+k.id+"'%", "WITH outcomes%")))
	}
	eventually(t, "the seal to wait", func() bool { return waiters() > 0 })
	return blocker
}

func groupLocksOnlyItsOwnRows(t *testing.T, k *timerTask) {
	g := newGate(t)
	k.payingMany(func([]string, *gorm.DB) error { return g.pass(t.Context()) })
	k.set(nextYear, "a")
	k.set(atOnce, "b", "c", "d", "e", "f")
	g.awaitArrival(t)
	blocker := k.holdSeal(g)
	free := k.d.column(t, "SELECT timer_key FROM nacron_timer WHERE env = 'prod' AND task_id = ? AND timer_key = 'a' FOR UPDATE SKIP LOCKED", k.id)
	k.check(blocker.Rollback().Error)
	wantEqual(t, "the rows that are free", free, []string{"a"})
	k.unset("a")
	k.await()
}

func sealedFiringWins(t *testing.T, k *timerTask) {
	g := newGate(t)
	k.paying(func(ctx context.Context, _ executor.Run, _ *gorm.DB) error { return g.pass(ctx) })
	k.set(atOnce, "k")
	g.awaitArrival(t)
	blocker := k.holdSeal(g)
	found := make(chan bool, 1)
	tx := k.begin(sql.LevelReadCommitted)
	go func() { found <- must(k.Unschedule(tx, k.id, "k")) }()
	k.check(blocker.Rollback().Error)
	wantEqual(t, "found", <-found, false)
	k.check(tx.Commit().Error)
	k.await()
	k.wantPaid("k")
}

func cancelIsRolledBack(t *testing.T, k *timerTask) {
	g := newGate(t)
	k.paying(func(ctx context.Context, _ executor.Run, _ *gorm.DB) error { return g.pass(ctx) })
	k.set(atOnce, "k")
	g.awaitArrival(t)
	tx := k.begin(sql.LevelRepeatableRead)
	wantEqual(t, "found", must(k.Unschedule(tx, k.id, "k")), true)
	g.open()
	eventually(t, "the seal to give way", func() bool { return slices.Contains(k.rows("nacron_attempt", "caller", "failure"), "k interrupted") })
	k.check(tx.Rollback().Error)
	k.await()
	k.wantPaid("k")
	k.wantAttempts("k ", "k interrupted")
}

func callersWithAbsentKeysDoNotWait(t *testing.T, k *timerTask) {
	k.set(nextYear, "a", "z")
	first, second := k.begin(sql.LevelRepeatableRead), k.begin(sql.LevelRepeatableRead)
	wantEqual(t, "found", []bool{must(k.Unschedule(first, k.id, "m1")), must(k.Unschedule(second, k.id, "m2"))}, []bool{false, false})
	for key, tx := range map[string]*gorm.DB{"m0": second, "m1": first, "m2": second, "m3": first} {
		k.check(k.Schedule(tx, executor.Timer{Task: k.id, Key: key, At: nextYear}))
	}
	k.check(errors.Join(first.Commit().Error, second.Commit().Error))
	k.await("a waiting", "m0 waiting", "m1 waiting", "m2 waiting", "m3 waiting", "z waiting")
}

func cancelledMemberLeavesItsGroup(t *testing.T, k *timerTask) {
	g, calls := newGate(t), make(chan string, 10)
	k.payingMany(func(keys []string, _ *gorm.DB) error {
		slices.Sort(keys)
		calls <- strings.Join(keys, "")
		return g.pass(t.Context())
	})
	k.set(atOnce, "a", "b", "c", "d")
	g.awaitArrival(t)
	wantEqual(t, "found", k.unset("b"), true)
	g.open()
	k.await()
	k.wantPaid("a", "c", "d")
	k.wantAttempts("a ", "b interrupted", "c ", "d ")
	wantEqual(t, "calls", []string{<-calls, <-calls}, []string{"abcd", "acd"})
}

func ownKeyIsLockedLast(t *testing.T, k *timerTask) {
	g := newGate(t)
	k.paying(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		return errors.Join(k.Schedule(tx, executor.Timer{Task: k.id, Key: run.Key, At: nextYear}), g.pass(ctx))
	})
	k.set(atOnce, "k")
	g.awaitArrival(t)
	tx := k.begin(sql.LevelRepeatableRead)
	wantEqual(t, "found", must(k.Unschedule(tx, k.id, "k")), true)
	k.check(tx.Commit().Error)
	g.open()
	k.await()
	k.wantPaid()
	k.wantAttempts("k interrupted")
}

func timerSetOutsideIsPartial(_ *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.RetryCount = 1 })
	k.paying(func(ctx context.Context, _ executor.Run, _ *gorm.DB) error {
		return errors.Join(errRefused, k.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			return k.Schedule(tx, executor.Timer{Task: k.id, Key: "other", At: nextYear})
		}))
	})
	k.set(atOnce, "k")
	k.await("k failed", "other waiting")
	k.wantAttempts("k partial")
}

// It freezes as it might just before its COMMIT, with the rows of its group locked.
func frozenExecutorIsTakenOver(t *testing.T, k *timerTask) {
	g, address := newGate(t), testservers.NewAddress(t, testservers.AddrOf(k.d.dsn))
	frozen := k.on(k.d.start(t, asShop, using(k.d.openWith(t, testservers.Via(k.d.dsn, address.Addr), gorm.Config{}))))
	frozen.payingMany(func(keys []string, tx *gorm.DB) error {
		for _, key := range keys {
			must(0, tx.Exec("UPDATE nacron_timer SET trace = 'held' WHERE env = 'prod' AND task_id = ? AND timer_key = ?", k.id, key).Error)
		}
		return g.pass(t.Context())
	})
	frozen.set(atOnce, "a", "b")
	g.awaitArrival(t)
	thaw := address.Freeze()
	defer thaw()
	k.payingMany(func(keys []string, _ *gorm.DB) error {
		wantEqual(t, "the timers in a call after a loss", len(keys), 1)
		return nil
	})
	id := k.d.column(t, "SELECT executor_id FROM nacron_attempt WHERE task_id = ?", k.id)[0]
	eventually(t, "the takeover", func() bool {
		k.d.exec(t, fmt.Sprintf("UPDATE nacron_executor SET lease_until = 1 WHERE env = 'prod' AND executor_id = '%s'", id))
		return len(k.rows("nacron_timer", "timer_key", "state")) == 0
	})
	thaw()
	g.open()
	frozen.stop()
	k.wantPaid("a", "b")
	k.wantAttempts("a ", "a lost", "b ", "b lost")
}

func TestADeferredCheckComesBeforeTheSeal(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		d.exec(t, "CREATE TABLE lines (account INT REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)")
		k := d.timerTask(t, d.start(t, asShop)).paying(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return tx.Exec("INSERT INTO lines VALUES (" + run.Key + ")").Error
		})
		tx := k.begin(sql.LevelReadCommitted)
		k.check(tx.Exec("SELECT id FROM accounts WHERE id = 1 FOR UPDATE").Error)
		k.set(atOnce, "1", "404")
		eventually(t, "the check to wait", func() bool {
			return len(d.column(t, "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")) > 0
		})
		wantEqual(t, "found", must(k.Unschedule(tx, k.id, "1")), true)
		k.check(tx.Commit().Error)
		k.await("404 failed")
		k.wantAttempts("1 interrupted", "404 error")
		wantText(t, k.rows("nacron_timer", "timer_key", "error"), "deferred constraint")
	})
}

// The group is larger than one write settles, and its connection has the lock of the member that is found last.
func TestNoMemberIsTakenOverWhileItsGroupsConnectionLives(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		k := d.timerTask(t, d.start(t, asShop), func(e *wire.Entry) { e.Held = true })
		k.set(atOnce, numbered(51)...)
		group, pid := k.begin(sql.LevelDefault), 0
		defer group.Rollback()
		k.check(group.Raw("SELECT pg_backend_pid() FROM nacron_timer, pg_advisory_xact_lock_shared(('x' || " +
			"substr(encode(sha256(convert_to('dead ' || part || ' 1', 'UTF8')), 'hex'), 1, 15))::bit(60)::bigint) WHERE timer_key = '050'").Scan(&pid).Error)
		k.check(k.db.Exec(fmt.Sprintf("CREATE FUNCTION early() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+
			"IF EXISTS (SELECT FROM pg_locks WHERE pid = %d AND locktype = 'advisory') THEN NEW.error = 'early'; END IF; RETURN NEW; END $$", pid)).Error)
		d.exec(t, "CREATE TRIGGER early BEFORE UPDATE ON nacron_timer FOR EACH ROW WHEN (NEW.state = 'waiting') EXECUTE FUNCTION early()")
		k.die()
		eventually(t, "the takeover", func() bool {
			return len(d.column(t, "SELECT timer_key FROM nacron_timer WHERE state = 'waiting'")) == 51
		})
		wantEqual(t, "taken over early", len(d.column(t, "SELECT timer_key FROM nacron_timer WHERE error = 'early'")), 0)
	})
}
