//go:build integration

package spring

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

var (
	seeds     = flag.Uint64("seeds", 2, "how many random scripts to play on each database")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first of them")
	mariaDB   = flag.Bool("mariadb", false, "compare Go and Java on MariaDB too")
	twinBoot  = flag.String("boot", "", "the Boot to compare Go with, in place of one a database: boot2 or boot3")
)

// twins are two ledgers that are told the same. One has two Go executors, and the other a Go and a Java one.
type twins struct {
	pure, mixed *world
	// horizon is that of both ledgers. It is long ago, so that no instant of a test is taken for a reading of a clock.
	horizon int64
}

func TestGoAndJavaKeepTheSameLedger(t *testing.T) {
	t.Parallel()
	for _, database := range testservers.Databases(t) {
		boot := testjava.Boot3
		if database.Name == "postgres" {
			boot = testjava.Boot2
		} else if database != testservers.MySQL(t) && !*mariaDB {
			continue
		}
		if *twinBoot != "" {
			boot = testjava.Boot(*twinBoot)
		}
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			w := &twins{pure: newWorld(t, database), mixed: newWorld(t, database), horizon: time.Now().AddDate(-3, 0, 0).UnixMilli()}
			w.moveHorizon(t, w.horizon)
			w.pure.addGo(t, shortRetention)
			w.mixed.addJava(t, boot)

			t.Run("odd requests", w.oddRequests)
			t.Run("cancel", w.cancelAcross)
			t.Run("steps", w.stepsAcross)
			t.Run("limit", w.limitAcross)
			t.Run("scripts", w.scripts)
			t.Run("timers", w.timers)
			t.Run("pruning", w.pruning)
			t.Run("pruning apart", w.ownPruning)
			t.Run("timers across", w.timersAcross)
		})
	}
}

func (w *twins) scripts(t *testing.T) {
	seen := map[string]bool{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for range 5 {
				s := newScript(t, w, seed, seen)
				difference := s.play()
				if difference == "" {
					return
				}
				if !s.stalled {
					t.Fatal(difference)
				}
				t.Log("a sync was so slow that it may have dropped a write, so the script is played again:", difference)
			}
			t.Fatal("the ledgers differed each time")
		})
	}
	if t.Failed() || *firstSeed != 1 || *seeds < 2 {
		return
	}
	for _, state := range []string{"success", "duplicated", "running", "backoff", "queued", "early", "elsewhere", "lost", "partial",
		"superseded", "overlap", "misfire", "disabled", "replaced", "requested", "abandoned", "carried", "shard_total", "stale_list",
		"too_old", "unknown_run", "lapsed", "next", "refused", "results", "slow", "over", "Trial", "atInstants", "cause"} {
		if !seen[state] {
			t.Errorf("no script has reached %q", state)
		}
	}
}

func (w *twins) both() []*world { return []*world{w.pure, w.mixed} }

func (w *twins) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	for _, world := range w.both() {
		world.exec(t, statement, args...)
	}
}

// moveHorizon prunes nothing. It leaves a live attempt at the instant, which keeps the executors from going further.
func (w *twins) moveHorizon(t *testing.T, instant int64) {
	t.Helper()
	w.horizon = instant
	w.addAttempt(t, "anchor", instant, "anchor", "", false, 0)
	w.exec(t, "UPDATE nacron_env SET pruned_before = ?", instant)
}

// clear empties the ledgers, and returns an instant a minute after their horizon.
func (w *twins) clear(t *testing.T) int64 {
	t.Helper()
	// The anchor comes first. With nothing to hold it, even for a moment, an executor would move the horizon to the present.
	w.moveHorizon(t, w.horizon+hour)
	for _, table := range []string{"batch", "attempt", "log", "step", "task", "trouble", "request", "pending", "note", "timer"} {
		w.exec(t, "DELETE FROM nacron_"+table+" WHERE env <> '' AND task_id <> 'anchor'")
	}
	w.exec(t, "DELETE FROM nacron_executor WHERE executor_id LIKE 'ghost%'")
	w.exec(t, "DELETE FROM conformance_rows")
	return w.horizon + 60_000
}

func (w *twins) addAttempt(t *testing.T, taskID string, instant int64, executorID, failure string, followed bool, retryAt int64) {
	t.Helper()
	w.exec(t, "INSERT INTO nacron_attempt VALUES (?, ?, ?, '', 0, 1, 1, ?, ?, '', '', ?, ?, ?, 1, ?, '')",
		env, instant, taskID, fmt.Sprint(taskID, "@", instant), executorID, followed, instant, failure, retryAt)
}
