package dispatcher

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nacron/nacron/internal/testkit/nacostest"
)

// cacheName is part of the format: a release that chose another would not find the list of the one before.
const cacheName = "test%2BDEFAULT_GROUP%2Fschedule-tasks-test.yaml.json"

func TestStartsFromTheCacheWhileNacosIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, executor, dir := nacostest.New(t), newStub(t, nil), filepath.Join(t.TempDir(), "new")
		list := taskList("taskId: one, params: {id: 9007199254740993}, retryDelay: 1500ms, startAt: '1999-01-01T08:00:00+08:00'")
		publish(t, server, list)
		first := start(t, Config{Nacos: server.Client(t), CacheDir: dir})
		first.awaitStatus(Status{Checksum: checksum(list), Tasks: 1})
		first.stop()
		if info, err := os.Stat(filepath.Join(dir, cacheName)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Fatalf("the cache is %v, %v", info, err)
		}

		server.Stop()
		second := start(t, Config{Nacos: server.Client(t), CacheDir: dir, Executors: executor.asService()})
		second.awaitStatus(Status{Checksum: checksum(list), Tasks: 1})
		if got := executor.await("one", 1); string(got.Params) != `{"id":9007199254740993}` || got.RetryDelayMs != 1500 {
			t.Errorf("sent %+v", got)
		}

		server.Start()
		second.awaitLog("source="+dataID, "added=0 changed=0 removed=0")
	})
}

func TestBadEntryKeepsItsDefinitionAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		server, bad := nacostest.New(t), taskList("taskId: one, retryCount: many")
		for _, list := range []string{taskList("taskId: one"), bad, bad} {
			publish(t, server, list)
			d := start(t, Config{Nacos: server.Client(t), CacheDir: dir})
			settle()
			if got := d.Status(); got.Checksum != checksum(list) || got.Tasks != 1 {
				t.Errorf("the status is %+v", got)
			}
			d.stop()
		}
	})
}

func TestCacheFilesOfOtherReleases(t *testing.T) {
	fixture, err := os.ReadFile("testdata/cache-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		content, log string
		tasks        int
	}{
		"format 1":     {string(fixture), "the task list is loaded", 2},
		"later format": {strings.Replace(string(fixture), `"format":1`, `"format":2`, 1), "it has format 2", 0},
		"cut short":    {string(fixture[:len(fixture)/2]), "cannot use the task list on disk", 0},
		"empty":        {"", "cannot use the task list on disk", 0},
		"not ours":     {`{"tasks": []}`, "cannot use the task list on disk", 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, filepath.Join(dir, cacheName), test.content)
			synctest.Test(t, func(t *testing.T) {
				server, list := nacostest.New(t), taskList("taskId: new")
				publish(t, server, list)
				server.Stop()
				d := start(t, Config{Nacos: server.Client(t), CacheDir: dir})
				settle()
				if got := d.Status(); got.Tasks != test.tasks || got.Faults != 0 || d.count(test.log, cacheName) != 1 {
					t.Errorf("the status is %+v, want %d tasks and a line with %q", got, test.tasks, test.log)
				}

				server.Start()
				settle()
				if cached, err := d.sources[0].ReadCache(); err != nil || cached.List.Checksum != checksum(list) {
					t.Errorf("once Nacos is back the cache has %+v, %v", cached, err)
				}
			})
		})
	}
}
