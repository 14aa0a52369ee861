package api

import "github.com/nacron/nacron/internal/wire"

// Past is what was recorded about the time of an instant that did not run.
type Past struct {
	// Cause is Paused, NotScheduled, Unrecorded, or what kept a skipped run from being delivered: NoInstance, Unreachable,
	// Blocked, NoHandler or CalendarEnded.
	Cause Cause `json:"cause"`
	// Since and Until are how long that held. Until is 0 if it still does.
	Since int64 `json:"since,omitempty"`
	Until int64 `json:"until,omitempty"`
	// User has paused the task, if a note says who did.
	User string `json:"user,omitempty"`
}

// Nearest has the scheduled runs on either side of an instant that has none.
type Nearest struct {
	Before *wire.RunSummary `json:"before,omitempty"`
	After  *wire.RunSummary `json:"after,omitempty"`
}

// The causes of a [Wait] that come from the record of a schedule.
const (
	Unrecorded    Cause = "unrecorded" // nothing was recorded about that time
	CalendarEnded Cause = "calendar"   // its date is past the calendar's validUntil
)
