// Package task owns the definition of a task, and the reading and checking of task lists as a dispatcher does it: for
// a test of a team's lists, or a tool that writes or publishes them. docs/reference/task-list.md describes every field.
//
// It opens no file and reads no clock. Of this module it imports only internal/task, which does the work.
package task

import "github.com/nacron/nacron/internal/task"

type (
	// Task is one entry of a task list, with its defaults filled in. Its fields are named after the list's, and as
	// JSON it is an entry that [Parse] reads back. Its Schedule method gives its instants, without the bounds StartAt
	// and EndAt, and none for a FixedDelay. With a CalendarShift, that schedule's Due tells when each is run.
	Task = task.Task
	// Calendar names a task's working days: Monday to Friday, less Holidays, plus Workdays.
	Calendar = task.Calendar

	// Route says which instance of the executor service gets a run.
	Route = task.Route
	// Overlap says what a run does while the previous one has no outcome.
	Overlap = task.Overlap
	// Misfire says which runs are made up when nobody could deliver them in time.
	Misfire = task.Misfire
	// Mode says how the instances of a service share a task. Empty leaves that to the route.
	Mode = task.Mode
	// When says which outcomes of its upstream runs let a run start.
	When = task.When
	// Shift says where a fire time on a day off goes. Zero drops it.
	Shift = task.Shift
)

// The values of the fields route, overlap, misfire, mode, when and calendarShift.
const (
	RouteRoundRobin = task.RouteRoundRobin
	RouteRandom     = task.RouteRandom
	RouteWeighted   = task.RouteWeighted
	RouteHash       = task.RouteHash
	RouteFirst      = task.RouteFirst
	RouteLast       = task.RouteLast

	OverlapQueue   = task.OverlapQueue
	OverlapSkip    = task.OverlapSkip
	OverlapReplace = task.OverlapReplace
	OverlapAllow   = task.OverlapAllow

	MisfireOnce = task.MisfireOnce
	MisfireSkip = task.MisfireSkip
	MisfireAll  = task.MisfireAll

	ModeSharding  = task.ModeSharding
	ModeExclusive = task.ModeExclusive
	ModeBroadcast = task.ModeBroadcast

	WhenSucceeded = task.WhenSucceeded
	WhenFailed    = task.WhenFailed
	WhenDone      = task.WhenDone

	ShiftEarlier = task.ShiftEarlier
	ShiftLater   = task.ShiftLater
)

// PerInstance is the Shards of a task whose runs have one shard for each instance that there is when they start.
const PerInstance = task.PerInstance

// Default returns the values of the fields that a task may leave out.
func Default() Task { return task.Default() }
