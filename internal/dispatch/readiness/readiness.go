// Package readiness owns the one answer to why a task's runs cannot be sent. The planner holds runs back by it, and the
// console, the alerts and the doctor explain by it. If they had a rule each, a run could wait while every view called
// its task healthy.
//
// It does no I/O and reads no clock. It may import the task and the messages, and not the planner.
package readiness

import (
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// Obstacle is what keeps an instance from taking a task's runs. The greater it is, the further the instance is from
// taking them.
type Obstacle int

// The obstacles.
const (
	None           Obstacle = iota
	DatabaseFault           // it cannot use its ledger's database
	BroadcastOnly           // it has every route and no ledger, and the task is no broadcast
	NeedsWorkflows          // it is from before workflows, and the task has a [WorkflowField]
	NeedsLedger             // it has only the trigger route, and the task has a [LedgerField]
	NoHandler
	NoTags
	NoInstance
)

// Instance is what the caller knows of one of a service's instances. What it does not know is taken to be well.
type Instance struct {
	// Out says that it gets no run of any task, as when it is down or has another database than its service.
	Out  bool
	Tags map[string]string
	// Told says that Handlers are all that it has.
	Told     bool
	Handlers []string

	Minimal, Faulty, BroadcastOnly bool
	// NoWorkflows says that it has answered, and does not advertise workflows.
	NoWorkflows bool
}

// Of returns the obstacle of the first instance that is nearest to taking the task's runs, and that instance. Its
// obstacle is the one to mend: an instance without the task's tags would not take the runs if it had the handler.
func Of[T any](t *task.Def, instances []T, describe func(T) Instance) (least Obstacle, nearest T) {
	least = NoInstance
	for _, x := range instances {
		if obstacle := describe(x).obstacle(t); obstacle < least {
			if least, nearest = obstacle, x; least == None {
				break
			}
		}
	}
	return least, nearest
}

func (x Instance) obstacle(t *task.Def) Obstacle {
	switch {
	case x.Out:
		return NoInstance
	case !task.HasTags(x.Tags, t.Tags):
		return NoTags
	case x.Minimal && LedgerField(t) != "":
		return NeedsLedger
	case x.Told && !wire.Offers(x.Handlers, t.ExecutorMethod):
		return NoHandler
	case x.Minimal || t.Mode == task.ModeBroadcast:
		return None
	case x.NoWorkflows && !x.BroadcastOnly && WorkflowField(t) != "":
		return NeedsWorkflows
	case x.Faulty:
		return DatabaseFault
	case x.BroadcastOnly:
		return BroadcastOnly
	}
	return None
}

// LedgerField names a field of the task that cannot work without a ledger, or is empty.
func LedgerField(t *task.Def) string {
	switch {
	case len(t.Children) > 0:
		return "children"
	case t.FixedDelay > 0:
		return "fixedDelay"
	case t.Shards == task.PerInstance: // each standby would count the instances for itself
		return "shards: per-instance"
	}
	return WorkflowField(t)
}

// WorkflowField names a field of the task that an executor from before workflows would not heed, or is empty.
func WorkflowField(t *task.Def) string {
	switch {
	case len(t.After) > 0:
		return "after"
	case t.Limit != "":
		return "limit"
	case t.CalendarShift != 0 && t.Mode != task.ModeBroadcast:
		return "calendarShift"
	}
	return ""
}
