package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// takers describes the instances that can take a run, and the embedded replicas, as a dispatcher's watcher would.
func takers(ready []*instance, replicas []peer) (executors []api.Executor) {
	for _, in := range ready {
		x := api.Executor{Address: in.url, Tags: in.tags, State: api.Minimal}
		switch {
		case in.info != nil && in.full():
			x.State, x.Handlers, x.Workflows = api.Ready, in.info.Handlers, in.info.Workflows
			x.BroadcastOnly = in.check != nil && in.check.State == wire.LedgerAbsent
		case in.full(): // it has refused the signature, and so told nothing
			x.State = api.Replica
		}
		executors = append(executors, x)
	}
	for _, p := range replicas {
		executors = append(executors, api.Executor{Address: p.name, Tags: p.Tags, State: api.Replica})
	}
	return executors
}

// checkTasks reports why tasks cannot run. Many share a cause, so each is reported once.
func (e *exam) checkTasks(s *service, ready []*instance, replicas []peer) {
	if len(ready)+len(replicas) == 0 {
		return
	}
	executors := takers(ready, replicas)
	// An instance that was not asked, or whose tags only its refused answer would have told, may take any task.
	unseen := s.unasked > 0 || slices.ContainsFunc(ready, func(in *instance) bool { return in.fixed && in.refusal != nil })
	untagged, missing, partial, found := map[string][]string{}, map[string][]string{}, map[string]bool{}, map[string]bool{}
	var ledgerless, outdated []string
	for _, t := range s.tasks {
		switch wait := health.Obstacle(t, executors); {
		case wait == nil:
			if with, without := holders(t, executors); len(without) > 0 {
				partial[fmt.Sprintf("%q is not on %s", t.ExecutorMethod, some(without))] = true
			} else if with {
				found[t.ExecutorMethod] = true
			}
		case unseen:
		case wait.Cause == api.Blocked:
			tags, _ := json.Marshal(t.Tags) // text always encodes
			untagged[string(tags)] = append(untagged[string(tags)], t.ID)
		case wait.Cause == api.NoHandler:
			missing[strconv.Quote(t.ExecutorMethod)] = append(missing[strconv.Quote(t.ExecutorMethod)], t.ID)
		case wait.Cause == api.NoWorkflows:
			outdated = append(outdated, t.ID+": "+wait.Detail)
		default:
			ledgerless = append(ledgerless, t.ID+": "+wait.Detail)
		}
	}
	e.report.addIfAny(Failed, "tags", s.name, "no instance that can take a run has these tags", "Add them to an executor's Tags, or correct the tasks' tags.", needs(untagged)...)
	if len(missing) > 0 {
		var offered []string
		for _, x := range executors {
			offered = append(offered, x.Handlers...)
		}
		slices.Sort(offered)
		e.report.add(Failed, "handlers", s.name, "these are on no instance that may take their tasks; the service has "+
			cmp.Or(some(slices.Compact(offered)), "none"), "Correct executorMethod, or deploy the handler.", needs(missing)...)
	}
	e.report.addIfAny(Warning, "handlers", s.name, "these are on only some instances", "Finish the deployment, or keep the tasks to those instances with tags.",
		slices.Sorted(maps.Keys(partial))...)
	if len(found) > 0 && len(missing)+len(partial) == 0 {
		e.report.ok("handlers", s.name, phrase.Counted(len(found), "handler")+" in use, on every instance that told its own")
	}
	e.report.addIfAny(Failed, "ledger", s.name, "the service has no ledger, which these tasks need", "Give its executors a database, or change the tasks.", ledgerless...)
	e.report.addIfAny(Failed, "handlers", s.name, "the service's executors are too old for these tasks", "Upgrade them, or change the tasks.", outdated...)
}

// holders reports whether any instance that may take a task has named its handler, and returns those that lack it.
func holders(t *task.Def, executors []api.Executor) (with bool, without []string) {
	for i, x := range executors {
		switch wait := health.Obstacle(t, executors[i:i+1]); {
		case wait == nil:
			with = with || slices.Contains(x.Handlers, t.ExecutorMethod)
		case wait.Cause == api.NoHandler:
			without = append(without, x.Address)
		}
	}
	return with, without
}

// needs gives a line for each thing that is lacking, with some of the tasks that need it.
func needs(taskIDs map[string][]string) (lines []string) {
	for _, need := range slices.Sorted(maps.Keys(taskIDs)) {
		lines = append(lines, need+", for "+some(taskIDs[need]))
	}
	return lines
}
