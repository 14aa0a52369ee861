// Package api owns the JSON API that the console and the command line sit on: its messages, its routes, who may call
// them, and a client. docs/reference/api.md describes it. Every instant is in milliseconds since the Unix epoch.
//
// It may import the messages and the task lists, and nothing of the dispatcher or the ledger.
package api

import (
	"context"
	"errors"

	"github.com/nacron/nacron/internal/base/apierror"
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
	Workflow(context.Context, WorkflowQuery) (Workflow, error)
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

	TimerCounts(context.Context, TimerCountsQuery) (TimerCounts, error)
	Timers(context.Context, TimerQuery) (TimerPage, error)
	Timer(context.Context, TimerKey) (TimerDetail, error)
	ChangeTimer(context.Context, TimerChange) (TimerChanged, error)
	RetryTimers(context.Context, TimerRetry) (TimersRetried, error)
}

// Error is the body of every answer whose HTTP status is not 200.
type Error = apierror.Error

// Code names the cause of an [Error].
type Code = apierror.Code

// The codes.
const (
	Invalid      = apierror.Invalid
	Unauthorized = apierror.Unauthorized
	Forbidden    = apierror.Forbidden
	NotFound     = apierror.NotFound
	Conflict     = apierror.Conflict
	TooLarge     = apierror.TooLarge
	Unsupported  = apierror.Unsupported
	Unavailable  = apierror.Unavailable
)

// Errorf is [apierror.Errorf].
func Errorf(code Code, format string, args ...any) *Error {
	return apierror.Errorf(code, format, args...)
}

// Worded returns any error as an [Error] in a catalogue's language.
func Worded(err error, language phrase.Catalogue) *Error {
	code := Unavailable
	if known, ok := errors.AsType[*Error](err); ok {
		code, err = known.Code, known
	}
	return &Error{Code: code, Message: language.Word(err)}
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
