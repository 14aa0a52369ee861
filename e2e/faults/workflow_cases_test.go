//go:build integration && unix

package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/pkg/protocol"
)

// sample builds the records of one pass, in which one thing happens after another.
type sample struct {
	all          passes
	editions     []edition
	setbacks     setbacks
	instant, now int64
}

// end records a run that has seen, and was told of, all that came before it.
func (s *sample) end(id, part string, shards int, how protocol.Outcome) {
	row := stepRow{attempt: 1, told: map[string]protocol.Upstream{}}
	for up, runs := range s.all[s.instant] {
		for _, r := range runs {
			row.saw = append(row.saw, r.id.String())
		}
		for i, r := range endedAs(runs, protocol.Succeeded) {
			row.told[up] = protocol.Upstream{BatchID: fmt.Sprint(up, "@", s.instant, r.id.Part), Outcome: protocol.Succeeded,
				Results: append(row.told[up].Results, json.RawMessage(fmt.Sprint(i)))}
		}
	}
	for shard := range max(1, shards) {
		r := s.all.run(protocol.BatchID{TaskID: id, TriggerTime: s.instant, Part: part, Shard: shard, Sharded: shards > 0})
		if row.beganAt = s.now; how != protocol.Skipped {
			r.starts = []int64{s.now}
		}
		if how == protocol.Succeeded {
			r.rows = []stepRow{row}
		}
		s.now += 400
		r.outcomes = []outcome{{through: s.instant, finishedAt: s.now, attempt: len(r.starts), outcome: how}}
	}
}

func (s *sample) last(id string) *stepRun { return s.all[s.instant][id][len(s.all[s.instant][id])-1] }

func (s *sample) drop(id string, from int) { s.all[s.instant][id] = s.all[s.instant][id][:from] }

func (s *sample) blind(id, to string) {
	row := &s.last(id).rows[0]
	row.saw = slices.DeleteFunc(slices.Clone(row.saw), func(batchID string) bool { return batchID == s.last(to).id.String() })
}

// resumedPass has a failure, a page, a retry and the steps that it resumes.
func resumedPass(t *testing.T) *sample {
	l := list{editedCron: everySecond}
	l.edit(t)
	l.editions[0].from = 0
	s := &sample{all: passes{}, editions: l.editions, instant: 100 * failEvery, now: 100 * failEvery}
	s.end(flowRoot, "", 0, protocol.Succeeded)
	s.end("flow-orders", "", 3, protocol.Succeeded)
	s.end("flow-fees", "", 0, protocol.Succeeded)
	s.end(flowFails, "", 0, protocol.Failed)
	s.end("flow-reconcile", "", 0, protocol.Skipped)
	s.end("flow-report", "", 0, protocol.Skipped)
	s.end(flowPage, "", 0, protocol.Succeeded)
	s.end(flowFails, "#retry-1", 0, protocol.Succeeded)
	s.end("flow-reconcile", "#rerun-after-1", 0, protocol.Succeeded)
	s.end("flow-report", "#rerun-after-1", 0, protocol.Succeeded)
	return s
}

func TestTheWorkflowsCheckerFindsEachKindOfBadStep(t *testing.T) {
	withoutFees := func(s *sample, at int64) {
		e := edition{from: at, until: at + 3000, steps: maps.Clone(s.editions[0].steps)}
		reconcile := e.steps["flow-reconcile"]
		reconcile.After = []string{"flow-orders", flowFails}
		e.steps[reconcile.ID], s.editions = reconcile, append(s.editions, e)
		s.blind("flow-reconcile", "flow-fees")
	}
	for name, c := range map[string]struct {
		spoil     func(*sample)
		step, way string
	}{
		"all is well":                 {spoil: func(*sample) {}},
		"a step has no record":        {func(s *sample) { s.drop("flow-report", 0) }, "flow-report", lost},
		"a step is never resumed":     {func(s *sample) { s.drop("flow-report", 1) }, "flow-report", lost},
		"a success has no row":        {func(s *sample) { s.last("flow-report").rows = nil }, "flow-report", lost},
		"nobody is paged":             {func(s *sample) { s.drop(flowPage, 0); s.end(flowPage, "", 0, protocol.Skipped) }, flowPage, lost},
		"a step is resumed twice":     {func(s *sample) { s.end("flow-report", "#rerun-after-2", 0, protocol.Succeeded) }, "flow-report", doubled},
		"another attempt leaves rows": {func(s *sample) { s.last("flow-report").rows[0].attempt = 2 }, "flow-report", doubled},
		"a further run never ends": {func(s *sample) {
			s.all.run(protocol.BatchID{TaskID: "flow-report", TriggerTime: s.instant, Part: "#rerun-after-2"}).starts = []int64{s.now}
		}, "flow-report", stuck},
		"a start before the outcome":       {func(s *sample) { s.last("flow-report").starts[0]-- }, "flow-report", early},
		"a start before the commit":        {func(s *sample) { s.blind("flow-report", "flow-reconcile") }, "flow-report", early},
		"a start before one shard":         {func(s *sample) { s.blind("flow-reconcile", "flow-orders") }, "flow-reconcile", early},
		"a page with no failure":           {func(s *sample) { s.all[s.instant][flowFails] = s.all[s.instant][flowFails][1:] }, flowPage, early},
		"an edge is removed in mid-run":    {spoil: func(s *sample) { withoutFees(s, s.instant+1000) }},
		"an edge is removed only later":    {func(s *sample) { withoutFees(s, s.now) }, "flow-reconcile", early},
		"the awaited commit has been lost": {spoil: func(s *sample) { s.blind("flow-report", "flow-reconcile"); s.setbacks = setbacks{{"", 0, s.now}} }},
		"a handler is told of the failure": {func(s *sample) {
			s.last("flow-reconcile").rows[0].told[flowFails] = protocol.Upstream{BatchID: s.all[s.instant][flowFails][0].id.String(), Outcome: protocol.Failed}
		}, "flow-reconcile", misled},
		"three shards at once": {func(s *sample) {
			for _, r := range s.all[s.instant]["flow-orders"] {
				r.rows[0].beganAt = s.instant + 400
			}
		}, "flow-orders", crowded},
	} {
		t.Run(name, func(t *testing.T) {
			s := resumedPass(t)
			c.spoil(s)
			broken := checkWorkflow(s.editions, s.setbacks, s.all, s.now).broken
			if c.way == "" && len(broken) == 0 {
				return
			}
			if len(broken) != 1 || !strings.HasPrefix(broken[0], "the step "+c.step+"@") || !strings.Contains(broken[0], ") is "+c.way+": ") {
				t.Errorf("the checker says %q, want that %q is %q", broken, c.step, c.way)
			}
		})
	}
}
