package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// A message takes 1 to 5 ms here, and a handler 5.
func TestAStepStartsAtOnceAndCostsTheSameInAnyGraph(t *testing.T) {
	const size = 100
	chain, fan := []string{`{taskId: s0, cron: "30 * * * * ?", params: {ms: 7300}}`}, []string{`{taskId: s0, cron: "30 * * * * ?"}`}
	var all []string
	for i := 1; i <= size; i++ {
		chain = append(chain, fmt.Sprintf("{taskId: s%d, after: [s%d]}", i, i-1))
		fan = append(fan, fmt.Sprintf("{taskId: s%d, after: [s0], params: {ms: %d}}", i, 70*i))
		all = append(all, fmt.Sprint("s", i))
	}
	fan = append(fan, "{taskId: join, after: ["+strings.Join(all, ", ")+"]}")
	var limited []string
	for i := range size {
		limited = append(limited, fmt.Sprintf(`{taskId: s%d, cron: "30 * * * * ?", limit: bank, params: {ms: 130}}`, i))
	}
	for name, entries := range map[string][]string{"chain": chain, "join": fan, "limit": limited} {
		for members, copies := range map[string]int{"d1 e1 e2": 1, "d1 d2 d3 e1 e2": 3, "r1 r2 r3": 3} {
			if name == "limit" && copies > 1 { // a place that another dispatcher's attempt frees is found by asking again
				continue
			}
			s := story{newWorld(t, 1), map[*rules.Outcome]bool{}, map[string]bool{}, nil}
			list := strings.Join(entries, "|")
			if members[0] == 'r' {
				list = strings.ReplaceAll(list, "{taskId:", "{executorService: app, taskId:")
			}
			for _, line := range []string{"start " + members, "list " + list, "wait 29s", "traffic", "wait 29s"} {
				s.step(line)
			}
			slowest := s.slowestStart(name == "limit")
			t.Logf("%s on %s: %s at worst, %d triggers, %d syncs of %d tasks", name, members, slowest, s.triggers, s.syncs, s.reads)
			if len(s.commits) != len(entries) || slowest > 100*time.Millisecond || s.reads > 12*size*copies || s.triggers > 3*size*copies {
				t.Errorf("%s on %s: %d runs of %d, after up to %s, with %d triggers and %d tasks read",
					name, members, len(s.commits), len(entries), slowest, s.triggers, s.reads)
			}
		}
	}
}

// slowestStart is the longest that an attempt began after the end of what it waited for.
func (w *world) slowestStart(limited bool) (slowest time.Duration) {
	var ends []int64
	for _, b := range w.ledger.Tasks {
		for _, o := range b.Outcomes {
			ends = append(ends, o.FinishedAt)
		}
	}
	slices.Sort(ends)
	for i, s := range w.starts {
		ready := s.Time
		if limited && i >= bankSize {
			ready = ends[i-bankSize]
		}
		for _, u := range s.upstream {
			ready = max(ready, w.recordsOf(u.TaskID).Outcomes[0].FinishedAt)
		}
		slowest = max(slowest, time.Duration(s.StartedAt-ready)*time.Millisecond)
	}
	return slowest
}
