package simulation

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds = flag.Uint64("seeds", defaultSeeds, "how many random schedules to run")
	seed  = flag.Uint64("seed", 0, "run only this seed, and print every message")
)

const (
	storm = 90 * time.Second
	// calm is time enough for every backlog to drain.
	calm = 90 * time.Second
)

func TestRandomSchedules(t *testing.T) {
	first, last := uint64(1), *seeds
	if *seed != 0 {
		first, last = *seed, *seed
	}
	failed, runs := 0, 0
	for s := first; s <= last && failed < 5; s++ {
		w := newWorld(t, s)
		if *seed != 0 {
			w.trace = func(format string, args ...any) {
				fmt.Fprintf(t.Output(), "%8.3f "+format+"\n", append([]any{w.now.Seconds() + 0.5}, args...)...)
			}
		}
		if faults := weather(w); len(faults) > 0 {
			failed++
			t.Errorf("replay with: go test ./internal/simulation -run Random -seed %d\n%s", s, strings.Join(faults[:min(len(faults), 4)], "\n"))
		}
		runs += len(w.commits)
	}
	t.Logf("%d schedules committed %d runs", last-first+1, runs)
}

func TestASeedReplaysExactly(t *testing.T) {
	play := func() string {
		var trace strings.Builder
		w := newWorld(t, 7)
		w.trace = func(format string, args ...any) {
			fmt.Fprintf(&trace, "%s "+format+"\n", append([]any{w.now}, args...)...)
		}
		weather(w)
		return trace.String()
	}
	if first := play(); first == "" || first != play() {
		t.Error("two plays of one seed differ")
	}
}

// entry is a task of a random list.
type entry struct {
	id, fixed         string
	period, version   int
	service, overlap  string
	disabled, removed bool
}

type chaos struct {
	*world
	entries   []*entry
	blackouts []span
	// hurt are the processes that are not to be counted on.
	hurt map[string]bool
}

// weather runs a random cluster through a storm and the calm after it, and returns what went wrong.
func weather(w *world) []string {
	w.misfireAfter = 40 * time.Second
	c := &chaos{world: w, hurt: map[string]bool{}}
	for i := range 2 + w.random.IntN(3) {
		c.entries = append(c.entries, &entry{id: fmt.Sprint("t", i), period: pick(w, 1, 2, 3, 5, 20), service: "main",
			overlap: pick(w, "queue", "queue", "skip", "replace", "allow"),
			fixed: fmt.Sprintf("misfire: %s, route: %s, retryCount: %d, retryDelay: 50ms, params: {ms: %d, fail: %d",
				pick(w, "once", "skip", "all"),
				pick(w, "round-robin", "hash", "random", "first"), pick(w, 0, 2), pick(w, 0, 0, 0, 90), pick(w, 0, 0, 0, 1, 3))})
	}
	if w.random.IntN(2) == 0 {
		c.entries = append(c.entries, &entry{id: "slow", period: pick(w, 3, 5), service: "main",
			overlap: pick(w, "skip", "replace", "allow"), fixed: fmt.Sprintf("params: {ms: %d", pick(w, 4000, 12000))})
	}
	// A dispatcher that starts asks only the services in its list about tasks that were removed before.
	c.entries = append(c.entries, &entry{id: "anchor", period: 30, service: "other", overlap: "queue", fixed: "params: {ms: 0"})
	c.publishEntries()
	for i := range 1 + w.random.IntN(5) {
		w.start(fmt.Sprint("d", i))
	}
	for i := range 1 + w.random.IntN(3) {
		w.start(fmt.Sprint("e", i))
	}
	w.start("o0")
	w.wait(3 * time.Second)
	w.loss, w.lateness = pick(w, 0, 0, 0.005), pick(w, 0, 0, 0.005)
	for w.now < storm {
		pick(w, c.edit, c.edit, c.crash, c.crash, c.freeze, c.cut, c.skew, c.stall, c.blackout)()
		w.wait(w.between(0, 20*time.Second))
	}
	w.loss, w.lateness = 0, 0
	calmFrom := w.now + 70*time.Second // the longest fault has ended
	w.wait(calmFrom + calm - w.now)
	faults := w.check(calmFrom, calmFrom+10*time.Second, c.blackouts)
	if requests := w.triggers + w.syncs; requests > 40*int(w.now/time.Second) {
		faults = append(faults, fmt.Sprintf("%d triggers and %d syncs in %s", w.triggers, w.syncs, w.now))
	}
	return faults
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (c *chaos) publishEntries() {
	var lines []string
	for _, e := range c.entries {
		if !e.removed {
			lines = append(lines, fmt.Sprintf(`{taskId: %s, cron: "0/%d * * * * ?", enabled: %t, executorService: %s, overlap: %s, %s, v: %d}}`,
				e.id, e.period, !e.disabled, e.service, e.overlap, e.fixed, e.version))
		}
	}
	c.trace("publish %v", lines)
	c.publish(lines...)
}

func (c *chaos) edit() {
	switch e := pick(c.world, c.entries[:len(c.entries)-1]...); c.random.IntN(8) {
	case 0, 1:
		e.period = pick(c.world, 1, 2, 3, 5)
	case 2, 3:
		e.disabled = !e.disabled
	case 4:
		e.removed = !e.removed && e != c.entries[0]
	case 5:
		if e != c.entries[0] {
			e.service = pick(c.world, "main", "other")
		}
	case 6:
		e.overlap = pick(c.world, "skip", "replace", "allow")
		if e.id != "slow" { // whose queue would never drain
			e.overlap = pick(c.world, e.overlap, "queue")
		}
	default:
		e.version++
	}
	c.publishEntries()
}

// victim returns a healthy process of the kinds, or "". If it is the last of its kind, there is a blackout.
func (c *chaos) victim(kinds string, outage time.Duration) string {
	kind := string(kinds[c.random.IntN(len(kinds))])
	names := slices.DeleteFunc(c.names(kind), func(name string) bool { return c.hurt[name] })
	if len(names) == 0 {
		return ""
	}
	name := pick(c.world, names...)
	c.hurt[name] = true
	c.after(outage, func() { delete(c.hurt, name) })
	// Beyond the standbys no one looks, and a dispatcher that is cut off learns of no new executor.
	if len(names) == 1 || len(c.hurt) > 2 || (kind == "e" && slices.ContainsFunc(c.names("d"), func(d string) bool { return c.dispatchers[d].cut })) {
		c.blackouts = append(c.blackouts, span{c.now, c.now + outage + 15*time.Second})
	}
	c.trace("%s is hurt for %s", name, outage)
	return name
}

func (c *chaos) names(kind string) []string {
	all := slices.Concat(slices.Sorted(maps.Keys(c.dispatchers)), slices.Sorted(maps.Keys(c.executors)))
	return slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, kind) })
}

func (c *chaos) restart(name string, outage time.Duration) {
	c.trace("kill %s", name)
	c.kill(name)
	c.after(outage, func() { c.start(name) })
}

func (c *chaos) crash() {
	outage := c.between(0, 25*time.Second)
	if name := c.victim("de", outage); name != "" {
		c.restart(name, outage)
	}
}

func (c *chaos) freeze() {
	outage := c.between(time.Second, 25*time.Second)
	if name := c.victim("de", outage); name != "" {
		c.process(name).frozenUntil = c.now + outage
	}
}

func (c *chaos) cut() {
	outage := c.between(time.Second, 40*time.Second)
	if d := c.dispatchers[c.victim("d", outage)]; d != nil {
		c.trace("cut %s", d.name)
		d.cut = true
		c.membersChanged()
		c.after(outage, func() { d.cut = false; c.membersChanged() })
	}
}

func (c *chaos) skew() {
	if names := c.names("d"); len(names) > 0 {
		d := c.dispatchers[pick(c.world, names...)]
		d.skew = pick(c.world, -30*time.Second, 30*time.Second, 300*time.Millisecond, -300*time.Millisecond, 0)
		c.trace("skew %s %s", d.name, d.skew)
	}
}

func (c *chaos) stall() {
	c.trace("stall")
	c.stalledUntil = c.now + 10*time.Second
	c.blackouts = append(c.blackouts, span{c.now, c.stalledUntil})
}

func (c *chaos) blackout() {
	kind, outage := pick(c.world, "d", "e"), c.between(10*time.Second, 60*time.Second)
	for name := c.victim(kind, outage); name != ""; name = c.victim(kind, outage) {
		c.restart(name, outage)
	}
}
