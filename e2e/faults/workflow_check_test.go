//go:build integration && unix

package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// The further ways in which a workflow can break the promise.
const (
	early   = "early"
	misled  = "misled"
	crowded = "over its limit"
)

// passes are the runs of the workflow's tasks, by instant and task.
type passes map[int64]map[string][]*stepRun

// stepRun is what the databases hold of one shard of one run.
type stepRun struct {
	id       protocol.BatchID
	outcomes []outcome
	starts   []int64
	rows     []stepRow
}

// stepRow is what a step's handler has committed.
type stepRow struct {
	attempt int
	beganAt int64
	// saw has the batch IDs of the outcomes of its instant that had been committed by then.
	saw  []string
	told map[string]protocol.Upstream
}

func (all passes) run(id protocol.BatchID) *stepRun {
	if all[id.TriggerTime] == nil {
		all[id.TriggerTime] = map[string][]*stepRun{}
	}
	pass := all[id.TriggerTime]
	if i := slices.IndexFunc(pass[id.TaskID], func(r *stepRun) bool { return r.id == id }); i >= 0 {
		return pass[id.TaskID][i]
	}
	run := &stepRun{id: id}
	pass[id.TaskID] = append(pass[id.TaskID], run)
	return run
}

func (r *stepRun) String() string {
	return fmt.Sprintf("{%s: attempts at %v, outcomes %v, %d rows}", r.id, r.starts, r.outcomes, len(r.rows))
}

// endedAs returns those of the runs that have one of the outcomes.
func endedAs(runs []*stepRun, outcomes ...protocol.Outcome) []*stepRun {
	return slices.DeleteFunc(slices.Clone(runs), func(r *stepRun) bool {
		return len(r.outcomes) == 0 || !slices.Contains(outcomes, r.outcomes[0].outcome)
	})
}

// setbacks are the stretches of time whose commits the database has lost.
type setbacks []window

func (all setbacks) overlap(from, until int64) bool {
	return slices.ContainsFunc(all, func(w window) bool { return from <= w.until && w.from <= until })
}

// workflowAudit is what the checker makes of all passes.
type workflowAudit struct {
	editions []edition
	setbacks setbacks
	broken   []string
	// unfinished counts those of broken that time may yet mend.
	unfinished int
	cases      map[string]int
}

func (a *workflowAudit) fault(id string, instant int64, way, format string, args ...any) {
	a.broken = append(a.broken, fmt.Sprintf("the step %s@%d (%s) is %s: ", id, instant, time.UnixMilli(instant).Format(time.TimeOnly), way)+
		fmt.Sprintf(format, args...))
	if way == lost || way == stuck {
		a.unfinished++
	}
}

// checkWorkflow judges every instant up to through that has any record. Which instants the root must have is for [check].
func checkWorkflow(editions []edition, lostCommits setbacks, all passes, through int64) *workflowAudit {
	a := &workflowAudit{editions: editions, setbacks: lostCommits, cases: map[string]int{}}
	steps, begun := editions[len(editions)-1].steps, map[string]bool{}
	for id := range editions[0].steps {
		begun[id] = true
	}
	for _, instant := range slices.Sorted(maps.Keys(all)) {
		if instant > through {
			break
		}
		pass := all[instant]
		// A step that is added has every instant from its first on. At the start, the ledgers hear of the list one by one.
		rootRan := instant > editions[0].until && slices.ContainsFunc(pass[flowRoot], func(r *stepRun) bool { return len(r.starts) > 0 })
		var lastEnd int64
		for _, id := range slices.Sorted(maps.Keys(steps)) {
			if begun[id] = begun[id] || slices.ContainsFunc(pass[id], func(r *stepRun) bool { return r.id.Part == "" }); begun[id] && rootRan {
				a.judgeOutcome(steps[id], instant, pass)
			}
			a.judgeOnce(id, instant, pass[id])
			for _, run := range pass[id] {
				if len(run.starts) > 0 {
					a.judgeStart(steps[id], run, pass)
				}
				if len(run.outcomes) > 0 {
					lastEnd = max(lastEnd, run.outcomes[0].finishedAt)
				}
			}
		}
		if rootRan && len(a.editionsBetween(instant, lastEnd)) > 1 {
			a.cases["passes under way during an edit"]++
		}
	}
	a.judgeLimit(steps, all)
	return a
}

// editionsBetween returns those that may have been in force at some time in the stretch.
func (a *workflowAudit) editionsBetween(from, until int64) (editions []edition) {
	for i, e := range a.editions {
		if e.from <= until && (i+1 == len(a.editions) || from <= a.editions[i+1].until) {
			editions = append(editions, e)
		}
	}
	return editions
}

// judgeOutcome demands an outcome. The operator retries every failure, so if the root has succeeded, that is a success.
func (a *workflowAudit) judgeOutcome(def task.Task, instant int64, pass map[string][]*stepRun) {
	runs, needed := pass[def.ID], len(endedAs(pass[flowRoot], protocol.Succeeded)) > 0
	if def.When == task.WhenFailed {
		needed = len(endedAs(pass[flowFails], protocol.Failed)) > 0 && instant%raceEvery != 0
	}
	switch {
	case !slices.ContainsFunc(runs, func(r *stepRun) bool { return len(r.outcomes) > 0 }):
		a.fault(def.ID, instant, lost, "it has no outcome, and the runs %v", runs)
	case needed && len(endedAs(runs, protocol.Succeeded)) < max(1, def.Shards):
		a.fault(def.ID, instant, lost, "it has not succeeded, and has the runs %v", runs)
	}
}

// judgeOnce demands that each shard succeeds in at most one of the instant's runs, and that only that attempt leaves a row.
func (a *workflowAudit) judgeOnce(id string, instant int64, runs []*stepRun) {
	done := map[int]bool{}
	for _, r := range runs {
		succeeded := len(r.outcomes) > 0 && r.outcomes[0].outcome == protocol.Succeeded
		switch {
		case len(r.outcomes) > 1, succeeded && done[r.id.Shard], len(r.rows) > 1, len(r.rows) == 1 && (!succeeded || r.rows[0].attempt != r.outcomes[0].attempt):
			a.fault(id, instant, doubled, "it has the runs %v", runs)
		case len(r.outcomes) == 0:
			a.fault(id, instant, stuck, "it has the runs %v", runs)
		case succeeded && len(r.rows) == 0:
			a.fault(id, instant, lost, "%v has no row", r)
		case len(r.starts) > 0 && !succeeded && (id != flowFails || instant%failEvery != 0):
			a.fault(id, instant, lost, "nothing calls for the outcome of %v", r)
		case succeeded:
			done[r.id.Shard] = true
			a.cases[id+" succeeded"+howRun(r.id.Part)]++
		}
		if len(r.starts) > 1 {
			a.cases["runs that were taken over"]++
		}
	}
}

func howRun(part string) string {
	switch {
	case part == "":
		return ""
	case strings.HasPrefix(part, "#retry-"):
		return " in a retry"
	}
	return " when resumed"
}

// judgeStart holds a run to the edges that were in every edition from its instant until it started.
func (a *workflowAudit) judgeStart(def task.Task, run *stepRun, pass map[string][]*stepRun) {
	instant, startedAt := run.id.TriggerTime, run.starts[0]
	if a.setbacks.overlap(instant, run.starts[len(run.starts)-1]) { // the commits that it has waited for may be gone
		return
	}
	after := slices.Clone(def.After)
	for _, e := range a.editions {
		after = append(after, e.steps[def.ID].After...)
	}
	for _, up := range slices.Compact(slices.Sorted(slices.Values(after))) {
		if slices.ContainsFunc(a.editionsBetween(instant, run.starts[len(run.starts)-1]), func(e edition) bool {
			step, listed := e.steps[def.ID]
			return listed && !slices.Contains(step.After, up)
		}) {
			continue
		}
		awaited, shards := endedAs(pass[up], protocol.Succeeded), max(1, a.editions[0].steps[up].Shards)
		if def.When == task.WhenFailed {
			if awaited = nil; len(endedAs(slices.Concat(slices.Collect(maps.Values(pass))...), protocol.Failed, protocol.Cancelled)) > 0 {
				awaited = endedAs(pass[up], protocol.Failed, protocol.Cancelled, protocol.Skipped)
			}
		}
		awaited = slices.DeleteFunc(awaited, func(u *stepRun) bool {
			return u.outcomes[0].finishedAt > startedAt || (len(run.rows) > 0 && !slices.Contains(run.rows[0].saw, u.id.String()))
		})
		switch {
		case len(awaited) < shards:
			a.fault(def.ID, instant, early, "%v has the rows %v, and %s has the runs %v", run, run.rows, up, pass[up])
		case len(run.rows) > 0 && def.When != task.WhenFailed && !tells(run.rows[0].told[up], awaited):
			a.fault(def.ID, instant, misled, "it was told %+v of the runs %v", run.rows[0].told[up], awaited)
		}
	}
}

// tells reports whether a handler was told of the run that has succeeded, each of whose shards has its index for a result.
func tells(told protocol.Upstream, shards []*stepRun) bool {
	id := shards[0].id
	whole := protocol.BatchID{TaskID: id.TaskID, TriggerTime: id.TriggerTime, Part: id.Part}
	for i, result := range told.Results {
		if string(result) != fmt.Sprint(i) {
			return false
		}
	}
	return told.Outcome == protocol.Succeeded && told.BatchID == whole.String() && len(told.Results) == len(shards)
}

// judgeLimit counts a handler only for as long as it is sure to take, and only if it began soon after its claim. One that is
// frozen for longer has rightly lost its place.
func (a *workflowAudit) judgeLimit(steps map[string]task.Task, all passes) {
	type stay struct {
		run         *stepRun
		from, until int64
	}
	var stays []stay
	for id, def := range steps {
		var params struct{ TakesMs int64 }
		if def.Limit == "" || json.Unmarshal(def.Params, &params) != nil {
			continue
		}
		for _, pass := range all {
			for _, r := range pass[id] {
				if len(r.rows) > 0 && r.rows[0].attempt <= len(r.starts) && r.rows[0].beganAt-r.starts[r.rows[0].attempt-1] < 1000 {
					stays = append(stays, stay{r, r.rows[0].beganAt, r.rows[0].beganAt + params.TakesMs})
				}
			}
		}
	}
	slices.SortFunc(stays, func(x, y stay) int { return int(x.from - y.from) })
	var inside []stay
	for _, s := range stays {
		inside = append(slices.DeleteFunc(inside, func(other stay) bool { return other.until <= s.from }), s)
		if size := steps[s.run.id.TaskID].LimitSize; len(inside) > size {
			a.fault(s.run.id.TaskID, s.run.id.TriggerTime, crowded, "%d handlers were at work at %d", len(inside), s.from)
		} else if len(inside) == size {
			a.cases["attempts that filled the limit"]++
		}
	}
}
