package source

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

const defaults = "defaults: {timezone: UTC, executorService: svc, executorMethod: work}\ntasks:\n"

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// answering is a source that gives its entries once, after a delay.
func answering(label string, delay time.Duration, entries ...string) Source {
	return Source{Name: label, Label: label, watch: func(ctx context.Context, _ stamps, fn func(reading)) error {
		if idle.For(ctx, delay) {
			parseChanges(label, fn)(nacos.Version{Content: []byte(defaults + "- {" + strings.Join(entries, "}\n- {") + "}")}, nil)
		}
		<-ctx.Done()
		return nil
	}}
}

// heard is a listener that counts the tasks in force.
type heard struct {
	tasks atomic.Int64
	log   testproc.Log
}

func (*heard) Changed(context.Context, []Change, []tasklist.List) {}
func (*heard) Confirmed(context.Context, string, time.Duration)   {}
func (*heard) Reloaded(bool)                                      {}

func (h *heard) Stand(states []State) {
	h.tasks.Store(0)
	for _, s := range states {
		h.tasks.Add(int64(len(s.List.Tasks)))
	}
}

// count returns how many lines of the log match.
func (h *heard) count(pattern string) int {
	return len(regexp.MustCompile(pattern).FindAllString(h.log.String(), -1))
}

// keep follows the sources until the test ends, and returns once they have had time to settle.
func keep(t *testing.T, sources ...Source) *heard {
	h, born := &heard{}, time.Now()
	go func() {
		if err := Keep(t.Context(), KeeperConfig{Sources: sources, Listener: h, Logger: slog.New(slog.NewTextHandler(&h.log, nil)),
			Zone: time.UTC, Now: func() time.Duration { return time.Since(born) }, Wall: time.Now}); err != nil {
			t.Error(err)
		}
	}()
	time.Sleep(10 * time.Second)
	return h
}

func TestFirstListsWaitBrieflyForASlowOne(t *testing.T) {
	for delay, tasks := range map[time.Duration]int64{gatherFor / 2: 1, time.Hour: 2} {
		synctest.Test(t, func(t *testing.T) {
			h := keep(t, answering("own", 0, "taskId: own, every: 1s", "taskId: twice, every: 1s"), answering("team", delay, "taskId: twice, every: 1s"))
			if got := h.tasks.Load(); got != tasks {
				t.Errorf("with a list that takes %s there are %d tasks, want %d", delay, got, tasks)
			}
		})
	}
}

func TestWarningsAboutDates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		day := func(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }
		h := keep(t, answering("tasks.yaml", 0, "taskId: payroll, cron: '@monthly', calendar: {holidays: [], validUntil: "+day(10)+"}",
			"taskId: past, at: "+day(-1)+" 00:00", "taskId: coming, at: "+day(5)+" 00:00"))
		if h.tasks.Load() != 3 || h.count("level=ERROR") != 0 || h.count("instant is past") != 1 || h.count("level=WARN.*instant is past.*taskId=past") != 1 {
			t.Errorf("it does not warn of the past instant alone:\n%s", &h.log)
		}
		for days := 1; days <= 2; days++ {
			if got := h.count("level=WARN.*tasks.yaml:3.*runs out after"); got != days {
				t.Errorf("on day %d it has warned of the calendar %d times", days, got)
			}
			time.Sleep(24 * time.Hour)
		}
	})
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
		WatchFile(ctx, path, func(content []byte, err error) {
			if seen = append(seen, string(content)); err != nil {
				t.Error(err)
			}
		})
		if !slices.Equal(seen, []string{"old", "new"}) {
			t.Errorf("saw %q", seen)
		}
	})
}
