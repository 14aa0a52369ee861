package sqlstore

import (
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// diedLongAgo leaves a timer as an executor does that has died two hours ago, in the middle of its attempt.
func (d desk) diedLongAgo(key string) {
	d.set("t", 5, key)
	at := time.Now().Add(-2 * time.Hour).UnixMilli()
	d.exec("UPDATE nacron_timer SET state = 'running', run_part = part, run_time = ?, executor_id = 'dead' WHERE timer_key = ?", at, key)
	d.exec("INSERT INTO nacron_attempt SELECT env, run_time, task_id, part, 0, 1, 1, part, 'dead', 'gone', timer_key, TRUE, run_time, '', 0, 0, '' "+
		"FROM nacron_timer WHERE timer_key = ?", key)
}

func TestALostTimerIsNotPrunedBeforeItIsJudged(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.diedLongAgo("k")
		f.pruneBefore(d.store, time.Hour)
		f.want("SELECT caller FROM nacron_attempt", "k")
		d.start(0) // the claim has no slot for it
		f.want("SELECT state FROM nacron_timer", "waiting")
	})
}

// The pruner of version 1 knows nothing of timers. It moves the horizon, and deletes the steps and then the attempts.
func TestALostTimerIsNotRepeatedOnceItsWitnessesMayHaveGone(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.diedLongAgo("half")
		d.diedLongAgo("whole")
		f.exec("UPDATE nacron_env SET pruned_before = ?", time.Now().Add(-time.Hour).UnixMilli())
		f.exec("DELETE FROM nacron_attempt WHERE caller = 'whole'")
		d.start(0)
		f.want("SELECT error FROM nacron_timer WHERE state = 'failed'", "partial: "+rules.Unwitnessed, "partial: "+rules.Unwitnessed)
	})
}

func TestAStagedTimerThatOutlivesItsExecutorIsPruned(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.set("t", someDay, "waits")
		staging := d.store.db.TimersOf(d.store.db.Pool, "t").Staged(wire.NewTimerPart("staged"))
		f.check(staging.Set(f.Context(), &rules.Timer{Key: "staged", Part: wire.NewTimerPart("staged")}))
		f.pruneBefore(d.store, time.Hour)
		f.want("SELECT timer_key FROM nacron_timer", "waits")
	})
}
