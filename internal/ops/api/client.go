package api

import (
	"context"
	"unicode/utf8"
)

var _ Service = (*Client)(nil)

// Me returns who the console takes the caller for.
func (c *Client) Me(ctx context.Context) (User, error) { return call[User](ctx, c, "me", nil, nil) }

// Overview implements [Service].
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return call[Overview](ctx, c, "overview", nil, nil)
}

// Chart implements [Service].
func (c *Client) Chart(ctx context.Context, q ChartQuery) (Chart, error) {
	return call[Chart](ctx, c, "chart", chartParams(&q), nil)
}

// Tasks implements [Service].
func (c *Client) Tasks(ctx context.Context, q TaskQuery) (TaskPage, error) {
	return call[TaskPage](ctx, c, "tasks", tasksParams(&q), nil)
}

// Task implements [Service].
func (c *Client) Task(ctx context.Context, id string) (TaskDetail, error) {
	return call[TaskDetail](ctx, c, "task", taskParams(&id), nil)
}

// Runs implements [Service].
func (c *Client) Runs(ctx context.Context, q RunQuery) (RunPage, error) {
	return call[RunPage](ctx, c, "runs", runsParams(&q), nil)
}

// Run implements [Service].
func (c *Client) Run(ctx context.Context, batchID string) (RunDetail, error) {
	return call[RunDetail](ctx, c, "run", runParams(&batchID), nil)
}

// Workflow implements [Service].
func (c *Client) Workflow(ctx context.Context, q WorkflowQuery) (Workflow, error) {
	return call[Workflow](ctx, c, "workflow", workflowParams(&q), nil)
}

// Cluster implements [Service].
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	return call[Cluster](ctx, c, "cluster", nil, nil)
}

// List implements [Service].
func (c *Client) List(ctx context.Context, name string) (ListText, error) {
	return call[ListText](ctx, c, "list", listParams(&name), nil)
}

// Check implements [Service].
func (c *Client) Check(ctx context.Context, e Edit) (Review, error) {
	return callWithEdit[Review](ctx, c, "check", e)
}

// Publish implements [Service].
func (c *Client) Publish(ctx context.Context, e Edit) (Published, error) {
	return callWithEdit[Published](ctx, c, "publish", e)
}

// callWithEdit refuses bytes that JSON would replace without a word.
func callWithEdit[Out any](ctx context.Context, c *Client, name string, e Edit) (out Out, err error) {
	if !utf8.ValidString(e.Content) || !utf8.ValidString(e.Original) {
		return out, Errorf(Invalid, "the list is not UTF-8")
	}
	return call[Out](ctx, c, name, nil, e)
}

// Trigger implements [Service].
func (c *Client) Trigger(ctx context.Context, t Trigger) (Requested, error) {
	return call[Requested](ctx, c, "trigger", nil, t)
}

// Backfill implements [Service].
func (c *Client) Backfill(ctx context.Context, b Backfill) (Backfilled, error) {
	return call[Backfilled](ctx, c, "backfill", nil, b)
}

// Backfills implements [Service].
func (c *Client) Backfills(ctx context.Context, taskID string) (Backfills, error) {
	return call[Backfills](ctx, c, "backfills", taskParams(&taskID), nil)
}

// StopBackfill implements [Service].
func (c *Client) StopBackfill(ctx context.Context, s Stop) (Stopped, error) {
	return call[Stopped](ctx, c, "stop", nil, s)
}

// Retry implements [Service].
func (c *Client) Retry(ctx context.Context, r Retry) (Requested, error) {
	return call[Requested](ctx, c, "retry", nil, r)
}

// Cancel implements [Service].
func (c *Client) Cancel(ctx context.Context, batchID string) (Cancelled, error) {
	return call[Cancelled](ctx, c, "cancel", nil, runRef{batchID})
}

// SetEnabled implements [Service].
func (c *Client) SetEnabled(ctx context.Context, id string, enabled bool) (Published, error) {
	if enabled {
		return call[Published](ctx, c, "resume", nil, taskRef{id})
	}
	return call[Published](ctx, c, "pause", nil, taskRef{id})
}

// TimerCounts implements [Service].
func (c *Client) TimerCounts(ctx context.Context, q TimerCountsQuery) (TimerCounts, error) {
	return call[TimerCounts](ctx, c, "timers", timerCountsParams(&q), nil)
}

// Timers implements [Service].
func (c *Client) Timers(ctx context.Context, q TimerQuery) (TimerPage, error) {
	return call[TimerPage](ctx, c, "timers/list", timersParams(&q), nil)
}

// Timer implements [Service].
func (c *Client) Timer(ctx context.Context, q TimerKey) (TimerDetail, error) {
	return call[TimerDetail](ctx, c, "timers/find", timerParams(&q), nil)
}

// ChangeTimer implements [Service].
func (c *Client) ChangeTimer(ctx context.Context, q TimerChange) (TimerChanged, error) {
	if !utf8.ValidString(q.Key) { // JSON would make another key of it
		return TimerChanged{}, Errorf(Invalid, "the key is not UTF-8")
	}
	return call[TimerChanged](ctx, c, "timers/change", nil, q)
}

// RetryTimers implements [Service].
func (c *Client) RetryTimers(ctx context.Context, q TimerRetry) (TimersRetried, error) {
	return call[TimersRetried](ctx, c, "timers/retry", nil, q)
}
