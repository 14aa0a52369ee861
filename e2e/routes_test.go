//go:build integration

package e2e

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

// window is how many of a task's latest runs must keep its route's promise. A dispatcher rightly steers round an
// instance that stalls, so on a loaded machine the test waits for an undisturbed stretch. A wrong route has none.
const window = 6

// placement has, for each task, the instances of its runs in order.
type placement map[string][]string

func (s *site) placement(after time.Time, stem string) placement {
	placed := placement{}
	for id, runs := range s.effects(after) {
		for _, run := range runs {
			if strings.HasPrefix(id, stem+"-") {
				placed[id] = append(placed[id], run.Instance)
			}
		}
	}
	return placed
}

// each checks the latest runs of that many tasks.
func (p placement) each(tasks int, holds func(id string, latest []string) bool) error {
	if len(p) != tasks {
		return fmt.Errorf("%d tasks have run, want %d", len(p), tasks)
	}
	for id, instances := range p {
		if len(instances) < window || !holds(id, instances[len(instances)-window:]) {
			return fmt.Errorf("%s ran on %v", id, instances)
		}
	}
	return nil
}

// drawn checks that the runs were drawn one by one with these odds. The bounds are over four standard deviations.
func (p placement) drawn(odds map[string]float64) error {
	counts, total, repeats, wantRepeats := map[string]float64{}, 0.0, 0.0, 0.0
	for _, instances := range p {
		for i := 1; i < len(instances); i++ {
			counts[instances[i]]++
			total++
			if instances[i] == instances[i-1] {
				repeats++
			}
		}
	}
	for instance, want := range odds {
		if total < 240 || math.Abs(counts[instance]/total-want) > 0.13 {
			return fmt.Errorf("the runs went to %v, want shares of %v", counts, odds)
		}
		wantRepeats += want * want
	}
	if math.Abs(repeats/total-wantRepeats) > 0.2 { // neither in turn nor sticky
		return fmt.Errorf("%v of %v runs went where the one before did, want a share of %.2f", repeats, total, wantRepeats)
	}
	return nil
}

func allOn(instance string, latest []string) bool {
	return !slices.ContainsFunc(latest, func(other string) bool { return other != instance })
}

func TestRoutesKeepTheirPromises(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	light, middle, heavy := s.worker("--weight=1"), s.worker("--weight=3"), s.worker("--weight=6")
	s.awaitListed(service, 3)
	addrs := []string{light.addr, middle.addr, heavy.addr}
	slices.SortFunc(addrs, func(a, b string) int { return netip.MustParseAddrPort(a).Compare(netip.MustParseAddrPort(b)) })
	s.publish(taskList(slices.Concat(many(3, "turn", ""), many(2, "first", "route: first"), many(2, "last", "route: last"),
		many(20, "random", "route: random"), many(20, "weighted", "route: weighted"))...))
	from := time.Now()
	s.serve()

	eventually(t, func() error {
		return errors.Join(
			s.placement(from, "turn").each(3, func(_ string, on []string) bool {
				return slices.Equal(on[:3], on[3:]) && on[0] != on[1] && on[1] != on[2] && on[0] != on[2]
			}),
			s.placement(from, "first").each(2, func(_ string, on []string) bool { return allOn(addrs[0], on) }),
			s.placement(from, "last").each(2, func(_ string, on []string) bool { return allOn(addrs[2], on) }))
	})
	eventually(t, func() error {
		return errors.Join(
			s.placement(from, "random").drawn(map[string]float64{light.addr: 1.0 / 3, middle.addr: 1.0 / 3, heavy.addr: 1.0 / 3}),
			s.placement(from, "weighted").drawn(map[string]float64{light.addr: 0.1, middle.addr: 0.3, heavy.addr: 0.6}))
	})
	s.checkEverySecondOnce()
}

func TestHashMovesOnlyTheDepartedInstancesTasks(t *testing.T) {
	t.Parallel()
	const tasks = 40 // one of three instances goes without a task once in three million times
	s := newSite(t, testservers.Nacos2(t))
	workers := []server{s.worker(), s.worker(), s.worker()}
	s.awaitListed(service, 3)
	s.publish(taskList(many(tasks, "hash", "route: hash")...))
	serve := s.serve()

	home := map[string]string{}
	s.awaitWork(workers...)
	from := time.Now()
	eventually(t, func() error {
		return s.placement(from, "hash").each(tasks, func(id string, on []string) bool {
			home[id] = on[0]
			return allOn(on[0], on)
		})
	})

	departed := workers[1]
	leave(t, departed)
	awaitInstances(t, serve, 2)
	from = time.Now()
	eventually(t, func() error {
		return s.placement(from, "hash").each(tasks, func(id string, on []string) bool {
			return allOn(on[0], on) && on[0] != departed.addr && (on[0] == home[id] || home[id] == departed.addr)
		})
	})
	s.checkEverySecondOnce()
}
