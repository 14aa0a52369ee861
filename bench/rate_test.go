//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var fixedRate = flag.Int("rate", 0, "measure at this many runs a second, in place of searching for the most")

// floor is the handler in a bare gorm transaction.
type floor struct {
	rate int
	cpu  time.Duration
}

// floorFor is how long the floor is measured each time.
func floorFor() time.Duration { return max(*measured/6, min(*measured, 3*time.Second)) }

func (r *rig) runFloor(t *testing.T, workers int, length time.Duration) (f floor) {
	t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
		site, commits := r.newSite(t), 0
		if r.server.Name == "mysql" {
			site.dsn += "&interpolateParams=true"
		}
		bare := site.start(r.bare, "-dsn", site.dsn)
		run := func() { commits = get[int](bare, fmt.Sprintf("/floor?workers=%d&for=%s", workers, length)) }
		get[int](bare, fmt.Sprintf("/floor?workers=%d&for=1s", workers)) // opens the connections
		used := site.cpuDuring(run)
		f = floor{int(float64(commits) / length.Seconds()), used.per(commits).total()}
		t.Logf("%d a second, at %s of CPU each", f.rate, ms(f.cpu))
	})
	return f
}

// measureFloor finds the floor's best concurrency.
func (s *suite) measureFloor(t *testing.T) {
	s.runFloor(t, 32, *warmUp)
	var best floor
	for _, workers := range mainOrAll([]int{32, 64, 128}, 16, 256) {
		if f := s.runFloor(t, workers, floorFor()); f.rate > best.rate {
			s.workers, best = workers, f
		}
	}
	s.report(t, "the floor", "%d a second with %d workers, at %s of CPU each", best.rate, s.workers, ms(best.cpu))
}

// setting is a way to run the load.
type setting struct {
	overlap   string
	inProcess bool
	// handlers is the executor's MaxConcurrent, or 0 for the default.
	handlers int
}

func (o setting) String() string {
	name := o.overlap + map[bool]string{false: " over HTTP", true: " in process"}[o.inProcess]
	if o.handlers > 0 {
		name += fmt.Sprintf(" with %d handlers", o.handlers)
	}
	return name
}

// load starts that many tasks that are due every second, and returns the dispatcher once they have warmed up.
func (s *site) load(o setting, rate int, warmUp time.Duration) (d *program) {
	s.publish("overlap: "+o.overlap, tasks(rate, everySecond))
	if executor := []string{"-dsn", s.dsn, "-handlers", fmt.Sprint(o.handlers)}; o.inProcess {
		d = s.dispatcher(executor...)
	} else {
		s.start(s.node, executor...)
		d = s.dispatcher()
	}
	s.awaitKnown(d, rate)
	time.Sleep(warmUp)
	return d
}

// measureRates takes the floor again on either side of each setting's full windows, since a shared host's speed drifts.
func (s *suite) measureRates(t *testing.T) {
	defaults := setting{overlap: "queue"}
	others := []setting{{"allow", false, 0}, {"allow", false, 128}, {"queue", false, 128}, {"allow", true, 128}, {"queue", true, 128}}
	for _, o := range mainOrAll([]setting{defaults}, others...) {
		t.Run(o.String(), func(t *testing.T) {
			rate := *fixedRate
			if rate == 0 {
				rate = s.estimateRate(t, o)
			}
			before := s.runFloor(t, s.workers, floorFor())
			w := s.try(t, o, rate, *warmUp, *measured)
			if *fixedRate == 0 {
				rate, w = s.search(t, o, rate, w)
			}
			after := s.runFloor(t, s.workers, floorFor())
			if o == defaults {
				s.sustained = rate
			}
			f, each := before.and(after), w.cpu.per(w.due)
			s.report(t, "runs a second, "+o.String(), "%d, or %.2f of a floor of %d; %s", rate, float64(rate)/float64(f.rate), f.rate, w)
			s.report(t, "CPU a run, "+o.String(), "%s, or %.2f times a floor of %s: ours %s, MySQL %s, Nacos %s",
				ms(each.total()), float64(each.total())/float64(f.cpu), ms(f.cpu), ms(each.programs), ms(each.mysql), ms(each.nacos))
		})
	}
}

// search goes a tenth at a time from a rate that has been tried: up while the rates hold, or down until one does.
func (s *suite) search(t *testing.T, o setting, rate int, w window) (int, window) {
	for w.holds() {
		higher := s.try(t, o, rate*11/10, *warmUp, *measured)
		if !higher.holds() {
			return rate, w
		}
		rate, w = rate*11/10, higher
	}
	for !w.holds() {
		if rate = rate * 9 / 10; rate < 100 {
			t.Fatal("no rate holds")
		}
		w = s.try(t, o, rate, *warmUp, *measured)
	}
	return rate, w
}

// estimateRate goes by how fast a lighter load is drained in each second.
func (s *suite) estimateRate(t *testing.T, o setting) int {
	const light = 1000
	return int(0.95 * light / 2 / s.try(t, o, light, *warmUp/2, max(*measured/5, 3*time.Second).Truncate(time.Second)).percentile(50).Seconds())
}

func (s *suite) try(t *testing.T, o setting, rate int, warmUp, length time.Duration) (w window) {
	t.Run(fmt.Sprint(rate), func(t *testing.T) {
		site := s.newSite(t)
		site.hasty = true
		site.load(o, rate, warmUp)
		w = site.observe(rate, length)
		t.Logf("%d runs, %d still waiting a second after the end, late by %s / %s", w.due, w.lost, ms(w.percentile(50)), ms(w.percentile(99)))
	})
	return w
}

func (s *suite) measureLateness(t *testing.T) {
	for _, tasks := range mainOrAll([]int{100}, 1500, 1000, 500, 300, 1) {
		t.Run(fmt.Sprint(tasks), func(t *testing.T) {
			site, length := s.newSite(t), *measured
			if tasks == 1 {
				length *= 7 // for enough runs to have a 99th percentile
			}
			site.load(setting{overlap: "queue"}, tasks, *warmUp)
			s.report(t, fmt.Sprintf("lateness, %d due each second, p50 / p99", tasks), "%s", site.expectAll(site.observe(tasks, length)))
		})
	}
}

func (s *site) expectAll(w window) window {
	s.t.Helper()
	if w.lost > 0 {
		s.t.Errorf("runs are lost: %s", w)
	}
	return w
}
