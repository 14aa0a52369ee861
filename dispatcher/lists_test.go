package dispatcher

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

const teamID = "team.yaml"

func publishAs(t *testing.T, server *nacostest.Server, group, dataID, content string) {
	t.Helper()
	if err := server.Client(t).Publish(t.Context(), group, dataID, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func (r *running) checkCounts(tasks, faults int) {
	r.t.Helper()
	settle()
	if got := r.Status(); got.Tasks != tasks || got.Faults != faults {
		r.t.Fatalf("the status is %+v, want %d tasks and %d faults", got, tasks, faults)
	}
}

func TestTaskMovesBetweenListsAndLosesNoTick(t *testing.T) {
	t.Parallel()
	server, executor := nacostest.New(t), newStub(t, nil)
	publish(t, server, taskList("taskId: one, params: old"))
	publishAs(t, server, "", teamID, "tasks: []")
	d := start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID, teamID, dataID}, Executors: executor.asService()})
	executor.await("one", 1)

	publishAs(t, server, "", teamID, taskList("taskId: one, params: new"))
	d.awaitLog("level=ERROR", "duplicate taskId", dataID+":3", teamID+":3")
	if got := executor.await("one", 2); string(got.Params) != `"old"` {
		t.Errorf("while it is in both lists its params are %s", got.Params)
	}

	publish(t, server, "tasks: []")
	d.awaitLog("a task is removed", "taskId=one", "source="+dataID)
	if got := executor.await("one", 2); string(got.Params) != `"new"` {
		t.Errorf("once it has moved its params are %s", got.Params)
	}
	d.stop()
	executor.checkEverySecondOnce("one")
}

func TestListsFailApartAndAreCachedApart(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		startOne := func() *running {
			return start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID, "missing.yaml"}, App: "shop", CacheDir: dir})
		}
		publish(t, server, taskList("taskId: own, children: [team]"))
		publishAs(t, server, "", teamID, taskList("taskId: team, calendar: cn")+"calendars: {cn: {holidays: [2027-01-01]}}")
		publishAs(t, server, tasklist.ConfigGroup, "scheduler.shop.a", `{"handler": "work"}`)
		d := startOne()
		d.checkCounts(3, 1)

		publishAs(t, server, "", teamID, "taks: []")
		publishAs(t, server, tasklist.ConfigGroup, "scheduler.shop.a", `{`)
		publish(t, server, taskList("taskId: own", "taskId: more"))
		d.checkCounts(4, 3)
		d.stop()

		server.Stop()
		d = startOne()
		d.checkCounts(4, 0)
		server.Start()
		d.checkCounts(4, 3)
	})
}

func TestEditOfOneListMendsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		publishAs(t, server, "", teamID, taskList("taskId: parent, children: [shop.child]"))
		d := start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID}, App: "shop"})
		d.checkCounts(0, 1)

		publishAs(t, server, tasklist.ConfigGroup, "scheduler.shop.child", `{"handler": "work"}`)
		d.checkCounts(2, 0)
		if loads := d.count("is loaded", "source="+teamID); loads != 2 {
			t.Errorf("the parent's list was put in force %d times", loads)
		}
		publishAs(t, server, tasklist.ConfigGroup, "scheduler.shop.other", `{"handler": "work"}`)
		d.checkCounts(3, 0)
		if loads := d.count("is loaded", "source="+teamID); loads != 2 {
			t.Errorf("after an edit that leaves it alone, the parent's list was put in force %d times", loads)
		}
	})
}

func TestOwnListIsOptionalBesideAnAppUntilItHasExisted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		d := start(t, Config{Nacos: server.Client(t), App: "shop"})
		if d.checkCounts(0, 0); d.count("level=ERROR") > 0 || d.Status().Checksum == "" {
			t.Errorf("with no list and no config it logs an error, or is not ready: %+v", d.Status())
		}
		publish(t, server, taskList("taskId: one"))
		d.checkCounts(1, 0)
		server.Delete("", dataID)
		d.checkCounts(1, 1)
	})
}

func TestFirstListsWaitBrieflyForASlowOne(t *testing.T) {
	for delay, tasks := range map[time.Duration]int{gatherFor / 2: 1, time.Hour: 2} {
		synctest.Test(t, func(t *testing.T) {
			server := nacostest.New(t)
			publish(t, server, taskList("taskId: own", "taskId: twice"))
			publishAs(t, server, "", teamID, taskList("taskId: twice"))
			d := start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID}}, func(d *Dispatcher) {
				watch := d.sources[1].watch
				d.sources[1].watch = func(ctx context.Context, known stamps, fn func(reading)) error {
					select {
					case <-time.After(delay):
					case <-ctx.Done():
					}
					return watch(ctx, known, fn)
				}
			})
			if settle(); d.Status().Tasks != tasks {
				t.Errorf("with a list that takes %s the status is %+v, want %d tasks", delay, d.Status(), tasks)
			}
		})
	}
}

func TestWarningsAboutDates(t *testing.T) {
	path := filepath.Join(t.TempDir(), dataID)
	synctest.Test(t, func(t *testing.T) {
		day := func(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }
		writeFile(t, path, "defaults: {timezone: UTC, executorService: svc, executorMethod: work}\ntasks:\n"+strings.Join([]string{
			fmt.Sprintf("- {taskId: payroll, cron: '@monthly', calendar: {holidays: [], validUntil: %s}}", day(10)),
			fmt.Sprintf("- {taskId: past, at: %s 00:00}", day(-1)),
			fmt.Sprintf("- {taskId: coming, at: %s 00:00}", day(5))}, "\n"))
		d := start(t, Config{TaskFile: path}, func(d *Dispatcher) {
			d.sources[0].watch = func(ctx context.Context, _ stamps, fn func(reading)) error { // a day of polling would take long
				content, err := readFile(path)
				parseChanges(path, fn)(nacos.Version{Content: content}, err)
				<-ctx.Done()
				return nil
			}
		})
		d.checkCounts(3, 0)
		if d.count("instant is past") != 1 || d.count("level=WARN", "instant is past", "taskId=past") != 1 {
			t.Error("it does not warn of the past instant alone")
		}
		for days := 1; days <= 2; days++ {
			if got := d.count("level=WARN", dataID+":3", "runs out after"); got != days {
				t.Errorf("on day %d it has warned of the calendar %d times", days, got)
			}
			if days == 1 {
				time.Sleep(24 * time.Hour)
			}
		}
	})
}
