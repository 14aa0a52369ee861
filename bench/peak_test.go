//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/bench/shop"
)

var soakFor = flag.Duration("soak", 0, "also run 200 tasks a second for this long, and watch for growth")

// at is a cron that is due at that time of day.
func at(t time.Time) string { return t.UTC().Format("cron: '5 4 15 * * ?'") }

// dueFrom starts n tasks, of which perSecond are due in each second from the time that it returns.
func (s *site) dueFrom(lead time.Duration, n int, perSecond float64) (d *program, from time.Time) {
	from = time.Now().Add(lead).Truncate(time.Second)
	s.publish("", tasks(n, func(i int) string { return at(from.Add(time.Duration(float64(i)/perSecond) * time.Second)) }))
	s.executor()
	d = s.dispatcher()
	if s.awaitKnown(d, n); time.Now().After(from) {
		s.t.Fatalf("loading took longer than %s", lead)
	}
	return d, from
}

func (s *suite) measureBurst(t *testing.T) {
	const n = 5000
	site := s.newSite(t)
	_, from := site.dueFrom(15*time.Second, n, n)
	w := site.expectAll(site.observeFrom(from, time.Second, n))
	s.report(t, "5,000 tasks due in one second", "%s; drained at %.0f a second", w, n/w.lastStart.Sub(from).Seconds())
}

func (s *suite) measureSpread(t *testing.T) {
	const n, length = 100_000, 5 * time.Minute
	site := s.newSite(t)
	d, from := site.dueFrom(80*time.Second, n, n/length.Seconds())
	w := site.expectAll(site.observeFrom(from, length, n))
	now, peak := d.memory()
	s.report(t, "100,000 tasks over 5 minutes", "%s; the dispatcher has %.0f MB, and at most %.0f; %s of CPU a run",
		w, now, peak, ms(w.cpu.per(n).total()))
}

// measureOverload adds as many tasks again for a minute. Their runs may be skipped, if that is recorded.
func (s *suite) measureOverload(t *testing.T) {
	if s.sustained == 0 {
		t.Fatal("it needs the sustained rate: include rate in -run, or give -rate")
	}
	site, n := s.newSite(t), 2*s.sustained
	from := time.Now().Add(20 * time.Second).Truncate(time.Second)
	until := from.Add(time.Minute)
	// A tenth go on afterwards, to show that the runs are on time again.
	site.publish("overlap: allow, startAt: "+from.Format(time.RFC3339), tasks(n, func(i int) string {
		if i%10 == 0 {
			return everySecond(i)
		}
		return everySecond(i) + ", endAt: " + until.Add(-time.Second).Format(time.RFC3339)
	}))
	e, d := site.executor(), site.dispatcher()
	site.awaitKnown(d, n)
	var memory []string
	for _, after := range []time.Duration{20 * time.Second, 40 * time.Second, time.Minute} {
		site.sleepProfiled(from.Add(after))
		dispatcher, _ := d.memory()
		executor, _ := e.memory()
		memory = append(memory, fmt.Sprintf("%.0f + %.0f", dispatcher, executor))
	}
	const outcomes = "SELECT COALESCE(SUM((LEAST(through_time, ?) - trigger_time) DIV 1000 + 1), 0) FROM nacron_batch WHERE env = 'bench' AND trigger_time < ?"
	last := until.Add(-time.Second).UnixMilli()
	site.await("every run has an outcome", func() int {
		time.Sleep(3 * time.Second) // counting takes CPU from the backlog
		return 60*n - site.count(outcomes, last, until.UnixMilli())
	})
	skipped := site.count(outcomes+" AND outcome <> 'succeeded'", last, until.UnixMilli())
	w := site.read(from, time.Minute, 60*n-skipped)
	site.expectAll(w)
	time.Sleep(*warmUp)
	s.report(t, "twice the sustained load for a minute", "%d runs all have an outcome, %d of them skipped; the last started %.0f s after the end; "+
		"MB of dispatcher + executor at 20, 40 and 60 s: %q; afterwards %s", 60*n, skipped, w.lastStart.Sub(until).Seconds(), memory,
		site.expectAll(site.observe((n+9)/10, *measured/3)))
}

func (s *suite) soak(t *testing.T) {
	const rate, samples = 200, 6
	if *soakFor == 0 {
		t.Skip("give -soak 1h")
	}
	site := s.newSite(t)
	site.publish("", tasks(rate, everySecond))
	site.executor("-retention", "10m") // so that it prunes
	site.awaitKnown(site.dispatcher("-console"), rate)
	time.Sleep(*warmUp)
	for range samples {
		w := site.expectAll(site.observe(rate, (*soakFor / samples).Truncate(time.Second)))
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1800 * time.Millisecond))) // between two seconds' runs
		e, d := get[shop.Usage](site.programs[0], "/usage"), get[shop.Usage](site.programs[1], "/usage")
		s.report(t, "soak", "%s; dispatcher + executor: heap %.1f + %.1f MB, %d + %d goroutines, %d + %d open files", w,
			float64(d.HeapBytes)/1e6, float64(e.HeapBytes)/1e6, d.Goroutines, e.Goroutines, site.programs[1].files(), site.programs[0].files())
	}
}
