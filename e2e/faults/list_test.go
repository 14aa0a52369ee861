//go:build integration && unix

package faults

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

var plainTasks = flag.Int("tasks", 50, "how many plain tasks fire every second")

const (
	everySecond = "* * * * * ?"
	stepsPerRun = 20
	// localTasks run in the executors' own processes, which are also the replicas of the service "app".
	localTasks = 4
	// slowShards is how long a shard of the task "sharded" takes.
	slowShards = 300 * time.Millisecond
)

// list is the task list, and every edition of it that has been published.
type list struct {
	// editedCron is the schedule of the tasks that are edited; empty disables them.
	editedCron string
	// newHandler is the generation of the handler that the task "new" needs.
	newHandler int
	editions   []edition
}

// edition came into force at some time from from to until.
type edition struct {
	from, until int64
	// steps are the tasks that have "after".
	tasks, steps map[string]task.Task
}

func (l *list) edit(t testing.TB) []byte {
	var text strings.Builder
	text.WriteString("defaults: {executorService: workers, executorMethod: work, misfire: all}\nlimits: {bank: 2}\ntasks:\n")
	text.WriteString("  - {taskId: child, executorMethod: child}\n" + timerTasks + l.workflow())
	add := func(format string, args ...any) {
		if !strings.Contains(format, "cron:") && !strings.Contains(format, "fixedDelay:") {
			format += ", cron: '" + everySecond + "'"
		}
		fmt.Fprintf(&text, "  - {taskId: "+format+"}\n", args...)
	}
	// With no retries and misfire "all", nothing can excuse a plain run that does not succeed.
	for i := range *plainTasks {
		add("plain%02d", i)
	}
	for _, policy := range []string{"queue", "skip", "replace", "allow"} {
		add("overlap-%s, overlap: %s, params: {slowMs: 3500}", policy, policy)
	}
	for _, policy := range []string{"once", "skip", "all"} {
		add("misfire-%s, misfire: %s, cron: '0/4 * * * * ?'", policy, policy)
	}
	for i := range 3 {
		if l.editedCron == "" {
			add("edited%d, enabled: false", i)
		} else {
			add("edited%d, cron: '%s'", i, l.editedCron)
		}
	}
	add("failing, cron: '0/10 * * * * ?', retryCount: 2, retryDelay: 200ms, params: {fail: true}")
	add("deadlock, cron: '0/10 * * * * ?', executorMethod: deadlock, retryCount: 1, retryDelay: 200ms")
	add("steps, cron: '0/2 * * * * ?', executorMethod: steps, params: {steps: %d}", stepsPerRun)
	add("cancelled, route: first")
	add("sharded, cron: '0/2 * * * * ?', shards: 4, maxParallel: 2, children: [child], params: {takesMs: %d}", slowShards.Milliseconds())
	add("per-instance, cron: '0/5 * * * * ?', shards: per-instance")
	add("paced, fixedDelay: 2s")
	add("sharding-retried, cron: '0/10 * * * * ?', mode: sharding, retryDelay: 200ms, params: {failFirst: true}")
	add("broadcast, cron: '0/10 * * * * ?', mode: broadcast, executorMethod: copy")
	for i := range localTasks - 1 {
		add("local-sharding%d, executorService: app, mode: sharding", i)
	}
	add("local-exclusive, executorService: app, mode: exclusive")
	add("in-process-broadcast, executorService: app, cron: '0/10 * * * * ?', mode: broadcast, executorMethod: copy")
	add("new, executorMethod: new%d", l.newHandler)

	parsed, err := tasklist.Parse("list", []byte(text.String()))
	if err != nil || len(parsed.Rejected) > 0 {
		t.Fatal(err, parsed.Problems)
	}
	e := edition{from: time.Now().UnixMilli(), tasks: map[string]task.Task{}, steps: map[string]task.Task{}}
	for _, def := range parsed.Tasks {
		if len(def.After) > 0 {
			e.steps[def.ID] = *def.Task()
		} else if !strings.HasPrefix(def.ID, "timer-") { // timers and steps have checkers of their own
			e.tasks[def.ID] = *def.Task()
		}
	}
	l.editions = append(l.editions, e)
	return []byte(text.String())
}

// published allows dispatchers 3 s to hear of the last edition and tell the ledger.
func (l *list) published() {
	l.editions[len(l.editions)-1].until = time.Now().Add(3 * time.Second).UnixMilli()
}
