//go:build bench && linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

// meter is put before the database for the programs that are started from now on.
func (s *site) meter(delay time.Duration) *testservers.Meter {
	m := testservers.NewMeter(s.t, testservers.AddrOf(s.dsn), delay)
	s.dsn = testservers.Via(s.dsn, m.Addr)
	return m
}

// traffic returns the round trips and the new connections a second, over whole seconds from now on.
func traffic(m *testservers.Meter, length time.Duration) (roundTrips, connections float64) {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1950 * time.Millisecond))) // before a second's runs
	tripsBefore, connectionsBefore := m.RoundTrips.Load(), m.Connections.Load()
	time.Sleep(length)
	return float64(m.RoundTrips.Load()-tripsBefore) / length.Seconds(), float64(m.Connections.Load()-connectionsBefore) / length.Seconds()
}

// measureTrips takes away what the same processes send while no task is due.
func (s *suite) measureTrips(t *testing.T) {
	site := s.newSite(t)
	m := site.meter(0)
	site.publish("", tasks(1, idle))
	site.executor()
	d := site.dispatcher()
	site.awaitKnown(d, 1)
	time.Sleep(*warmUp)
	quiet, _ := traffic(m, *measured)
	for _, n := range []int{1, scaled(500)} {
		site.publish("", tasks(n, everySecond))
		site.awaitKnown(d, n)
		time.Sleep(*warmUp)
		from := time.Now().Truncate(time.Second).Add(2 * time.Second)
		trips, connections := traffic(m, *measured)
		site.expectAll(site.read(from, *measured, n*int(measured.Seconds())))
		s.report(t, fmt.Sprintf("round trips and new connections a run, %d due each second", n), "%.1f and %.3f, beside %.1f round trips a second when idle",
			(trips-quiet)/float64(n), connections/float64(n), quiet)
	}
}

func (s *suite) measureDistance(t *testing.T) {
	const rate = 100
	site := s.newSite(t)
	site.meter(20 * time.Millisecond)
	site.load(setting{overlap: "queue"}, rate, *warmUp)
	w := site.expectAll(site.observe(rate, *measured))
	s.report(t, "lateness, 100 due each second, with a 20 ms round trip, p50 / p99", "%s, and at most %s", w, ms(w.percentile(100)))
}
