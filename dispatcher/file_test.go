package dispatcher

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTaskFileReloadsAndOutlivesItsDeletion(t *testing.T) {
	t.Parallel()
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
}

func TestHalfWrittenFileIsPassedOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.yaml")
	synctest.Test(t, func(t *testing.T) {
		writeFile(t, path, "old")
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			defer stop()
			time.Sleep(filePoll / 2)
			// Each state is there for one read. An editor that replaces the file removes it first.
			_ = os.Remove(path)
			for _, content := range []string{"", "ne", "new", "new"} {
				time.Sleep(filePoll)
				_ = os.WriteFile(path, []byte(content), 0o600)
			}
			time.Sleep(filePoll)
		}()
		var seen []string
		watchFile(ctx, path, func(content []byte, err error) {
			if seen = append(seen, string(content)); err != nil {
				t.Error(err)
			}
		})
		if !slices.Equal(seen, []string{"old", "new"}) {
			t.Errorf("saw %q", seen)
		}
	})
}
