package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	maxAnswerBytes = 1 << 20
	// maxReadBytes is for the answers that hold a ledger's records.
	maxReadBytes = 32 << 20
)

// Executor is the [wire.Executor] at one URL.
type Executor struct {
	client *Client
	url    string
}

// At returns the executor at url, which ends with its path prefix.
func (c *Client) At(url string) Executor { return Executor{c, url} }

// Info implements [wire.Executor].
func (e Executor) Info(ctx context.Context) (wire.Info, error) {
	response, err := e.send(ctx, nil, Request{Path: wire.InfoPath, Limit: maxAnswerBytes})
	return decode(response, err, func(info wire.Info) bool { return info.Protocol > 0 })
}

// Trigger implements [wire.Executor]. A ledger makes a repeated trigger harmless. Without one it would be an attempt that
// nobody counts, so a trigger that has no position is never repeated.
func (e Executor) Trigger(ctx context.Context, t protocol.Trigger) (answer protocol.Answer, err error) {
	response, err := e.send(ctx, t, Request{Path: protocol.TriggerPath, Limit: maxAnswerBytes, Once: t.Position == nil,
		Prepare: func(r *http.Request) { tracing.Inject(ctx, r.Header) }})
	if err != nil {
		return answer, err
	}
	// An executor written by hand may send "failure" with a 500, or "duplicated" with a 409. A field of another type,
	// such as "durationMs": 1.5, is passed over, or a success would be taken for a failure.
	if _ = json.Unmarshal(response.Body, &answer); !slices.Contains(statuses, answer.Status) {
		return protocol.Answer{}, response.fault(nil)
	}
	return answer, nil
}

var statuses = []protocol.Status{protocol.StatusSuccess, protocol.StatusDuplicated, protocol.StatusFailure,
	protocol.StatusRunning, protocol.StatusBusy, protocol.StatusSkipped}

// Bundle sends triggers that have positions in one request, and returns a result for each. Anything less is an error:
// a single answer could not be that of every run.
func (e Executor) Bundle(ctx context.Context, items []wire.BundleItem[*protocol.Trigger]) (results []wire.BundleResult, err error) {
	response, err := e.send(ctx, items, Request{Path: protocol.TriggerPath, Limit: maxAnswerBytes})
	if err != nil {
		return nil, err
	}
	unfit := func(r wire.BundleResult) bool {
		return r.Refusal == nil && (r.Answer == nil || !slices.Contains(statuses, r.Answer.Status))
	}
	if json.Unmarshal(response.Body, &results) != nil || len(results) != len(items) || slices.ContainsFunc(results, unfit) {
		return nil, response.fault(nil)
	}
	return results, nil
}

// Sync implements [wire.Executor].
func (e Executor) Sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	response, err := e.send(ctx, s, Request{Path: wire.SyncPath, Limit: maxReadBytes})
	if len(limits.Outline[struct{ Tasks limits.Counted }](response.Body).Tasks) > len(s.Tasks) {
		err = response.fault(errors.New("the answer has more tasks than the request"))
	}
	return decode(response, err, func(answer wire.SyncAnswer) bool { return answer.Now > 0 })
}

// Cancel implements [wire.Executor].
func (e Executor) Cancel(ctx context.Context, c wire.Cancel) (protocol.Answer, error) {
	return call[protocol.Answer](ctx, e, wire.CancelPath, c, maxAnswerBytes)
}

// History implements [wire.Executor].
func (e Executor) History(ctx context.Context, h wire.History) (wire.HistoryAnswer, error) {
	return call[wire.HistoryAnswer](ctx, e, wire.HistoryPath, h, maxReadBytes)
}

// Notes implements [wire.Executor].
func (e Executor) Notes(ctx context.Context, n wire.Notes) (struct{}, error) {
	return call[struct{}](ctx, e, wire.NotesPath, n, maxAnswerBytes)
}

// Check implements [wire.Executor].
func (e Executor) Check(ctx context.Context, c wire.Check) (wire.CheckAnswer, error) {
	return call[wire.CheckAnswer](ctx, e, wire.CheckPath, c, maxAnswerBytes)
}

// Timers implements [wire.Executor]. A change is not repeated, since the repeat would be refused for what the first did.
func (e Executor) Timers(ctx context.Context, t wire.Timers) (wire.TimersAnswer, error) {
	response, err := e.send(ctx, t, Request{Path: wire.TimersPath, Limit: maxReadBytes, Once: t.Change != nil || t.Retry != nil})
	return decode(response, err, func(answer wire.TimersAnswer) bool { return answer.Now > 0 })
}

func call[A any](ctx context.Context, e Executor, path string, message any, limit int64) (A, error) {
	response, err := e.send(ctx, message, Request{Path: path, Limit: limit})
	return decode(response, err, func(A) bool { return true })
}

// send completes r, which is a GET if there is no message. It refuses an answer that would take far more memory than its size.
func (e Executor) send(ctx context.Context, message any, r Request) (response Response, err error) {
	if r.Method, r.URL = http.MethodGet, e.url; message != nil {
		r.Method = http.MethodPost
		if r.Body, err = wire.Encode(message); err != nil {
			return response, unsentError{err}
		}
	}
	if response, err = e.client.Send(ctx, r); err != nil {
		return response, err
	}
	if err := limits.CheckAnswer(response.Body); err != nil {
		return response, response.fault(err)
	}
	return response, nil
}

// decode returns the answer in a response, unless there is an error already. genuine tells it from any other JSON.
func decode[A any](response Response, err error, genuine func(A) bool) (none A, _ error) {
	if err != nil {
		return none, err
	}
	var answer A
	if response.Status != http.StatusOK || json.Unmarshal(response.Body, &answer) != nil || !genuine(answer) {
		return none, response.fault(nil)
	}
	return answer, nil
}
