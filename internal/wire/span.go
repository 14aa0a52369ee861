package wire

import (
	"encoding/json"
	"fmt"
)

// SpanAction is the action of a note that holds a [Span]. Only a query for spans reads those.
const SpanAction = "span"

// Span is what a dispatcher has seen of a stretch of time that is over: after From, up to and including Until, by the
// ledger's clock. It is stored data.
type Span struct {
	State SpanState `json:"state"`
	From  int64     `json:"from"`
	Until int64     `json:"until"`
}

// SpanState is how things stood during a [Span].
type SpanState string

// The states of a task's schedule.
const (
	SpanOn     SpanState = "on"     // one was in force
	SpanOff    SpanState = "off"    // the task was disabled, or in no list
	SpanLapsed SpanState = "lapsed" // it was changed at some unknown time
)

// The states in which runs could not be delivered. The first two may be those of a whole service.
const (
	SpanDown        SpanState = "no_instance" // no executor was listed, or none took a connection
	SpanUnreachable SpanState = "unreachable" // the executors, or their database, did not answer
	SpanBlocked     SpanState = "blocked"     // no executor had the task's tags
	SpanNoHandler   SpanState = "no_handler"
	SpanCalendar    SpanState = "calendar" // the task's calendar had run out
)

// Note returns the note that holds the span. It has the span's end for its time, and so is kept as long as runs of that time.
func (s Span) Note(subject string) Note {
	detail, _ := json.Marshal(s) // text and numbers always encode
	return Note{TaskID: subject, Key: fmt.Sprintf("%s-%s-%d-%d", SpanAction, s.State, s.From, s.Until), At: s.Until, Action: SpanAction, Detail: string(detail)}
}

// Span returns the span that the note holds, if it holds one.
func (n Note) Span() (s Span, ok bool) {
	ok = n.Action == SpanAction && json.Unmarshal([]byte(n.Detail), &s) == nil
	return s, ok
}
