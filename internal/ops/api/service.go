// Package api owns the JSON API that the console and the command line sit on: its messages, its routes, who may call
// them, and a client. docs/reference/api.md describes it. Every instant is in milliseconds since the Unix epoch.
//
// It imports neither half of the scheduler.
package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/nacron/nacron/internal/base/phrase"
)

// Service is all that an operator can ask and do. A dispatcher implements it, and so does a client of one.
//
// A read does not fail because a ledger is out of reach: its answer says what is missing. Errors are [*Error].
type Service interface {
	Overview(context.Context) (Overview, error)
	Chart(context.Context, ChartQuery) (Chart, error)
	Tasks(context.Context, TaskQuery) (TaskPage, error)
	Task(ctx context.Context, id string) (TaskDetail, error)
	Runs(context.Context, RunQuery) (RunPage, error)
	// Run takes a batch ID. The logs are those of the shard that it names, or else of shard 0.
	Run(ctx context.Context, batchID string) (RunDetail, error)
	Backfills(ctx context.Context, taskID string) (Backfills, error)
	Cluster(context.Context) (Cluster, error)
	// List reads a list from its source. An empty name is the environment's own list.
	List(ctx context.Context, name string) (ListText, error)
	// Check changes nothing.
	Check(context.Context, Edit) (Review, error)

	Trigger(context.Context, Trigger) (Requested, error)
	Backfill(context.Context, Backfill) (Backfilled, error)
	StopBackfill(context.Context, Stop) (Stopped, error)
	// Retry gives the same run when it is repeated.
	Retry(context.Context, Retry) (Requested, error)
	Cancel(ctx context.Context, batchID string) (Cancelled, error)
	// SetEnabled pauses or resumes a task by editing its list.
	SetEnabled(ctx context.Context, id string, enabled bool) (Published, error)
	Publish(context.Context, Edit) (Published, error)
}

// Error is the body of every answer whose HTTP status is not 200.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	words   *phrase.Phrase
}

// Errorf returns an error that the console can word in its user's language. See [phrase.New].
func Errorf(code Code, format string, args ...any) *Error {
	words := phrase.New(format, args...)
	return &Error{Code: code, Message: words.Error(), words: words}
}

func (e *Error) Error() string { return e.Message }

// Phrase implements [phrase.Carrier].
func (e *Error) Phrase() *phrase.Phrase { return e.words }

// Worded returns any error as an [Error] in a catalogue's language.
func Worded(err error, language phrase.Catalogue) *Error {
	code := Unavailable
	if known, ok := errors.AsType[*Error](err); ok {
		code, err = known.Code, known
	}
	return &Error{Code: code, Message: language.Word(err)}
}

// Code names the cause of an [Error]. Codes are stable; messages are not.
type Code string

// The codes.
const (
	Invalid      Code = "invalid"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	NotFound     Code = "not_found"
	// Conflict: the list has changed since it was read, or the run is not in a state that allows this.
	Conflict    Code = "conflict"
	TooLarge    Code = "too_large"
	Unsupported Code = "unsupported"
	Unavailable Code = "unavailable"
)

// HTTPStatus is the status that goes with the error's code.
func (e *Error) HTTPStatus() int {
	switch e.Code {
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case Conflict:
		return http.StatusConflict
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Unsupported:
		return http.StatusUnprocessableEntity
	case Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// User is whoever makes a request.
type User struct {
	Name     string `json:"name"`
	CanWrite bool   `json:"canWrite"`
}

type userKey struct{}

// WithUser names the user of the calls that are made with the context.
func WithUser(ctx context.Context, u User) context.Context {
	return context.WithValue(ctx, userKey{}, u)
}

// UserOf returns what [WithUser] has set.
func UserOf(ctx context.Context) User {
	u, _ := ctx.Value(userKey{}).(User)
	return u
}
