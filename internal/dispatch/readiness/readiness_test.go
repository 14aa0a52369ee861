package readiness

import (
	"testing"

	"github.com/nacron/nacron/internal/task"
)

func TestTheNearestInstanceGivesTheObstacle(t *testing.T) {
	east := map[string]string{"zone": "east"}
	plain := task.Task{ExecutorMethod: "work", Tags: east}
	parent, broadcast := plain, plain
	parent.Children, broadcast.Mode = []string{"child"}, task.ModeBroadcast
	step := plain
	step.After = []string{"first"}
	var (
		early           = Instance{Tags: east, NoWorkflows: true}
		down, untagged  = Instance{Out: true, Tags: east}, Instance{}
		unknown, old    = Instance{Tags: east}, Instance{Tags: east, Told: true, Handlers: []string{"other"}}
		minimal, faulty = Instance{Tags: east, Minimal: true}, Instance{Tags: east, Faulty: true}
		ledgerless      = Instance{Tags: east, BroadcastOnly: true}
	)
	for name, c := range map[string]struct {
		task      task.Task
		instances []Instance
		want      Obstacle
	}{
		"a step needs workflows":        {step, []Instance{early, minimal}, NeedsWorkflows},
		"one instance has them":         {step, []Instance{early, unknown}, None},
		"other tasks do not":            {plain, []Instance{early}, None},
		"nobody":                        {plain, nil, NoInstance},
		"all are down":                  {plain, []Instance{down}, NoInstance},
		"the tagged one is down":        {plain, []Instance{down, untagged}, NoTags},
		"the tagged one is old":         {plain, []Instance{untagged, old}, NoHandler},
		"one may have the handler":      {plain, []Instance{old, unknown}, None},
		"the handler's one is faulty":   {plain, []Instance{old, faulty, ledgerless}, DatabaseFault},
		"no ledger":                     {plain, []Instance{ledgerless}, BroadcastOnly},
		"a broadcast needs no ledger":   {broadcast, []Instance{ledgerless}, None},
		"nor does it need a database":   {broadcast, []Instance{faulty}, None},
		"the trigger route will do":     {plain, []Instance{minimal}, None},
		"but not for a task's children": {parent, []Instance{minimal}, NeedsLedger},
	} {
		if got, _ := Of(task.DefOf(c.task), c.instances, func(x Instance) Instance { return x }); got != c.want {
			t.Errorf("%s: the obstacle is %d, want %d", name, got, c.want)
		}
	}
}
