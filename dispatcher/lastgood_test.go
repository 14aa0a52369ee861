package dispatcher

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

// inForce returns a dispatcher's nth list, once it has had time to read it and to keep it.
func (r *running) inForce(n int) tasklist.List {
	time.Sleep(5 * time.Second)
	settle()
	return r.monitor.Lists.All()[n].List
}

func (r *running) wantTasks(n int, want string) {
	r.t.Helper()
	var got []string
	for _, t := range r.inForce(n).Tasks {
		got = append(got, t.ID+"="+string(t.Params))
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("list %d has %q, want %q", n, got, want)
	}
}

func TestLastGoodDefinitionsOutliveEveryDispatcher(t *testing.T) {
	const config = "scheduler.shop.expire"
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		restart := func(own, team, app string) {
			t.Helper()
			d := start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID}, App: "shop"})
			d.wantTasks(0, own)
			d.wantTasks(1, team)
			d.wantTasks(2, app)
			d.stop()
		}
		publish(t, server, taskList("taskId: one, params: 1"))
		publishAs(t, server, "", teamID, taskList("taskId: two, params: 2"))
		publishAs(t, server, tasklist.ConfigGroup, config, `{"cron": "@daily", "handler": "work", "params": 3}`)
		restart("one=1", "two=2", "shop.expire=3")

		publish(t, server, taskList("taskId: one, params: 9, retryCount: many", "taskId: two, params: 9", "taskId: new, params: 4"))
		publishAs(t, server, tasklist.ConfigGroup, config, "{")
		restart("new=4 one=1", "two=2", "shop.expire=3")
		publish(t, server, "tasks: [")
		restart("new=4 one=1", "two=2", "shop.expire=3")
		restart("new=4 one=1", "two=2", "shop.expire=3")

		server.Delete("", teamID)
		server.Delete(tasklist.ConfigGroup, config)
		restart("new=4 one=1", "", "")
	})
}

func TestARestartOnAStaleNodeUndoesNoEdit(t *testing.T) {
	for _, place := range []string{"Nacos", "the cache folder"} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			server, cfg := nacostest.New(t), Config{}
			if place != "Nacos" {
				cfg.CacheDir = dir
				server.RefuseSwaps()
			}
			publish(t, server, taskList("taskId: one, params: 1"))
			stale := server.StaleNode()
			time.Sleep(time.Minute)
			publish(t, server, taskList("taskId: one, params: 2"))
			stored := time.Now().Unix() * 1000
			cfg.Nacos = server.Client(t)
			first := start(t, cfg)
			first.wantTasks(0, "one=2")
			if first.stop(); (first.count("cannot keep the last good", "nacron-last-good.test."+dataID) == 1) != (place != "Nacos") {
				t.Errorf("%s: it warns wrongly, or not at all", place)
			}

			for key, config := range server.StaleNode() { // the node has missed that one edit
				if key.Name != dataID {
					stale[key] = config
				}
			}
			server.HideRecords()
			server.Move(cfg.Nacos, stale)
			second := start(t, cfg)
			if second.wantTasks(0, "one=2"); second.inForce(0).StoredAt != stored {
				t.Errorf("%s: it was stored at %d, want %d", place, second.inForce(0).StoredAt, stored)
			}
			second.wantWorry("older version")
		})
	}
}

func TestAnOlderDocumentNeverReplacesANewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kept := lastgood.NewConfig(nacostest.New(t).Client(t), "", "test", strings.Repeat("x", 255))
		for _, step := range []struct {
			list     string
			storedAt int64
			want     string
		}{{"b", 2, "b"}, {"a", 1, "b"}, {"a", 3, "a"}} {
			err := kept.Write(t.Context(), lastgood.Document{List: tasklist.List{Checksum: step.list}, Stamps: map[string]nacos.Stamp{"x": {Checksum: step.list, StoredAt: step.storedAt}}})
			if got, readErr := kept.Read(t.Context()); err != nil || got.List.Checksum != step.want {
				t.Errorf("after %+v it has %+v: %v, %v", step, got, err, readErr)
			}
		}
	})
}

func TestEachConfigOfAnAppHasItsOwnStamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, want := nacostest.New(t), map[string]int64{}
		for _, name := range []string{"shop.a", "shop.b"} {
			time.Sleep(time.Minute)
			want[name] = time.Now().UnixMilli()
			publishAs(t, server, tasklist.ConfigGroup, tasklist.ConfigPrefix+name, `{"cron": "@daily", "handler": "work"}`)
		}
		if got := start(t, Config{Nacos: server.Client(t), App: "shop"}).inForce(1).TaskStoredAt; len(got) != 2 || got["shop.a"] != want["shop.a"] || got["shop.b"] != want["shop.b"] {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestFormerServicesAreRememberedForAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		restart := func(edit string, want ...string) {
			t.Helper()
			client := server.Client(t)
			defer client.Close() // or it would ping all week
			d := start(t, Config{Nacos: client})
			if d.inForce(0); edit != "" {
				server.Store("", dataID, edit)
			}
			if got := d.inForce(0).FormerServices; !slices.Equal(got, want) {
				t.Errorf("the former services are %v, want %v", got, want)
			}
			d.stop()
		}
		server.Store("", dataID, taskList("taskId: one", "taskId: two, executorService: b", "taskId: three, executorService: c"))
		restart(taskList("taskId: one", "taskId: two, executorService: b"), "c")
		time.Sleep(6 * 24 * time.Hour)
		server.Store("", dataID, taskList("taskId: one")) // while no dispatcher runs
		restart("", "b", "c")
		time.Sleep(2 * 24 * time.Hour)
		restart("", "b")
		restart(taskList("taskId: two, executorService: b"), "svc")
	})
}

// wantWorry checks the one concern about Nacos, or with "" that there is none.
func (r *running) wantWorry(want string) {
	r.t.Helper()
	r.monitor.Watcher.Want()
	time.Sleep(10 * time.Second)
	overview, err := r.monitor.Overview(r.t.Context())
	got := slices.DeleteFunc(overview.Concerns, func(c api.Concern) bool { return !c.Kind.OfList() })
	if err != nil || len(got) != min(len(want), 1) || want != "" && (got[0].Kind != api.Nacos || !strings.Contains(got[0].Detail, want)) {
		r.t.Fatalf("the concerns are %+v, %v; want %q", got, err, want)
	}
}

func TestABetaReleaseAndAChangedPasswordAreConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, registry := nacostest.New(t), prometheus.NewRegistry()
		client := server.Client(t)
		publish(t, server, taskList("taskId: one, params: 1"))
		server.Beta(client, "", dataID, taskList("taskId: one, params: 2"))
		d := start(t, Config{Nacos: client, Metrics: registry})
		d.wantTasks(0, "one=1")
		d.wantWorry("beta release")
		server.Beta(client, "", dataID, "")
		d.wantWorry("")

		server.ChangePassword()
		d.wantWorry("wrong username or password")
		page := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		if !strings.Contains(page.Body.String(), `nacron_nacos_concerns{env="test"} 1`) || d.count("level=WARN", "wrong username") != 1 {
			t.Errorf("the log has not one warning, or the metrics are:\n%s", page.Body)
		}
	})
}

func TestPausesAndRenamesOutliveTheDispatchersThatSawThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		const old, renamed = "taskId: old, startAt: '1999-01-01T00:00:00Z'", "taskId: new, startAt: '1999-01-01T00:00:00Z'"
		publish(t, server, taskList("taskId: one", old))
		first := start(t, Config{Nacos: server.Client(t)})
		settle()
		pausedAt := time.Now()
		publish(t, server, taskList("taskId: one, enabled: false", old))
		settle()
		first.stop()
		resumedAt := time.Now()
		publish(t, server, taskList("taskId: one", renamed))
		for range 2 { // the first finds the edit, and the second only the record of it
			d := start(t, Config{Nacos: server.Client(t)})
			settle()
			list := d.monitor.Lists.All()[0]
			pauses := list.Pauses["one"]
			if len(pauses) != 1 || time.UnixMilli(pauses[0].From).Sub(pausedAt).Abs() > time.Second ||
				time.UnixMilli(pauses[0].Until).Sub(resumedAt).Abs() > time.Second || list.Predecessors["new"] != "old" {
				t.Errorf("it knows the pauses %v and the predecessors %v", list.Pauses, list.Predecessors)
			}
			d.stop()
		}
	})
}
