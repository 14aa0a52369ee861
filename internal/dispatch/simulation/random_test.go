package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func TestRandomSchedules(t *testing.T) { playSeeds(t, *seeds, weather) }

func playSeeds(t *testing.T, last uint64, weather func(*world) []string) {
	first := uint64(1)
	if *seed != 0 {
		first, last = *seed, *seed
	}
	var taken, failed, runs atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for s := first + taken.Add(1) - 1; s <= last && failed.Load() < 5; s = first + taken.Add(1) - 1 {
				w := newWorld(t, s)
				if *seed != 0 {
					w.trace = func(format string, args ...any) {
						fmt.Fprintf(t.Output(), "%8.3f "+format+"\n", append([]any{w.now.Seconds() + 0.5}, args...)...)
					}
				}
				if faults := weather(w); len(faults) > 0 {
					failed.Add(1)
					t.Errorf("replay with: go test ./internal/dispatch/simulation -run %s -seed %d\n%s", t.Name(), s, strings.Join(faults[:min(len(faults), 4)], "\n"))
				}
				runs.Add(uint64(len(w.commits)))
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules committed %d runs", last-first+1, runs.Load())
}

func TestASeedReplaysExactly(t *testing.T) {
	play := func(weather func(*world) []string) string {
		var trace strings.Builder
		w := newWorld(t, 7)
		w.trace = func(format string, args ...any) {
			fmt.Fprintf(&trace, "%s "+format+"\n", append([]any{w.now}, args...)...)
		}
		weather(w)
		return trace.String()
	}
	for _, kind := range []func(*world) []string{weather, timerWeather, workflowWeather} {
		if first := play(kind); first == "" || first != play(kind) {
			t.Error("two plays of one seed differ")
		}
	}
}

// entry is a task of a random list.
type entry struct {
	id, fixed         string
	period, version   int
	service, overlap  string
	disabled, removed bool
	// schedule has a verb for the period. pinned keeps the task on its service and in the list.
	schedule string
	pinned   bool
}

const (
	byCron    = `cron: "0/%d * * * * ?"`
	byDelay   = "fixedDelay: %ds"
	byRequest = "x-period: %d"
)

type chaos struct {
	*world
	// edited are those of the entries that edits and requests go to.
	entries, edited []*entry
	blackouts       []span
	// hurt are the processes that are not to be counted on.
	hurt map[string]bool
	// kinds are the first letters of the processes: dispatchers and executors, or replicas.
	kinds string
	// lagging: the database is about to go back.
	lagging bool
}

// weather runs a random cluster through a storm and the calm after it, and returns what went wrong.
func weather(w *world) []string {
	w.misfireAfter = 40 * time.Second
	c := &chaos{world: w, hurt: map[string]bool{}, kinds: "de"}
	if w.random.IntN(3) == 0 {
		c.kinds = "r"
	}
	c.drawEntries()
	c.publishEntries()
	for _, kind := range c.kinds {
		for i := range 1 + w.random.IntN(map[rune]int{'d': 6, 'e': 3, 'r': 4}[kind]) {
			w.start(fmt.Sprintf("%c%d", kind, i))
		}
	}
	w.start("o0")
	w.wait(3 * time.Second)
	w.loss, w.lateness = pick(w, 0, 0, 0.005), pick(w, 0, 0, 0.005)
	for w.now < storm {
		pick(w, c.edit, c.edit, c.crash, c.crash, c.haunt, c.freeze, c.cut, c.goStale, c.skew, c.stall, c.goBack, c.stray,
			c.blackout, c.request, c.request, c.retry, c.retry)()
		w.wait(w.between(0, 20*time.Second))
	}
	w.loss, w.lateness = 0, 0
	calmFrom := w.now + 70*time.Second // the longest fault has ended
	w.wait(calmFrom + calm - w.now)
	faults := w.check(calmFrom, calmFrom+10*time.Second, c.blackouts)
	if requests := w.triggers + w.syncs; requests > 40*int(w.now/time.Second) {
		faults = append(faults, fmt.Sprintf("%d triggers and %d syncs in %s", w.triggers, w.syncs, w.now))
	}
	for _, who := range slices.Sorted(maps.Keys(w.news)) {
		if loss := w.news[who].Loss; loss.Until != 0 && len(w.losses) == 0 {
			faults = append(faults, fmt.Sprintf("%s says that the ledger went back at %s", who, stamp(loss.Until)))
		}
	}
	return faults
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (c *chaos) drawEntries() {
	w, service, childService := c.world, "main", pick(c.world, "main", "other")
	if c.kinds == "r" {
		service, childService = "app", "app"
	}
	add := func(e entry) { c.entries = append(c.entries, &e) }
	for i := range 2 + w.random.IntN(3) {
		e := entry{id: fmt.Sprint("t", i), period: pick(w, 1, 2, 3, 5, 20), service: service, pinned: i == 0,
			schedule: pick(w, byCron, byCron, byCron, byDelay), overlap: pick(w, "queue", "queue", "skip", "replace", "allow")}
		placement := pick(w, "route: round-robin", "route: hash", "route: random", "route: first", "mode: sharding", "mode: exclusive",
			"shards: 3", "shards: 3, maxParallel: 2, route: hash", "shards: per-instance")
		failures, retries, broken := pick(w, 0, 0, 0, 1, 3), pick(w, 0, 2), w.random.IntN(4) == 0
		if c.kinds == "r" || strings.HasPrefix(placement, "shards") {
			e.period, failures = max(e.period, 2), min(failures, 1)
			if broken { // or its queue would never drain
				retries = min(retries, 1)
			}
		}
		e.fixed = fmt.Sprintf("misfire: %s, %s, children: [%s], retryCount: %d, retryDelay: 50ms, params: {ms: %d, fail: %d, broken: %t",
			pick(w, "once", "skip", "all"), placement, pick(w, "", "", "child"), retries, pick(w, 0, 0, 0, 90), failures, broken)
		add(e)
	}
	if w.random.IntN(2) == 0 {
		add(entry{id: "slow", schedule: byCron, period: pick(w, 3, 5), service: service, overlap: pick(w, "skip", "replace", "allow"),
			fixed: fmt.Sprintf("%sparams: {ms: %d", pick(w, "", "shards: 2, "), pick(w, 4000, 12000))})
	}
	add(entry{id: "child", schedule: byRequest, service: childService, pinned: true, overlap: pick(w, "queue", "allow"),
		fixed: pick(w, "", "", "shards: 2, ") + "params: {ms: 0" + pick(w, "", "", ", broken: true")})
	c.edited = c.entries[:slices.IndexFunc(c.entries, func(e *entry) bool { return e.id == "child" })+1]
	add(entry{id: "everywhere", schedule: byCron, period: 5, service: service, overlap: "allow", fixed: "mode: broadcast, params: {ms: 0"})
}

func (c *chaos) publishEntries() {
	var lines []string
	for _, e := range c.entries {
		if !e.removed {
			lines = append(lines, fmt.Sprintf(`{taskId: %s, %s, enabled: %t, executorService: %s, overlap: %s, %s, v: %d}}`,
				e.id, fmt.Sprintf(e.schedule, e.period), !e.disabled, e.service, e.overlap, e.fixed, e.version))
		}
	}
	c.trace("publish %v", lines)
	c.publish(lines...)
}

func (c *chaos) edit() {
	switch e := pick(c.world, c.edited...); c.random.IntN(8) {
	case 0, 1:
		e.period = pick(c.world, 1, 2, 3, 5)
	case 2, 3:
		e.disabled = !e.disabled
	case 4:
		e.removed = !e.removed && !e.pinned
	case 5:
		if !e.pinned && c.kinds != "r" {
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
