package dispatcher

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

func TestTaskFileReloadsAndOutlivesItsDeletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, executor := filepath.Join(t.TempDir(), "tasks.yaml"), newStub(t, nil)
		writeFile(t, path, taskList("taskId: one"))
		d := start(t, Config{TaskFile: path, Executors: executor.asService()})
		executor.await("one", 1)

		edited := taskList("taskId: one, params: {n: 2}", "taskId: two")
		writeFile(t, path, edited)
		d.awaitLog("the task list is loaded", "tasks=2", "checksum="+checksum(edited), "added=1 changed=1 removed=0")
		executor.await("two", 1)

		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		d.awaitStatus(Status{Checksum: checksum(edited), Tasks: 2, Faults: 1})
		d.awaitLog("stays in force", "tasks.yaml")
		if got := executor.await("one", 2); string(got.Params) != `{"n":2}` {
			t.Errorf("the params are %s", got.Params)
		}

		writeFile(t, path, edited)
		d.awaitStatus(Status{Checksum: checksum(edited), Tasks: 2})
		d.stop()
		executor.checkEverySecondOnce("one")
	})
}
