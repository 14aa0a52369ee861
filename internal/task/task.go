// Package task owns the definition of a task: its fields and their defaults, its schedule, its JSON, and
// the graph that tasks make by waiting for each other. Package tasklist reads tasks from text, so that an executor
// links no parser.
//
// pkg/task is its public face: a type that has an alias there is public, with all its exported fields and methods.
//
// It opens no file and reads no clock. Of this module it imports only base and pkg/schedule.
package task

import (
	"encoding/json"
	"strings"
	"time"
	"unicode"

	"github.com/nacron/nacron/internal/base/phrase"
)

// MaxIDBytes is the length of the longest task ID.
const MaxIDBytes = 128

// Task is one entry of the task list, with its defaults filled in.
type Task struct {
	// ID is unique in an environment and case-sensitive. See CheckID.
	ID string
	// Name and Owner are only shown to people.
	Name, Owner string
	// A task has at most one of Cron, Every, FixedDelay and At. With none, it runs as a child, on request, or at the
	// instants of the tasks in After.
	//
	// Cron is an expression for schedule.Cron. Every counts from StartAt, or else from the Unix epoch. FixedDelay
	// counts from the outcome of the last scheduled run.
	Cron              string
	Every, FixedDelay time.Duration
	At                time.Time
	// Calendar, if set, keeps the schedule to its working days. CalendarDay, if set, keeps it to the nth of those in
	// each month, where -1 is the last. Tasks share a calendar, so it must not be changed.
	Calendar    *Calendar
	CalendarDay int
	// Timezone is a name for schedule.Zone, or empty for the dispatcher's zone.
	Timezone string
	// ExecutorService is a Nacos service: "name" or "GROUP@@name".
	ExecutorService string
	// ExecutorMethod names the handler.
	ExecutorMethod string
	// Params is compact JSON with sorted keys, or nil. Tasks may share the
	// bytes, so they must not be changed.
	Params json.RawMessage
	// Timeout bounds one attempt. Zero is no bound.
	Timeout time.Duration
	// WarnAfter is how long an attempt may take before it counts as slow. Zero is no bound.
	WarnAfter time.Duration
	// RetryCount is the number of further attempts after a failure.
	RetryCount int
	// The wait before a retry doubles from RetryDelay up to RetryMaxDelay.
	RetryDelay, RetryMaxDelay time.Duration
	Enabled                   bool
	// When says which outcomes of the runs that it waits for let a run start. See After.
	When When
	// CalendarShift, if set, moves a fire time on a day off to a working day, where it would otherwise be dropped.
	CalendarShift Shift
	Route         Route
	Overlap       Overlap
	Misfire       Misfire
	// CatchUp is how long after its instant a run may still be first started.
	CatchUp time.Duration
	// StartAt and EndAt bound the schedule, both inclusive. Zero is no bound.
	StartAt, EndAt time.Time
	// Tags is Nacos metadata that an instance must have, and Prefer what it should have if any does. Tasks may
	// share the maps, so they must not be changed.
	Tags, Prefer map[string]string
	// Shards is how many shards a run has: 0 if it is not sharded, or PerInstance. MaxParallel is how many of them
	// run at once, or 0 for no limit.
	Shards, MaxParallel int
	// Children are the tasks that each run once when a run of this one has succeeded.
	Children []string
	Mode     Mode
	// GroupSize is the most timers that a handler of many gets in one call.
	GroupSize int
	// After are the tasks whose runs each run of this one waits for.
	After []string
	// ExpectWithin is how long after it was due a run may be without an outcome before that is a concern. Zero is no bound.
	ExpectWithin time.Duration
	// Limit names the limit that the task shares with others of its service, and LimitSize is how many attempts of
	// them all run at once. Both are zero for a task that has none.
	Limit     string
	LimitSize int
}

// When says which outcomes of its upstream runs let a run start. Like [Shift] it is a byte, so that it takes no room in
// a list's many tasks.
type When uint8

// The conditions.
const (
	WhenSucceeded When = iota // all succeeded
	WhenFailed                // one failed, was cancelled, or was skipped because an ancestor was
	WhenDone                  // all have an outcome
)

// String returns the condition as a list spells it.
func (w When) String() string {
	switch w {
	case WhenFailed:
		return "failed"
	case WhenDone:
		return "done"
	}
	return "succeeded"
}

// Shift says where a fire time on a day off goes. Zero drops it.
type Shift int8

// The shifts.
const (
	ShiftEarlier Shift = -1 // to the working day before
	ShiftLater   Shift = 1  // to the working day after
)

// String returns the shift as a list spells it, and is empty for none.
func (s Shift) String() string {
	switch s {
	case ShiftEarlier:
		return "earlier"
	case ShiftLater:
		return "later"
	}
	return ""
}

// DefaultGroupSize is the GroupSize of a task that gives none.
const DefaultGroupSize = 100

// PerInstance is the Task.Shards that gives a run one shard for each instance that there is when it starts.
const PerInstance = -1

// Calendar names the working days: Monday to Friday, less Holidays, plus Workdays. Dates are like 2027-01-31, sorted.
type Calendar struct {
	// Name is only shown to people. It may be empty, and two calendars may have the same.
	Name               string
	Holidays, Workdays []string
	// ValidUntil is the last date for which the lists are known, or empty.
	ValidUntil string
}

// Mode says how the instances of a service share a task. Empty leaves that to the route.
type Mode string

// The modes.
const (
	ModeSharding  Mode = "sharding"  // the task and the instant pick the instance
	ModeExclusive Mode = "exclusive" // whichever instance claims the run first
	ModeBroadcast Mode = "broadcast" // every instance, with no ledger
)

// Route says which instance of the executor service gets a run.
type Route string

// The routes.
const (
	RouteRoundRobin Route = "round-robin" // each instance in turn
	RouteRandom     Route = "random"      // any instance, evenly
	RouteWeighted   Route = "weighted"    // in proportion to Nacos weight
	RouteHash       Route = "hash"        // by consistent hash of the task ID
	RouteFirst      Route = "first"       // the first instance by address
	RouteLast       Route = "last"        // the last instance by address
)

// Overlap says what a run does while the previous one has no outcome.
type Overlap string

// The overlap policies.
const (
	OverlapQueue   Overlap = "queue"   // wait, in order
	OverlapSkip    Overlap = "skip"    // be recorded as skipped
	OverlapReplace Overlap = "replace" // cancel the previous run
	OverlapAllow   Overlap = "allow"   // run beside it
)

// Misfire says which runs are made up when nobody could deliver them in time.
type Misfire string

// The misfire policies.
const (
	MisfireOnce Misfire = "once" // the latest
	MisfireSkip Misfire = "skip" // none
	MisfireAll  Misfire = "all"  // all, in order
)

// Default returns the values of the fields that a task may leave out.
func Default() Task {
	return Task{
		Timeout:       30 * time.Second,
		RetryDelay:    time.Second,
		RetryMaxDelay: 5 * time.Minute,
		Enabled:       true,
		Route:         RouteRoundRobin,
		Overlap:       OverlapQueue,
		Misfire:       MisfireOnce,
		CatchUp:       24 * time.Hour,
		GroupSize:     DefaultGroupSize,
	}
}

// CheckID reports why id cannot be a task ID: one is 1 to 128 bytes of letters
// of any script, digits and "_-.:".
func CheckID(id string) error {
	if id == "" {
		return phrase.Errorf("a task ID cannot be empty")
	}
	if len(id) > MaxIDBytes {
		return phrase.Errorf("a task ID has at most %d bytes, and this one has %d", MaxIDBytes, len(id))
	}
	for i, r := range id {
		// Scripts such as Thai and Devanagari write their vowels as marks.
		mark := i > 0 && unicode.In(r, unicode.Mn, unicode.Mc)
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !mark && !strings.ContainsRune("_-.:", r) {
			return phrase.Errorf(`a task ID cannot contain %q; use letters, digits and "_-.:"`, r)
		}
	}
	return nil
}
