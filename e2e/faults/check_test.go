//go:build integration && unix

package faults

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// The ways to break the promise. A run out of order, or outside its schedule, counts as doubled.
const (
	lost    = "lost"
	doubled = "doubled"
	stuck   = "stuck"
)

// verdict is what the checker makes of one run.
type verdict struct {
	taskID  string
	instant int64
	*past
	// broken is one of the three ways, or empty.
	broken, why string
}

type checker struct {
	editions []edition
	all      map[string]history
	commits  commits
	// starts are the times at which each plain task's runs started, sorted.
	starts map[string][]int64
}

// check judges every instant up to through that is scheduled or has any record.
func check(editions []edition, all map[string]history, seen commits, through int64) []verdict {
	c := checker{editions: editions, all: all, commits: seen, starts: map[string][]int64{}}
	for id, h := range all {
		for instant := range h {
			if p := h[instant][0]; strings.HasPrefix(id, "plain") && len(p.attempts) > 0 {
				c.starts[id] = append(c.starts[id], p.attempts[0].startedAt)
			}
		}
		slices.Sort(c.starts[id])
	}
	var verdicts []verdict
	for _, id := range slices.Sorted(maps.Keys(editions[0].tasks)) {
		if all[id] == nil {
			all[id] = history{}
		}
		h, previous := all[id], &past{}
		for _, instant := range c.instants(id, through) {
			def, must := c.scheduled(id, instant)
			last := previous
			for shard := range h.total(instant) {
				v := verdict{taskID: id, instant: instant, past: h.at(instant, shard)}
				if shard == 0 && len(h[instant]) == 1 && len(v.attempts)+len(v.rows) == 0 && (def == nil || (!must && len(v.outcomes) == 0)) {
					continue
				}
				v.broken, v.why = c.judge(v, def, h, previous)
				verdicts = append(verdicts, v)
				if len(v.attempts) > 0 && len(v.outcomes) > 0 && (last == previous || v.outcomes[0].finishedAt > last.outcomes[0].finishedAt) {
					last = v.past
				}
			}
			previous = last
		}
	}
	return verdicts
}

// instants returns, in order, those at which the task may have a run or has a record.
func (c checker) instants(id string, through int64) []int64 {
	instants := slices.Collect(maps.Keys(c.all[id]))
	if c.editions[0].tasks[id].FixedDelay > 0 {
		instants = append(instants, c.paced(id)...)
	} else {
		for instant := c.editions[0].from/1000*1000 - 1000; instant <= through; instant += 1000 {
			instants = append(instants, instant)
		}
	}
	slices.Sort(instants)
	return slices.DeleteFunc(slices.Compact(instants), func(instant int64) bool { return instant > through })
}

// paced returns the instants of a fixed-delay task: its first, and a delay after the outcome of each.
func (c checker) paced(id string) []int64 {
	h := c.all[id]
	instants := []int64{c.editions[0].until}
	if len(h) > 0 {
		instants[0] = slices.Min(slices.Collect(maps.Keys(h)))
	}
	for p := h[instants[0]][0]; p != nil && len(p.outcomes) > 0; p = h[instants[len(instants)-1]][0] {
		instants = append(instants, p.outcomes[0].finishedAt+c.editions[0].tasks[id].FixedDelay.Milliseconds())
	}
	return instants
}

// scheduled returns the task if an edition that may have been in force has the instant, and whether all of them do.
func (c checker) scheduled(id string, instant int64) (def *task.Task, must bool) {
	switch t := c.editions[0].tasks[id]; {
	case t.FixedDelay > 0 && slices.Contains(c.paced(id), instant), id == "child" && c.all["sharded"].succeeded(instant):
		return &t, true
	case t.Cron == "":
		return nil, false
	}
	must = instant > c.editions[0].until
	for i, e := range c.editions {
		if instant < e.from || (i+1 < len(c.editions) && instant > c.editions[i+1].until) {
			continue
		}
		if t := e.tasks[id]; t.Enabled && next(&t, instant-1) == instant {
			def = &t
		} else {
			must = false
		}
	}
	return def, must
}

func next(t *task.Task, after int64) int64 {
	s, _ := schedule.Cron(t.Cron, time.UTC) // the list has been parsed
	return s.Next(time.UnixMilli(after)).UnixMilli()
}
