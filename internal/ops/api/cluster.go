package api

import "github.com/nacron/nacron/internal/wire"

// Cluster is who takes part.
type Cluster struct {
	Env         string            `json:"env"`
	Now         int64             `json:"now"`
	Services    []ExecutorService `json:"services"`
	Dispatchers []Dispatcher      `json:"dispatchers"`
	// Lists are those that the answering dispatcher reads.
	Lists   []List `json:"lists"`
	Missing []Gap  `json:"missing,omitempty"`
}

// ExecutorService is a service that tasks name.
type ExecutorService struct {
	Name      string     `json:"name"`
	Tasks     int        `json:"tasks"`
	Executors []Executor `json:"executors"`
	// MissingHandlers are those that its tasks name and none of the instances that answered has.
	MissingHandlers []string `json:"missingHandlers,omitempty"`
}

// Executor is an instance of a service.
type Executor struct {
	// Address is its URL, or for a replica of an embedded service its dispatcher's ID.
	Address  string            `json:"address"`
	State    ExecutorState     `json:"state"`
	Error    string            `json:"error,omitempty"`
	Weight   float64           `json:"weight"`
	Tags     map[string]string `json:"tags,omitempty"`
	Handlers []string          `json:"handlers,omitempty"`
	// Behind has the addresses of a bridge's XXL-JOB executors that answer it.
	Behind []string `json:"behind,omitempty"`
	// Rival has the signs that a bridge has of an XXL-JOB admin.
	Rival *wire.Rival `json:"-"`
	// Timers says that it can fire them, and Fired counts those that it has.
	Timers bool         `json:"timers,omitempty"`
	Fired  []wire.Fired `json:"-"`
	// Workflows says that it takes the tasks that have after, limit or calendarShift.
	Workflows bool `json:"workflows,omitempty"`
	// BroadcastOnly is set once it is known to keep no ledger. Broadcasts has those that have failed on it.
	BroadcastOnly bool             `json:"-"`
	Broadcasts    []wire.TaskMarks `json:"-"`
	// StartedAt is known only of a replica.
	StartedAt int64 `json:"-"`
}

// ExecutorState is how an executor has answered just now.
type ExecutorState string

// The states of an executor.
const (
	Ready    ExecutorState = "ready"
	NotReady ExecutorState = "not_ready" // starting or draining
	Down     ExecutorState = "down"
	Minimal  ExecutorState = "minimal"  // it has only the trigger route
	LeftOut  ExecutorState = "left_out" // it is minimal, and gets no run because its service has had a ledger
	Faulty   ExecutorState = "faulty"   // it answers, and cannot use its database
	Astray   ExecutorState = "stray"    // it has another database than its service, and gets no run
	Replica  ExecutorState = "replica"  // it is in another dispatcher's process, and cannot be asked
)

// Dispatcher is one of the environment's dispatchers.
type Dispatcher struct {
	ID        string          `json:"id"`
	StartedAt int64           `json:"startedAt"`
	State     DispatcherState `json:"state"`
	// Self marks the one that answers.
	Self bool `json:"self,omitempty"`
	// Checksum is of the lists that it holds. Differs says that it reads the same lists as the one that answers, and
	// holds another version.
	Checksum string `json:"checksum"`
	Differs  bool   `json:"differs,omitempty"`
	// Serves is the service of which it is a replica.
	Serves string `json:"serves,omitempty"`
}

// DispatcherState is what the answering dispatcher has heard of another.
type DispatcherState string

// The states of a dispatcher.
const (
	Live   DispatcherState = "live"
	Silent DispatcherState = "silent" // Nacos lists it, and it has given no sign of life for seconds
	Listed DispatcherState = "listed" // Nacos lists it, and no more is known
)

// List is a task list in force.
type List struct {
	// Name is its data ID or its file's path.
	Name     string `json:"name"`
	Checksum string `json:"checksum"`
	Tasks    int    `json:"tasks"`
	// Editable is false for a set of JSON configs, whose tasks can still be paused.
	Editable bool `json:"editable"`
	// Error says why the source's present content is not in force. Why is as in a [Wait].
	Error string `json:"error,omitempty"`
	Why   error  `json:"-"`
}
