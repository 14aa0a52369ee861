//go:build bench && linux

package bench

import (
	"slices"
	"testing"
	"time"
)

// idle is a schedule that does not come due.
func idle(int) string { return "cron: '0 0 0 1 1 ? 2099'" }

func (s *suite) measureMemory(t *testing.T) {
	site := s.newSite(t)
	site.publish("", append(tasks(99, idle), timerTask(singly, true)))
	without, m := site.start(s.bare, "-sdk", "-dsn", site.dsn), site.meter(0)
	with := site.dispatcher("-sdk", "-dsn", site.dsn)
	site.awaitKnown(with, 100)
	site.fillTimers(1000, time.Now().AddDate(1, 0, 0))
	site.sleepProfiled(time.Now().Add(*measured))
	trips, _ := traffic(m, *measured)
	s.report(t, "round trips a second, idle, with timers waiting", "%.1f", trips)
	before, _ := without.memory()
	after, _ := with.memory()
	s.report(t, "memory, idle, 100 tasks and 1,000 timers", "%.1f MB without Nacron, and %.1f with both halves: %.1f more, of which %.1f is the program's file",
		before, after, after-before, with.mapped()-without.mapped())
}

// measureStart gives each process a run that is due already, so that it waits for no tick.
func (s *suite) measureStart(t *testing.T) {
	for name, start := range map[string]func(*site){
		"in process": func(s *site) { s.dispatcher("-dsn", s.dsn) },
		"over HTTP":  func(s *site) { s.executor(); s.dispatcher() },
	} {
		t.Run(name, func(t *testing.T) {
			site := s.newSite(t)
			site.publish("", tasks(1, everySecond))
			start(site)
			site.await("the first run", func() int { return 1 - site.count("SELECT COUNT(*) FROM work") })
			var took []time.Duration
			for range 5 {
				// A run that was cut short would hold its task until the lease ran out.
				time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1500 * time.Millisecond)))
				for _, p := range site.programs {
					p.Kill()
				}
				time.Sleep(2 * time.Second)
				site.exec("DELETE FROM work")
				began := time.Now()
				start(site)
				site.await("the first run", func() int { return 1 - site.count("SELECT COUNT(*) FROM work") })
				took = append(took, time.UnixMicro(int64(site.count("SELECT MIN(due_us + late_us) FROM work"))).Sub(began))
			}
			slices.Sort(took)
			s.report(t, "start to first run, "+name, "%s, and at most %s of five", ms(took[2]), ms(took[4]))
		})
	}
}
