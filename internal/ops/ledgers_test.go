package ops_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

// snapshot returns a function that puts every table back as it is now.
func (s *site) snapshot() (restore func()) {
	var tables []string
	s.db.Raw("SELECT name FROM sqlite_master WHERE type = 'table'").Scan(&tables)
	each := func(statements string) {
		err := s.db.Transaction(func(tx *gorm.DB) error {
			for _, table := range tables {
				if err := tx.Exec(strings.ReplaceAll(statements, "$", table)).Error; err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
	each("CREATE TABLE saved_$ AS SELECT * FROM $")
	return func() { each("DELETE FROM $; INSERT INTO $ SELECT * FROM saved_$") }
}

func (s *site) awaitWork(taskID string, runs int) []string {
	s.t.Helper()
	simtime.Eventually(s.t, taskID+" has run", func() bool { return len(s.work(taskID)) >= runs })
	return s.work(taskID)
}

func TestALedgerThatGoesBackGetsItsRunsAndChildrenAgain(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		s.publish(list("taskId: tick, every: 1s, misfire: all", "taskId: parent, executorService: bank, shards: 2, children: [child]", "taskId: child",
			"taskId: step, after: [parent]") + h.alerts)
		s.executor("bank", openDatabase(t))
		o := s.start()
		s.awaitWork("tick", 2)
		restore := s.snapshot()
		o.awaitOutcome(o.trigger("parent"), protocol.Succeeded)
		child, ticks := s.awaitWork("child", 1), s.awaitWork("tick", len(s.work("tick"))+3)
		step := s.awaitWork("step", 1)
		restore()

		concern := o.awaitConcern(api.Ledger, "", true)
		if concern.Cause != api.WentBack || concern.Service != "shop" || !strings.Contains(concern.Detail, "ask for them again") {
			t.Errorf("the concern is %+v", concern)
		}
		h.await("ledger firing ")
		if again := s.awaitWork("tick", len(ticks)); !slices.Equal(again[:len(ticks)], ticks) {
			t.Errorf("it had run %v, and has now run %v", ticks, again)
		}
		if again := s.awaitWork("child", 1); !slices.Equal(again, child) {
			t.Errorf("the child had run %v, and has now run %v", child, again)
		}
		if again := s.awaitWork("step", 1); !slices.Equal(again, step) {
			t.Errorf("the step had run %v, and has now run %v", step, again)
		}
	})
}

func TestAnAttemptWhoseEndTheLedgerHasLostIsTakenOver(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: long, executorMethod: hold, timeoutMs: 0")
		o := s.start()
		id := o.trigger("long")
		o.awaitRun(id, "is running", func(r api.RunDetail) bool { return r.Running })
		restore := s.snapshot()
		close(s.release)
		o.awaitOutcome(id, protocol.Succeeded)
		restore()
		if run := o.awaitOutcome(id, protocol.Succeeded); run.Attempts != 2 {
			t.Errorf("it has had %d attempts", run.Attempts)
		}
	})
}

func TestAnInstanceWithAnotherDatabaseGetsNothing(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: tick, every: 1s")
		o, laptop := s.start(), openDatabase(t)
		s.awaitWork("tick", 1)
		leave := s.executor("shop", laptop)
		if concern := o.awaitConcern(api.Ledger, "", true); concern.Cause != api.Stray || !strings.Contains(concern.Detail, "127.0.0.1:") {
			t.Errorf("the concern is %+v", concern)
		}
		s.awaitWork("tick", len(s.work("tick"))+3)
		var rows int
		if err := laptop.Raw("SELECT (SELECT COUNT(*) FROM work) + (SELECT COUNT(*) FROM nacron_task)").Scan(&rows).Error; err != nil || rows != 0 {
			t.Errorf("the other database has %d rows: %v", rows, err)
		}
		leave()
		o.awaitConcern(api.Ledger, "", false)
	})
}

func TestAListOnALaptopTakesNoTaskOver(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, _ := hourly()
		s := newSite(t, "taskId: tick, every: 1s", "taskId: settle, "+schedule)
		s.start()
		s.awaitWork("tick", 3)
		path := filepath.Join(t.TempDir(), "tasks.yaml")
		if err := os.WriteFile(path, []byte(list("taskId: settle, every: 1s")), 0o600); err != nil {
			t.Fatal(err)
		}
		laptop := s.dispatcher(func(c *dispatcher.Config) { c.TaskFile = path })
		if concern := laptop.awaitConcern(api.Ledger, "", true); concern.Cause != api.Outranked || !strings.Contains(concern.Detail, "settle") {
			t.Errorf("the concern is %+v", concern)
		}
		if s.awaitWork("tick", len(s.work("tick"))+2); len(s.work("settle")) > 0 {
			t.Errorf("the laptop has fired %v", s.work("settle"))
		}
	})
}
