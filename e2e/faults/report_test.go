//go:build integration && unix

package faults

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/nacron/nacron/pkg/protocol"
)

// window is the time from a fault's start until the cluster had recovered from it.
type window struct {
	name        string
	from, until int64
}

// tally is a row of the report.
type tally struct {
	times, runs, failed, skipped, cancelled int
	broken                                  map[string]int
	// late is the longest wait for a plain run's first attempt. resumed is that for the last attempt, at a run whose
	// first was lost, or at one queued behind it.
	// inProcess is late for the tasks that the replicas run themselves.
	late, resumed, inProcess int64
}

func (t *tally) add(v verdict, behindLoss bool) {
	t.runs++
	t.broken[v.broken]++
	for _, o := range v.outcomes {
		switch o.outcome {
		case protocol.Failed:
			t.failed++
		case protocol.Skipped:
			t.skipped++
		case protocol.Cancelled:
			t.cancelled++
		}
	}
	switch local := strings.HasPrefix(v.taskID, "local"); {
	case len(v.attempts) == 0 || (!local && !strings.HasPrefix(v.taskID, "plain")):
	case behindLoss:
		t.resumed = max(t.resumed, v.attempts[len(v.attempts)-1].startedAt-v.instant)
	case local:
		t.inProcess = max(t.inProcess, v.attempts[0].startedAt-v.instant)
	default:
		t.late = max(t.late, v.attempts[0].startedAt-v.instant)
	}
}

// report prints a row for each kind of fault. Where two faults were at work, a run counts under both.
func report(out io.Writer, windows []window, verdicts []verdict) {
	const total = "all runs"
	var names []string
	tallies := map[string]*tally{total: {times: len(windows) - 1, broken: map[string]int{}}}
	for _, w := range windows {
		if !slices.Contains(names, w.name) {
			names, tallies[w.name] = append(names, w.name), &tally{broken: map[string]int{}}
		}
		tallies[w.name].times++
	}
	var blockedUntil int64
	for i, v := range verdicts {
		if i > 0 && verdicts[i-1].taskID != v.taskID {
			blockedUntil = 0
		}
		behindLoss := len(v.attempts) > 1 || v.instant < blockedUntil
		if behindLoss && len(v.outcomes) > 0 {
			blockedUntil = v.outcomes[0].finishedAt
		}
		tallies[total].add(v, behindLoss)
		for _, w := range windows {
			if w.from <= v.instant && v.instant < w.until {
				tallies[w.name].add(v, behindLoss)
			}
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| fault\t| times\t| runs\t| failed\t| skipped\t| cancelled\t| lost\t| doubled\t| stuck\t| latest start, s\t| in process, s\t| latest takeover, s\t|")
	for _, name := range append(names, total) {
		t, resumed := tallies[name], ""
		if t.resumed > 0 {
			resumed = fmt.Sprintf("%.1f", float64(t.resumed)/1000)
		}
		fmt.Fprintf(table, "| %s\t| %d\t| %d\t| %d\t| %d\t| %d\t| %d\t| %d\t| %d\t| %.1f\t| %.1f\t| %s\t|\n", name, t.times, t.runs, t.failed,
			t.skipped, t.cancelled, t.broken[lost], t.broken[doubled], t.broken[stuck], float64(t.late)/1000, float64(t.inProcess)/1000, resumed)
	}
	_ = table.Flush()
}
