package dispatcher

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/nacostest"
)

func TestBadEntryKeepsItsLastGoodDefinition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, executor := nacostest.New(t), newStub(t, nil)
		publish(t, server, taskList("taskId: clock", "taskId: report, params: good"))
		d := start(t, Config{Nacos: server.Client(t), Executors: executor.asService()})
		executor.await("report", 1)

		bad := taskList("taskId: clock", "taskId: report, params: bad, retryCount: many", "taskId: never, retryCount: many")
		publish(t, server, bad)
		d.awaitStatus(Status{Checksum: checksum(bad), Tasks: 2, Faults: 2})
		d.awaitLog("level=ERROR", "taskId=report", "line=4", dataID+":4:", "retryCount")
		if got := executor.await("report", 2); string(got.Params) != `"good"` {
			t.Errorf("the params are %s", got.Params)
		}

		publish(t, server, taskList("taskId: clock", "taskId: report, retryCount: many, enabled: false"))
		d.awaitLog("a task is changed", "taskId=report", "next=never")
		executor.checkStopped("report")
		if got := executor.triggers("never"); len(got) > 0 {
			t.Errorf("an entry that was never good was sent: %+v", got)
		}
	})
}

func TestListOutlivesWhatBefallsItsSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, executor, good := nacostest.New(t), newStub(t, nil), taskList("taskId: one")
		publish(t, server, good)
		d := start(t, Config{Nacos: server.Client(t), Executors: executor.asService()})
		executor.await("one", 1)

		for _, blow := range []struct {
			deal  func()
			cause string
		}{
			{func() { publish(t, server, good+"\tbroken") }, dataID + ":4:"},
			{func() { server.Delete("", dataID) }, "not found"},
			{server.Stop, "cannot reach Nacos"},
		} {
			blow.deal()
			d.awaitLog("stays in force", blow.cause)
			d.awaitStatus(Status{Checksum: checksum(good), Tasks: 1, Faults: 1})
			executor.await("one", 2)
		}
		d.stop()
		executor.checkEverySecondOnce("one")
	})
}

func TestEmptyListStopsEveryTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, executor := nacostest.New(t), newStub(t, nil)
		publish(t, server, taskList("taskId: one"))
		d := start(t, Config{Nacos: server.Client(t), Executors: executor.asService()})
		executor.await("one", 1)

		publish(t, server, "tasks: []")
		d.awaitLog("a task is removed", "taskId=one")
		d.awaitStatus(Status{Checksum: checksum("tasks: []")})
		publish(t, server, taskList("taskId: clock"))
		executor.checkStopped("one")
	})
}

// settle lets everything in a synctest bubble catch up, polls and pings included.
func settle() {
	time.Sleep(10 * time.Second)
	synctest.Wait()
}

func TestStatusAndLogFollowTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, good := nacostest.New(t), taskList("taskId: one", "taskId: two, enabled: false")
		d := start(t, Config{Nacos: server.Client(t)})
		held, faulty := Status{Checksum: checksum(good), Tasks: 2}, Status{Checksum: checksum(good), Tasks: 2, Faults: 1}
		for _, step := range []struct {
			do    func()
			want  Status
			log   string
			times int
		}{
			{func() {}, Status{Faults: 1}, "nothing runs yet", 1},
			{func() { publish(t, server, good) }, held, "the task list is loaded", 1},
			{server.Stop, held, "stays in force", 1},
			{server.Start, held, "can be read again", 1},
			{func() { publish(t, server, "taks: []") }, faulty, dataID + ":1:", 1},
			{server.Stop, faulty, dataID + ":1:", 1},
			{server.Start, faulty, dataID + ":1:", 2},
			{func() { server.Mute(); publish(t, server, good) }, held, "added=0 changed=0 removed=0", 1},
		} {
			step.do()
			settle()
			if got, times := d.Status(), d.count(step.log); got != step.want || times != step.times {
				t.Fatalf("the status is %+v and %q is logged %d times, want %+v and %d", got, step.log, times, step.want, step.times)
			}
		}
	})
}
