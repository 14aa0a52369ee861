package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/tools/doctor"
)

var healthSeed = flag.Uint64("health-seed", 1, "the seed of TestEveryViewOfHealthAgreesWithTheLedger")

func orFatal[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// TestEveryViewOfHealthAgreesWithTheLedger fails, mends, pauses and strands tasks at random. What is failing it takes
// from the ledger's table of outcomes, which none of the views reads for that.
func TestEveryViewOfHealthAgreesWithTheLedger(t *testing.T) { simtime.Test(t, compareViewsOfHealth) }

func compareViewsOfHealth(t *testing.T) {
	var alerted sync.Map
	hook := simtime.NewServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Alerts []struct{ Kind, State, TaskID string }
		}
		_ = json.NewDecoder(r.Body).Decode(&message)
		for _, a := range message.Alerts {
			alerted.Store(a.Kind+" "+a.TaskID, a.State)
		}
	}))
	if err := os.Setenv("NACRON_ALERT_HEALTH", hook.URL); err != nil { // t.Setenv forbids parallel tests
		t.Fatal(err)
	}
	random, ids, extra := rand.New(rand.NewPCG(*healthSeed, 0)), make([]string, 120), map[string]string{}
	for i := range ids {
		ids[i] = fmt.Sprintf("t%03d", i)
	}
	some := func(n int) []string {
		random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		return slices.Clone(ids[:n])
	}
	entries := func() (text string) {
		for _, id := range slices.Sorted(slices.Values(ids)) {
			text += "- {taskId: " + id + extra[id] + "}\n"
		}
		return text + "alerts: {channels: {ops: {type: webhook, env: NACRON_ALERT_HEALTH}}}\n"
	}
	c := startShop(t, entries())
	client := orFatal(api.NewClient(api.ClientConfig{URL: c.url}))(t)

	runs := 0
	for _, phase := range []struct {
		broken bool
		tasks  int
	}{{true, 90}, {false, 25}} {
		c.broken.Store(phase.broken)
		for _, id := range some(phase.tasks) {
			orFatal(client.Trigger(t.Context(), api.Trigger{TaskID: id}))(t)
		}
		runs += phase.tasks
		simtime.Eventually(t, "the runs have ended", func() bool {
			var ended int
			return c.db.Raw("SELECT COUNT(*) FROM nacron_batch").Scan(&ended).Error == nil && ended == runs
		})
	}
	want := map[string][]string{"waiting": some(30)}
	for i, id := range want["waiting"] {
		if extra[id] = ", executorMethod: gone"; i < 10 {
			extra[id] = ", enabled: false"
		}
	}
	want["paused"], want["waiting"] = want["waiting"][:10], want["waiting"][10:]
	if err := os.WriteFile(c.taskFile, []byte(shopDefaults+entries()), 0o600); err != nil {
		t.Fatal(err)
	}
	var failing []string
	orFatal(0, c.db.Raw(`SELECT task_id FROM nacron_batch b WHERE outcome = 'failed' AND NOT EXISTS
		(SELECT 1 FROM nacron_batch l WHERE l.task_id = b.task_id AND l.outcome = 'succeeded')`).Scan(&failing).Error)(t)
	want["failed"] = failing
	for _, list := range want {
		slices.Sort(list)
	}
	want["ok"] = slices.DeleteFunc(slices.Sorted(slices.Values(ids)), func(id string) bool {
		return slices.Contains(slices.Concat(want["failed"], want["waiting"], want["paused"]), id)
	})

	page := func(address string) string {
		response := orFatal(http.Get(c.url + "/" + address))(t)
		defer response.Body.Close()
		return string(orFatal(io.ReadAll(response.Body))(t))
	}
	all := func(pattern, text string) (found []string) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, m[1])
		}
		return found
	}
	kinds := []string{"failed", "waiting"}
	for _, view := range []struct {
		name   string
		states []string
		list   func(state string) []string
	}{
		{"the command line", slices.Collect(maps.Keys(want)), func(state string) []string {
			return all(`(?m)^(t\d+) +\S*`+state, c.do("tasks", "--state", state).stdout)
		}},
		{"the overview", kinds, func(kind string) []string { return all(`data-key="`+kind+` \S+ (t\d+)"`, page("")) }},
		{"the list behind a tile", kinds, func(kind string) (listed []string) {
			overview := page("")
			link := all(`data-key="`+kind+`" href="([^"]+)"`, overview)[0]
			for number, more := 1, true; more; number++ {
				text := page(fmt.Sprint(link, "&page=", number))
				listed, more = append(listed, all(`<tr data-key="(t\d+)"`, text)...), strings.Contains(text, `rel="next"`)
			}
			if tile := all(`(?s)data-key="`+kind+`" href.*?<b>(\d+)</b>`, overview)[0]; tile != fmt.Sprint(len(listed)) {
				return []string{"the tile says " + tile}
			}
			return listed
		}},
		{"each task's page", kinds, func(kind string) []string {
			return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
				return !slices.ContainsFunc(orFatal(client.Task(t.Context(), id))(t).Concerns, func(c api.Concern) bool { return string(c.Kind) == kind })
			})
		}},
		{"the metrics", kinds, func(kind string) (listed []string) {
			for _, family := range orFatal(c.metrics.Gather())(t) {
				for _, m := range family.GetMetric() {
					labels := map[string]string{}
					for _, l := range m.GetLabel() {
						labels[l.GetName()] = l.GetValue()
					}
					switch name := family.GetName(); {
					case labels["kind"] != kind:
					case name == "nacron_task_concern":
						listed = append(listed, labels["task_id"])
					case name == "nacron_concerns" && int(m.GetGauge().GetValue()) != len(want[kind]):
						return []string{m.String()}
					}
				}
			}
			return listed
		}},
		{"the alerts", kinds[:1], func(kind string) []string {
			return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { state, _ := alerted.Load(kind + " " + id); return state != "firing" })
		}},
	} {
		for _, state := range view.states {
			var diff string
			defer func() {
				if diff != "" {
					t.Log(diff)
				}
			}()
			simtime.Eventually(t, view.name+" agrees on "+state, func() bool {
				diff = cmp.Diff(want[state], slices.Sorted(slices.Values(view.list(state))))
				return diff == ""
			})
		}
	}

	report := describeReport(orFatal(doctor.Examine(simtime.Context(t.Context()), doctor.Config{Timeout: testproc.Patience, Now: time.Now, Getenv: os.Getenv,
		Dispatcher: dispatcher.Config{Env: "test", Secret: shopSecret, TaskFile: c.taskFile, Executors: map[string][]string{"shop": {c.executors[0].URL}}}}))(t))
	named := all(`- (t\d+) \(failed\): the bank is closed`, report)
	if !strings.Contains(report, fmt.Sprintf("shop: %d concerns", len(failing))) || len(named) == 0 ||
		slices.ContainsFunc(named, func(id string) bool { return !slices.Contains(failing, id) }) ||
		!strings.Contains(report, fmt.Sprintf(`"gone", for %s and 15 more`, strings.Join(want["waiting"][:5], ", "))) {
		t.Errorf("with %d failing and %v waiting, the doctor says:\n%s", len(failing), want["waiting"], report)
	}
}
