package main

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

// fakeConsole gives the answers that a real one cannot be made to give on demand.
type fakeConsole struct {
	api.Service
	task     api.TaskDetail
	tasks    func(api.TaskQuery) api.TaskPage
	runs     func(api.RunQuery) api.RunPage
	run      func(batchID string) (api.RunDetail, error)
	trigger  func(api.Trigger) (api.Requested, error)
	backfill func(api.Backfill) api.Backfilled
	review   api.Review
	publish  func(api.Edit) (api.Published, error)
}

func (f *fakeConsole) Task(_ context.Context, id string) (api.TaskDetail, error) {
	t := f.task
	t.ID, t.Now = id, time.Now().UnixMilli()
	return t, nil
}

func (f *fakeConsole) Tasks(_ context.Context, q api.TaskQuery) (api.TaskPage, error) {
	return f.tasks(q), nil
}

func (f *fakeConsole) Runs(_ context.Context, q api.RunQuery) (api.RunPage, error) {
	return f.runs(q), nil
}

func (f *fakeConsole) Run(_ context.Context, batchID string) (api.RunDetail, error) {
	return f.run(batchID)
}

func (f *fakeConsole) Trigger(_ context.Context, t api.Trigger) (api.Requested, error) {
	return f.trigger(t)
}

func (f *fakeConsole) Backfill(_ context.Context, b api.Backfill) (api.Backfilled, error) {
	return f.backfill(b), nil
}

func (f *fakeConsole) Check(context.Context, api.Edit) (api.Review, error) { return f.review, nil }

func (f *fakeConsole) Publish(_ context.Context, e api.Edit) (api.Published, error) {
	return f.publish(e)
}

func (f *fakeConsole) serve(t *testing.T, access api.Access) operator {
	server := httptest.NewServer(api.NewHandler(f, access, nil))
	t.Cleanup(server.Close)
	return operator{t, server.URL}
}

// operator types commands at one console.
type operator struct {
	t   *testing.T
	url string
}

// ended is how a command has ended. As in main, its error is the last line of stderr.
type ended struct {
	t              *testing.T
	stdout, stderr string
	status         int
}

func (o operator) try(args ...string) ended {
	stdout, stderr, err := runWithInput(o.t, "", append(args, "--url", o.url)...)
	if err != nil {
		return ended{o.t, stdout, stderr + printable(err.Error()), exitStatus(err)}
	}
	return ended{o.t, stdout, stderr, 0}
}

func (o operator) do(args ...string) ended {
	o.t.Helper()
	return o.try(args...).want(0)
}

// want checks the exit status, and that each text was printed. Spaces between columns count as one.
func (e ended) want(status int, texts ...string) ended {
	e.t.Helper()
	if e.status != status {
		e.t.Fatalf("exit status %d, want %d, after:\n%s%s", e.status, status, e.stdout, e.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(e.stdout+e.stderr), " "), text) {
			e.t.Errorf("no %q in:\n%s%s", text, e.stdout, e.stderr)
		}
	}
	return e
}

func (e ended) line() string { return strings.TrimSpace(e.stdout) }
