//go:build bench && linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func (s *suite) scaleTasks(t *testing.T) {
	for _, n := range []int{scaled(1000), scaled(10_000), scaled(100_000)} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			site, entries := s.newSite(t), tasks(n, idle)
			site.publish("", entries)
			site.executor()
			var d *program
			loading := timed(func() { d = site.dispatcher(); site.awaitKnown(d, n) })
			time.Sleep(*warmUp)
			quiet := site.cpuDuring(func() { site.sleepProfiled(time.Now().Add(*measured)) })
			memory, peak := d.memory()

			const revision = "SELECT revision FROM nacron_task WHERE env = 'bench' AND task_id = 'task-000000'"
			before := site.count(revision)
			entries[0] += ", retryCount: 1"
			var editing time.Duration
			edit := site.cpuDuring(func() {
				editing = timed(func() {
					site.publishList(site.dataIDs[0], "", entries[:min(n, tasksPerList)])
					site.await("the ledger has the edit", func() int { return before + 1 - site.count(revision) })
				})
			})
			join := site.cpuDuring(func() {
				joiner := site.dispatcher()
				site.await("the second has the tasks", func() int { return n - get[dispatcher.Status](joiner, "/status").Tasks })
				time.Sleep(*measured)
			})
			s.report(t, fmt.Sprintf("%d tasks", n), "loading into a new ledger %.1f s; idle %.1f%% of a core and %.0f MB (at most %.0f); "+
				"a one-line edit %.1f s, and %.2f s of CPU; a dispatcher joining %.1f s of CPU", loading.Seconds(),
				100*quiet.total().Seconds()/measured.Seconds(), memory, peak, editing.Seconds(), edit.total().Seconds(), join.total().Seconds())
		})
	}
}

// scaleCommand is for "nacron serve", which unlike a host of the library paces its collector.
func (s *suite) scaleCommand(t *testing.T) {
	site, n, command := s.newSite(t), scaled(100_000), build(t, "../cmd/nacron", "")
	site.publish("", tasks(n, idle))
	site.executor()
	args := []string{"serve", "--env", "bench", "--nacos", s.nacosAddr, "--namespace", site.namespace}
	for _, dataID := range site.dataIDs[1:] {
		args = append(args, "--data-id", dataID)
	}
	d := &program{Process: testproc.Start(t, "serve", []string{"NACRON_SECRET=" + secret, "TMPDIR=" + t.TempDir()}, command, args...)}
	site.programs = append(site.programs, d)
	loading := timed(func() {
		site.await("the tasks are known", func() int {
			return n - site.count("SELECT COUNT(*) FROM nacron_task WHERE revision > 0 AND source <> ''")
		})
	})
	time.Sleep(*warmUp)
	quiet := site.cpuDuring(func() { time.Sleep(*measured) })
	memory, peak := d.memory()
	s.report(t, fmt.Sprintf("%d tasks, nacron serve", n), "loading into a new ledger %.1f s; idle %.1f%% of a core and %.0f MB (at most %.0f)",
		loading.Seconds(), 100*quiet.total().Seconds()/measured.Seconds(), memory, peak)
}

func (s *suite) scaleDispatchers(t *testing.T) {
	const rate = 500
	for _, n := range []int{1, 3, 10} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			site := s.newSite(t)
			site.load(setting{overlap: "queue"}, rate, 0)
			for range n - 1 {
				site.dispatcher()
			}
			time.Sleep(*warmUp)
			w := site.expectAll(site.observe(rate, *measured))
			s.report(t, fmt.Sprintf("%d dispatchers, 500 runs a second", n), "%s; %s of CPU a run", w, ms(w.cpu.per(w.due).total()))
		})
	}
}
