package api

import (
	"context"
	"fmt"
	"sync/atomic"
)

// echo is a service whose every method fails with an account of how it was called.
type echo struct{ calls atomic.Int32 }

func echoed[Out any](ctx context.Context, e *echo, method string, args ...any) (out Out, err error) {
	e.calls.Add(1)
	return out, &Error{Code: Conflict, Message: fmt.Sprintf("%s%#v by %s", method, args, UserOf(ctx).Name)}
}

func (e *echo) Overview(ctx context.Context) (Overview, error) {
	return echoed[Overview](ctx, e, "Overview")
}

func (e *echo) Chart(ctx context.Context, in ChartQuery) (Chart, error) {
	return echoed[Chart](ctx, e, "Chart", in)
}

func (e *echo) Tasks(ctx context.Context, in TaskQuery) (TaskPage, error) {
	return echoed[TaskPage](ctx, e, "Tasks", in)
}

func (e *echo) Task(ctx context.Context, in string) (TaskDetail, error) {
	return echoed[TaskDetail](ctx, e, "Task", in)
}

func (e *echo) Runs(ctx context.Context, in RunQuery) (RunPage, error) {
	return echoed[RunPage](ctx, e, "Runs", in)
}

func (e *echo) Run(ctx context.Context, in string) (RunDetail, error) {
	return echoed[RunDetail](ctx, e, "Run", in)
}

func (e *echo) Workflow(ctx context.Context, in WorkflowQuery) (Workflow, error) {
	return echoed[Workflow](ctx, e, "Workflow", in)
}

func (e *echo) Cluster(ctx context.Context) (Cluster, error) {
	return echoed[Cluster](ctx, e, "Cluster")
}

func (e *echo) List(ctx context.Context, in string) (ListText, error) {
	return echoed[ListText](ctx, e, "List", in)
}

func (e *echo) Check(ctx context.Context, in Edit) (Review, error) {
	return echoed[Review](ctx, e, "Check", in)
}

func (e *echo) Trigger(ctx context.Context, in Trigger) (Requested, error) {
	return echoed[Requested](ctx, e, "Trigger", in)
}

func (e *echo) Backfill(ctx context.Context, in Backfill) (Backfilled, error) {
	return echoed[Backfilled](ctx, e, "Backfill", in)
}

func (e *echo) Backfills(ctx context.Context, in string) (Backfills, error) {
	return echoed[Backfills](ctx, e, "Backfills", in)
}

func (e *echo) StopBackfill(ctx context.Context, in Stop) (Stopped, error) {
	return echoed[Stopped](ctx, e, "StopBackfill", in)
}

func (e *echo) Retry(ctx context.Context, in Retry) (Requested, error) {
	return echoed[Requested](ctx, e, "Retry", in)
}

func (e *echo) Cancel(ctx context.Context, in string) (Cancelled, error) {
	return echoed[Cancelled](ctx, e, "Cancel", in)
}

func (e *echo) Publish(ctx context.Context, in Edit) (Published, error) {
	return echoed[Published](ctx, e, "Publish", in)
}

func (e *echo) SetEnabled(ctx context.Context, id string, enabled bool) (Published, error) {
	return echoed[Published](ctx, e, "SetEnabled", id, enabled)
}

func (e *echo) TimerCounts(ctx context.Context, in TimerCountsQuery) (TimerCounts, error) {
	return echoed[TimerCounts](ctx, e, "TimerCounts", in)
}

func (e *echo) Timers(ctx context.Context, in TimerQuery) (TimerPage, error) {
	return echoed[TimerPage](ctx, e, "Timers", in)
}

func (e *echo) Timer(ctx context.Context, in TimerKey) (TimerDetail, error) {
	return echoed[TimerDetail](ctx, e, "Timer", in)
}

func (e *echo) ChangeTimer(ctx context.Context, in TimerChange) (TimerChanged, error) {
	return echoed[TimerChanged](ctx, e, "ChangeTimer", in)
}

func (e *echo) RetryTimers(ctx context.Context, in TimerRetry) (TimersRetried, error) {
	return echoed[TimersRetried](ctx, e, "RetryTimers", in)
}
