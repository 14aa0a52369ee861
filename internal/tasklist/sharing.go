package tasklist

import (
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

func readShards(d *draft, s string) error {
	n, ok := wholeNumber(s, limits.MaxShards)
	if strings.EqualFold(s, task.PerInstanceWord) {
		n = task.PerInstance
	} else if s != "" && (!ok || n == 0) {
		return phrase.Errorf("%s is neither a whole number from 1 to %d nor %q", quote(s), limits.MaxShards, task.PerInstanceWord)
	}
	d.Shards = int(n)
	return nil
}

func readMaxParallel(d *draft, s string) error {
	n, ok := wholeNumber(s, limits.MaxShards)
	if s != "" && (!ok || n == 0) {
		return phrase.Errorf("%s is not a whole number from 1 to %d; leave it out for no limit", quote(s), limits.MaxShards)
	}
	d.MaxParallel = int(n)
	return nil
}

func readGroupSize(d *draft, s string) error {
	n, ok := wholeNumber(s, limits.MaxGroupSize)
	if !ok || n == 0 {
		return phrase.Errorf("%s is not a whole number from 1 to %d", quote(s), limits.MaxGroupSize)
	}
	d.GroupSize = int(n)
	return nil
}

func readChildren(d *draft, v value) error {
	d.Children = nil
	if v.kind != kindList && v.kind != kindNull {
		return phrase.Errorf("expected a list of task IDs, such as [report], but found %s", v.describe())
	}
	if len(v.items) > limits.MaxChildren {
		return phrase.Errorf("it has %d tasks; the limit is %d", len(v.items), limits.MaxChildren)
	}
	for _, item := range v.items {
		id, err := item.scalar()
		if err == nil {
			err = task.CheckID(id)
		}
		if err != nil {
			return faultAt(item.line, "children: %v", err)
		}
		if slices.Contains(d.Children, id) {
			return faultAt(item.line, "children: %q is there twice; a child runs once for each run of its parent", id)
		}
		d.Children = append(d.Children, id)
	}
	return nil
}

func readMode(d *draft, s string) error {
	if d.Mode = ""; s == "" {
		return nil
	}
	return choose(&d.Mode, s, task.ModeSharding, task.ModeExclusive, task.ModeBroadcast)
}

func readRoute(d *draft, s string) error {
	return choose(&d.Route, s, task.RouteRoundRobin, task.RouteRandom, task.RouteWeighted, task.RouteHash, task.RouteFirst, task.RouteLast)
}

func (d *draft) refuseRouteWithMode() {
	if d.Mode != "" && d.own["mode"] != 0 && d.own["route"] != 0 {
		d.fault(d.own["route"], "route cannot be combined with mode %s, which picks the instance itself; remove one", d.Mode)
	}
}

// settleSharing applies the rules among mode, route, shards and children. It clears what the defaults gave and the
// task has no use for, so that the task can be written as an entry on its own.
func (d *draft) settleSharing() {
	if d.Shards == 0 && d.MaxParallel != 0 {
		if d.MaxParallel = 0; d.own["maxParallel"] != 0 && d.read("shards") {
			d.fault(d.own["maxParallel"], "maxParallel limits shards, and this task has none; add shards, or see overlap for whole runs")
		}
	}
	if d.Mode == "" {
		return
	}
	if d.Route = task.Default().Route; d.own["route"] != 0 && d.own["mode"] == 0 {
		d.warn(d.own["route"], `route has no effect under the default mode %s; write "mode: null" to use it`, d.Mode)
	}
	refuse := func(name string, why error) {
		d.fault(d.ownLine(name, "mode", "taskId"), "mode %s cannot be combined with %s: %s", d.Mode, name, why)
	}
	switch {
	case d.Shards != 0 && d.Mode == task.ModeSharding:
		refuse("shards", phrase.New("the mode spreads whole runs over the instances, and shards split each run; keep one"))
	case d.Shards != 0 && d.Mode == task.ModeBroadcast:
		refuse("shards", phrase.New("every instance has the whole run; keep one"))
	}
	if d.Mode != task.ModeBroadcast {
		return
	}
	if len(d.Children) > 0 {
		refuse("children", phrase.New("a broadcast has no one outcome for them to follow"))
	}
	if len(d.After) > 0 {
		refuse("after", phrase.New("a broadcast has no ledger in which a run could wait; %v", d.howToDrop("after")))
	}
	if d.Limit != "" {
		refuse("limit", phrase.New("a broadcast has no ledger to hold the count; %v", d.howToDrop("limit")))
	}
	if d.CalendarShift != 0 {
		refuse("calendarShift", phrase.New("a broadcast has no ledger to tell that a run was moved; %v", d.howToDrop("calendarShift")))
	}
	if d.ExpectWithin != 0 && d.own["expectWithin"] != 0 {
		refuse("expectWithin", phrase.New("a broadcast has no one outcome to expect; remove it"))
	}
	d.ExpectWithin = 0
	switch d.scheduleField() {
	case "fixedDelay":
		refuse("fixedDelay", phrase.New("a broadcast has no one outcome to count from; use every"))
	case "":
		d.fault(d.ownLine("mode", "taskId"), "mode broadcast needs cron, every or at, since it cannot run as a child or on request")
	}
}

// ownLine returns the line of the first of the fields that the entry itself has, or else of the first of them.
func (d *draft) ownLine(names ...string) int {
	for _, name := range names {
		if line := d.own[name]; line != 0 {
			return line
		}
	}
	return d.lines[names[0]]
}

func (d *draft) howToDrop(name string) error {
	if d.own[name] != 0 {
		return phrase.New("remove it")
	}
	return phrase.New(`write "%s: null" to do without the default`, name)
}
