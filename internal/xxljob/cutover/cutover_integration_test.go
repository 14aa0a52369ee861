//go:build integration

package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

const noTasks = "tasks: []\n"

var never = running("CRON", "0 0 0 1 1 ? 2090", time.Time{}, time.Date(2090, 1, 1, 0, 0, 0, 0, shanghai))

// startAdmin fires job 1 each second, and takes its instants up ahead. What it returns kills it.
func (s *shop) startAdmin(fired map[int64]int) (kill func()) {
	return s.background(func(ctx context.Context) {
		for first := s.number("SELECT trigger_next_time FROM xxl_job_info WHERE id = 1"); ; {
			for ; first <= time.Now().UnixMilli(); first += 1000 {
				s.row(1, time.UnixMilli(first), "Cron", s.succeeded(time.UnixMilli(first)))
				s.with(func() { fired[first]++ })
			}
			s.exec("UPDATE xxl_job_info SET trigger_last_time = ?, trigger_next_time = ? WHERE id = 1", first+2000, first+3000)
			if !idle.For(ctx, 200*time.Millisecond) {
				return
			}
		}
	})
}

func TestEachInstantRunsOnceThroughACutoverTheWayBackAndAnother(t *testing.T) {
	s := newShop(t, testservers.MySQL(t), time.UTC)
	began := time.Now().Truncate(time.Second)
	s.job(1, "tick", running("CRON", "* * * * * ?", time.Time{}, began)+", update_time = '"+s.date(began)+"'")
	s.job(2, "other", "")
	lost := s.row(2, began.Add(-time.Hour), "手动", s.succeeded(began.Add(-time.Hour)))
	s.exec("INSERT INTO xxl_job_registry VALUES (1, 'EXECUTOR', 'shop', 'http://127.0.0.1:1/', ?)", s.date(began))
	s.startNacron(noTasks)
	fired := map[int64]int{}
	kill := s.startAdmin(fired)
	cutOver := func() {
		report, err := s.call(Start, map[string]func(){"STOP THE ADMIN": kill})
		s.leaves(report, err)
	}
	cutOver()
	report, err := s.call(Start, nil)
	s.leaves(report, err)

	if _, err := s.call(Undo, nil); err == nil || !strings.Contains(err.Error(), "may write") || !s.enabled("shop.tick") {
		t.Fatalf("the way back with an account that only reads: %v", err)
	}
	s.exec(fmt.Sprintf("GRANT ALL ON %[1]s.* TO %[1]s", s.account))
	s.exec("UPDATE xxl_job_log SET handle_code = 0 WHERE id = ?", lost)
	report, err = s.call(Undo, map[string]func(){"START THE ADMIN": func() { kill = s.startAdmin(fired) }})
	s.leaves(report, err)
	if s.number("SELECT COUNT(*) FROM xxl_job_registry WHERE registry_value = ? AND update_time > ?", s.executor.URL+"/", s.date(time.Now())) != 1 ||
		s.number("SELECT COUNT(*) FROM xxl_job_registry") != 1 || s.number("SELECT alarm_status FROM xxl_job_log WHERE id = ?", lost) != 1 {
		t.Error("the admin would not know its executor, or would send an alarm for a run from before the cutover")
	}

	cutOver()
	var runs map[int64]int
	end := must(s.cfg.Console.Task(t.Context(), "shop.tick")).Schedule.StartAt + 1000
	testproc.Eventually(t, "the runs have ended", func() bool {
		runs = maps.Clone(fired)
		for q := (api.RunQuery{TaskID: "shop.tick", To: end, Limit: 200}); ; {
			page := must(s.cfg.Console.Runs(t.Context(), q))
			for _, r := range page.Runs {
				switch r.Outcome {
				case "":
					return false
				case protocol.Succeeded:
					runs[r.TriggerTime]++
				}
			}
			if q.Before = page.Next; q.Before == "" {
				return runs[end] > 0
			}
		}
	})
	for at := began.UnixMilli(); at <= end; at += 1000 {
		if runs[at] != 1 {
			t.Errorf("the instant at %d s has had %d runs, %d of them the admin's", (at-began.UnixMilli())/1000, runs[at], fired[at])
		}
	}
}

func TestWhatTheAdminsLastRunsLeadToIsDoneOnceOrListed(t *testing.T) {
	s := newShop(t, testservers.MySQL(t), shanghai)
	now := time.Now()
	s.exec("UPDATE xxl_job_group SET update_time = ?", s.date(now))
	id := 0
	job := func(handler, more string) int {
		id++
		s.job(id, handler, more)
		return id
	}
	parent := func(name, more string) int {
		return job(name, fmt.Sprintf("%s, child_jobid = '%d'", more, job(name+"Child", "")))
	}
	const retries = ", executor_fail_retry_count = 1"
	s.ends(s.row(parent("dropped", ""), now, "Cron", ""), 200)
	s.row(parent("recorded", ""), now, "Cron", s.succeeded(now))
	s.row(parent("done", ""), now, "Cron", s.succeeded(now))
	s.row(id-1, now, "父任务", s.succeeded(now))
	s.ends(s.row(parent("halfDone", ""), now, "Cron", ""), 200)
	s.row(id-1, now, "父任务", s.succeeded(now))
	s.ends(s.row(parent("stale", ""), now.Add(-2*time.Hour), "手动", ""), 200)
	s.ends(s.row(parent("timedOut", ""), now, "Cron", ", trigger_code = 500"+retries), 200)
	s.ends(s.row(parent("fails", ""), now, "手动", ", executor_param = 'day=3'"+retries), 500)
	s.row(job("refused", ""), now, "Cron", ", trigger_code = 500"+retries)
	s.row(job("unswept", ""), now, "Cron", ", handle_code = 500"+retries)
	s.row(job("retried", ""), now, "Cron", ", handle_code = 500, alarm_status = 2"+retries)
	s.row(id, now, "失败重试", s.succeeded(now))
	s.row(job("locked", ""), now, "Cron", ", handle_code = 500, alarm_status = -1"+retries)
	s.ends(s.row(job("spent", ""), now, "Cron", ", executor_param = 'hunter2'"), 502)
	s.row(job("vanished", ""), now, "Cron", ", trigger_code = 0"+retries)
	s.row(job("sharded", ""), now, "Cron", ", executor_sharding_param = '0/2'"+s.succeeded(now))
	long := s.row(parent("long", never), now.Add(-2*time.Hour), "手动", "")
	longJob := int64(id)
	s.busy[longJob] = true
	job("quick", never)
	s.startNacron(noTasks)

	left := []string{"shop.halfDoneChild…may have started it already…nacron run shop.halfDoneChild --key xxl-job-", "shop.staleChild…too long ago",
		"shop.locked…about to retry", "shop.spent…no retry left…--params", "shop.vanished…no executor that answers has a log", "shop.sharded…ALL shards"}
	report, err := s.call(Start, map[string]func(){"waiting for 1 run": func() {
		if s.enabled("shop.long") || !s.enabled("shop.quick") || s.count("longChild()") > 0 {
			t.Error("only the task whose job is at work must wait for it")
		}
		if _, err := s.cfg.Console.SetEnabled(t.Context(), "shop.quick", false); err != nil {
			t.Error(err)
		}
		s.ends(long, 200)
		s.with(func() { s.busy[longJob] = false })
	}})
	if s.leaves(report, err, left...); !s.enabled("shop.long") || s.enabled("shop.quick") {
		t.Error("the task has not been enabled, or a pause was undone")
	}
	report, err = s.call(Start, nil)
	s.leaves(report, err, append(left, "shop.longChild…too long ago")...)

	want := []string{"droppedChild()", "fails(day=3)", "longChild()", "recordedChild()", "refused()", "timedOutChild()", "unswept()"}
	testproc.Eventually(t, "the runs have been made", func() bool {
		return !slices.ContainsFunc(append(want, "failsChild()"), func(call string) bool { return s.count(call) == 0 })
	})
	stored := 0
	for _, task := range must(s.cfg.Console.Tasks(t.Context(), api.TaskQuery{})).Tasks {
		stored += len(must(s.cfg.Console.Runs(t.Context(), api.RunQuery{TaskID: task.ID})).Runs)
	}
	if stored != len(want)+1 {
		t.Errorf("the ledger has %d runs, want %q and the retry's child", stored, want)
	}

	s.row(1, time.Now(), "Cron", "")
	if _, err := s.call(Start, nil); err == nil || !strings.Contains(err.Error(), "every job runs twice") {
		t.Errorf("after the admin has come back: %v", err)
	}
}

func TestNoTaskIsEnabledUntilItIsSafe(t *testing.T) {
	s := newShop(t, testservers.MySQL(t), shanghai)
	s.job(1, "settle", never)
	s.row(1, time.Now().Add(-time.Hour), "手动", s.succeeded(time.Now().Add(-time.Hour)))
	s.startNacron("tasks:\n  - {taskId: own, executorService: crm, executorMethod: m, enabled: false}\n")
	report, err := s.call(Start, nil)
	if s.leaves(report, nil, "own…would take its place"); !errors.Is(err, ErrUnsafe) || s.enabled("own") {
		t.Fatal(err)
	}

	// Nothing in these tables would move if the admin were running.
	s.exec("UPDATE xxl_job_group SET address_type = 1")
	s.cfg.Force = true
	waiting, interrupt := context.WithCancel(t.Context())
	_, err = s.call(func(_ context.Context, cfg Config) (Report, error) { return Start(waiting, cfg) }, map[string]func(){"--admin-stopped": interrupt})
	if !errors.Is(err, errInterrupted) || s.enabled("shop.settle") {
		t.Fatalf("with an admin that may be running: %v", err)
	}

	s.cfg.AdminStopped = true
	_, err = s.call(Start, map[string]func(){"the admin has stopped": func() { s.row(1, time.Now(), "手动", "") }})
	if !errors.Is(err, errAdminAlive) || s.enabled("shop.settle") {
		t.Fatalf("with an admin that is running: %v", err)
	}

	s.exec("UPDATE xxl_job_group SET address_type = 0, app_name = 'absent'")
	s.cfg.Force, s.cfg.pace.arrival = false, 0
	if _, err = s.call(Start, nil); err == nil || !strings.Contains(err.Error(), "no executor of XXL_JOB@@absent") || s.enabled("absent.settle") {
		t.Fatalf("with executors that have not come: %v", err)
	}
}

func TestTheLastRunOfAScheduleThatEndsInTheCutoverIsListed(t *testing.T) {
	s := newShop(t, testservers.MySQL(t), shanghai)
	at := time.Now().Truncate(time.Second).In(shanghai)
	s.job(1, "once", running("CRON", at.Format("5 4 15 2 1 ? 2006"), time.Time{}, at))
	s.row(1, at.Add(-time.Hour), "手动", s.succeeded(at.Add(-time.Hour)))
	s.startNacron(noTasks)
	report, err := s.call(Start, nil)
	s.leaves(report, err, "shop.once…has ended during the cutover…--for "+at.Format(time.RFC3339))
}

// otherList is a console whose own list has only the first task.
type otherList struct {
	api.Service
	content string
}

func (o otherList) List(context.Context, string) (api.ListText, error) {
	return api.ListText{Name: "tasks.yaml", Content: o.content}, nil
}

func TestTheWayBackPausesATaskInAnotherListAndListsARunThatNacronHasNotMade(t *testing.T) {
	s := newShop(t, testservers.MySQL(t), shanghai)
	due := time.Now().Add(-time.Hour).Truncate(time.Second).In(shanghai)
	s.job(1, "missed", running("CRON", due.Format("5 4 15 * * ?"), time.Time{}, due))
	s.job(2, "moved", never)
	s.job(3, "deleted", never)
	s.exec(fmt.Sprintf("GRANT ALL ON %[1]s.* TO %[1]s", s.account))
	const entry = "  - {taskId: shop.%s, executorService: XXL_JOB@@shop, executorMethod: m, cron: '0 0 0 1 1 ? 2090', enabled: true}\n"
	own := "tasks:\n" + fmt.Sprintf(entry, "missed")
	s.startNacron(own + fmt.Sprintf(entry, "moved"))
	s.cfg.Console, s.cfg.pace.drain = otherList{s.cfg.Console, own}, 0
	warned := false
	report, err := s.call(Undo, map[string]func(){"there is no task shop.deleted": func() { warned = true }, "START THE ADMIN": func() {
		s.background(func(ctx context.Context) {
			for idle.For(ctx, 100*time.Millisecond) {
				s.row(3, time.Now(), "手动", "")
			}
		})
	}})
	if s.leaves(report, err, "shop.missed…no run of job 1 for "+due.Format(time.RFC3339)); s.enabled("shop.moved") || !warned {
		t.Error("a task in another list, or one with a new ID, would run beside the admin")
	}
}
