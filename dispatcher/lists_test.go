package dispatcher

import (
	"testing"
	"testing/synctest"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/nacostest"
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
	synctest.Test(t, func(t *testing.T) {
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
	})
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
