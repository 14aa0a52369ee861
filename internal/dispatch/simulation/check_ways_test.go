package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// definitionAt returns the task as Nacos last had it by an instant.
func (c checker) definitionAt(instant int64) (def *task.Task) {
	for i, e := range c.w.editions {
		if t := c.definition(i); t != nil && (def == nil || e.at <= sinceDawn(instant)) {
			def = t
		}
	}
	return def
}

func (c checker) removed() bool { return c.definition(len(c.w.editions)-1) == nil }

// checkRequests demands an outcome for each request that was stored, and that each one acknowledged was stored.
func (c checker) checkRequests(through time.Duration) {
	for _, id := range c.w.requested {
		if id.TaskID == c.records.TaskID && !slices.ContainsFunc(c.records.Requests, func(r wire.Request) bool {
			return r.Part == id.Part && r.TriggerTime == id.TriggerTime
		}) {
			c.fault(id.TriggerTime, "%s was acknowledged and is not stored", id)
		}
	}
	for _, r := range c.records.Requests {
		if sinceDawn(r.Since) <= through {
			c.checkRun(rules.Key{Time: r.TriggerTime, Part: r.Part}, c.definitionAt(r.TriggerTime), !c.removed())
		}
	}
	for _, k := range c.records.Pending {
		if sinceDawn(k.TriggerTime) <= through && !c.removed() {
			c.fault(k.TriggerTime, "%v is still pending", k)
		}
	}
}

// checkChildren demands that each child is requested for each run that succeeded, with its results, and for no other.
func (c checker) checkChildren(t task.Task, through time.Duration) {
	for _, child := range t.Children {
		requests := map[string]wire.Request{}
		if b := c.w.ledger.Tasks[child]; b != nil {
			for _, r := range b.Requests {
				if r.Parent != nil && r.Retries == "" && strings.HasPrefix(r.Parent.BatchID, t.ID+"@") {
					requests[r.Parent.BatchID] = r
				}
			}
		}
		for _, a := range c.records.Attempts {
			var results []string
			for shard := range a.ShardTotal {
				if slices.ContainsFunc(c.records.Outcomes, func(o *rules.Outcome) bool {
					return o.Key == rules.Key{Time: a.Time, Part: a.Part, Shard: shard} && o.Outcome == protocol.Succeeded
				}) {
					results = append(results, fmt.Sprint(shard))
				}
			}
			id := protocol.BatchID{TaskID: t.ID, TriggerTime: a.Time, Part: a.Part}.String()
			switch r, requested := requests[id]; {
			case requested && (r.TriggerTime != a.Time || fmt.Sprintf("%s", r.Parent.Results) != fmt.Sprint(results)):
				c.fault(a.Time, "its child has the results %s, and the shards that succeeded are %s", r.Parent.Results, results)
			case !requested && len(results) == a.ShardTotal && sinceDawn(a.Time) <= through && !c.removed():
				c.fault(a.Time, "%s succeeded, and its child %s was never requested", id, child)
			}
		}
	}
}

// checkShards demands that a run keeps its total, and has no more shards at work than its task allows.
func (c checker) checkShards(t task.Task) {
	endOf := func(a *rules.Attempt) int64 {
		if i := slices.IndexFunc(c.records.Outcomes, func(o *rules.Outcome) bool { return o.Key == a.Key }); a.Failure == "" && i >= 0 {
			return c.records.Outcomes[i].FinishedAt
		}
		if a.Failure == protocol.ReasonLost || a.Failure == protocol.ReasonSuperseded {
			return a.StartedAt // it stopped counting when its lease ran out
		}
		return a.FailedAt
	}
	for i, a := range c.records.Attempts {
		if a.ShardTotal != c.total(a.Key) {
			c.fault(a.Time, "it has both %d and %d shards", a.ShardTotal, c.total(a.Key))
		}
		working := 1
		for _, earlier := range c.records.Attempts[max(0, i-8):i] {
			if t.MaxParallel > 0 && sameRun(earlier.Key, a.Key) && endOf(earlier) > a.StartedAt && endOf(earlier)-earlier.StartedAt < lease.Milliseconds()/2 {
				working++
			}
		}
		if working > max(t.MaxParallel, 1) {
			c.fault(a.Time, "it has %d shards at work", working)
		}
	}
}

// checkPace demands that a fixed-delay task has one run at a time, a delay after the last, and never stops.
func (c checker) checkPace(through time.Duration) {
	var instants []int64
	for _, o := range c.records.Outcomes {
		if o.Part == "" {
			instants = append(instants, o.Time)
		}
	}
	slices.Sort(instants)
	instants = slices.Compact(instants)
	last := int64(0)
	for _, instant := range instants {
		def := c.definitionAt(instant)
		if sinceDawn(instant) <= through {
			c.checkRun(rules.Key{Time: instant}, def, true)
		}
		if gap := instant - last; gap < time.Second.Milliseconds() || (sinceDawn(last) > c.calmFrom && gap != def.FixedDelay.Milliseconds()) {
			c.fault(instant, "it is %d ms after the last outcome", gap)
		}
		last = c.finishedAt(rules.Key{Time: instant})
	}
	if def := c.definition(len(c.w.editions) - 1); def != nil && def.Enabled && (len(instants) == 0 || sinceDawn(slices.Max(instants)) < through) {
		c.fault(c.records.Task.Next, "the schedule has stopped")
	}
}

// checkCopies demands that in the calm each instance runs each instant of a broadcast, and that no ledger hears of it.
func (c checker) checkCopies(t task.Task, through time.Duration) {
	if len(c.records.Attempts)+len(c.records.Outcomes) > 0 {
		c.fault(0, "the ledger has records of a broadcast")
	}
	for instant := next(&t, dawn.Add(c.calmFrom).UnixMilli()); sinceDawn(instant) <= through; instant = next(&t, instant) {
		for _, e := range c.w.executors {
			if e.service == t.ExecutorService && !slices.ContainsFunc(c.w.copies, func(x commit) bool {
				return x.taskID == t.ID && x.Time == instant && x.Executor == e.id
			}) {
				c.fault(instant, "%s has not run it", e.name)
			}
		}
	}
}
