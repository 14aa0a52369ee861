package api

import (
	"context"
	"net/http"
	"reflect"
)

// Prefix starts the path of every route. No ID is part of a path, since proxies and routers rewrite those.
const Prefix = "/api/v1/"

// The most bytes in the body of a request: one that holds an [Edit], and any other.
const (
	MaxEditBytes = 32 << 20
	maxBodyBytes = 2 << 20
)

// route is what the handler, the client and the manual must agree on.
type route struct {
	method  string
	in, out reflect.Type
	// params are the query's, and maxBody is the body's limit.
	params  []param
	maxBody int64
	call    func(Service, *http.Request) (any, error)
}

type taskRef struct {
	TaskID string `json:"taskId"`
}

type runRef struct {
	BatchID string `json:"batchId"`
}

// routes has each route under its path after [Prefix].
var routes = map[string]route{
	"me":       get(noParams, func(_ Service, ctx context.Context, _ struct{}) (User, error) { return UserOf(ctx), nil }),
	"overview": get(noParams, func(s Service, ctx context.Context, _ struct{}) (Overview, error) { return s.Overview(ctx) }),
	"cluster":  get(noParams, func(s Service, ctx context.Context, _ struct{}) (Cluster, error) { return s.Cluster(ctx) }),
	"chart":    get(chartParams, Service.Chart),
	"tasks":    get(tasksParams, Service.Tasks),
	"task":     get(taskParams, Service.Task),
	"runs":     get(runsParams, Service.Runs),
	"run":      get(runParams, Service.Run),
	"list":     get(listParams, Service.List),

	"backfills": get(taskParams, Service.Backfills),
	"workflow":  get(workflowParams, Service.Workflow),

	"check":    post(MaxEditBytes, Service.Check),
	"publish":  post(MaxEditBytes, Service.Publish),
	"trigger":  post(maxBodyBytes, Service.Trigger),
	"backfill": post(maxBodyBytes, Service.Backfill),
	"retry":    post(maxBodyBytes, Service.Retry),
	"stop":     post(maxBodyBytes, Service.StopBackfill),
	"cancel":   post(maxBodyBytes, func(s Service, ctx context.Context, r runRef) (Cancelled, error) { return s.Cancel(ctx, r.BatchID) }),
	"pause":    post(maxBodyBytes, setEnabled(false)),
	"resume":   post(maxBodyBytes, setEnabled(true)),

	"timers":        get(timerCountsParams, Service.TimerCounts),
	"timers/list":   get(timersParams, Service.Timers),
	"timers/find":   get(timerParams, Service.Timer),
	"timers/change": post(maxBodyBytes, Service.ChangeTimer),
	"timers/retry":  post(maxBodyBytes, Service.RetryTimers),
}

func setEnabled(enabled bool) func(Service, context.Context, taskRef) (Published, error) {
	return func(s Service, ctx context.Context, t taskRef) (Published, error) {
		return s.SetEnabled(ctx, t.TaskID, enabled)
	}
}

func get[In, Out any](params func(*In) []param, call func(Service, context.Context, In) (Out, error)) route {
	answer := func(s Service, r *http.Request) (any, error) {
		var in In
		if err := decodeQuery(r.URL.RawQuery, params(&in)); err != nil {
			return nil, err
		}
		return call(s, r.Context(), in)
	}
	return route{method: http.MethodGet, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), params: params(new(In)), call: answer}
}

func post[In, Out any](maxBody int64, call func(Service, context.Context, In) (Out, error)) route {
	answer := func(s Service, r *http.Request) (any, error) {
		if err := decodeQuery(r.URL.RawQuery, nil); err != nil {
			return nil, err
		}
		var in In
		if err := decodeBody(r, maxBody, &in); err != nil {
			return nil, err
		}
		if field := missingField(in); field != "" {
			return nil, Errorf(Invalid, "the field %q is required", field)
		}
		return call(s, r.Context(), in)
	}
	return route{method: http.MethodPost, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), maxBody: maxBody, call: answer}
}

// missingField names the ID that a body lacks, if it does.
func missingField(body any) string {
	var field, id string
	switch b := body.(type) {
	case Trigger:
		field, id = "taskId", b.TaskID
	case Backfill:
		field, id = "taskId", b.TaskID
	case Stop:
		field, id = "taskId", b.TaskID
	case Retry:
		field, id = "batchId", b.BatchID
	case TimerChange:
		field, id = "taskId", b.TaskID
	case TimerRetry:
		field, id = "taskId", b.TaskID
	case taskRef:
		field, id = "taskId", b.TaskID
	case runRef:
		field, id = "batchId", b.BatchID
	}
	if id != "" {
		return ""
	}
	return field
}
