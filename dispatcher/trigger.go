package dispatcher

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/names"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	maxKeyBytes = 1024
	// maxParamsDepth is as deep as a task list lets params go.
	maxParamsDepth = 32
)

var plainKey = names.New(`^[\w.:-]+$`, 128)

// ErrUnknownTask is wrapped by the error for a task that is in none of the lists that the dispatcher holds.
var ErrUnknownTask = planner.ErrUnknownTask

// Request asks for one run of a task, outside its schedule.
type Request struct {
	TaskID string
	// Key names the run within its task: any text of up to 1,024 bytes, such as an order number. The same key gives the
	// same run and batch ID for as long as the ledger keeps it, and the first request's other fields count.
	// Without one, every call is a new run.
	Key string
	// Params, unless nil, replace the task's. They are written as JSON, of up to 64 KiB and 32 levels.
	Params any
	// TriggerTime is what the handler gets as its instant: now by default, and never in the future.
	TriggerTime time.Time
	// Only runs just the task, and not the steps of a workflow that follow from it.
	Only bool
}

// Trigger asks for a run, and returns its batch ID once the task's ledger has stored the request. From then on any
// dispatcher sees the run to its outcome, under the task's retries and overlap policy; Trigger does not wait for that.
//
// Just after the start it waits for the first task list. It gives up when ctx ends, when Run does, or after 10 s.
// After an error the run may have been stored all the same, so repeat the call with the same key.
func (d *Dispatcher) Trigger(ctx context.Context, r Request) (batchID string, err error) {
	request, err := r.encode(d.wall())
	var id protocol.BatchID
	if err == nil {
		id, err = d.offer(ctx, r.TaskID, request)
	}
	if err != nil {
		return "", fmt.Errorf("dispatcher: triggering task %.140q: %w", r.TaskID, err)
	}
	return id.String(), nil
}

// offer has requests stored in their order, and returns the batch ID of the one that was confirmed last.
func (d *Dispatcher) offer(ctx context.Context, taskID string, requests ...wire.Request) (protocol.BatchID, error) {
	return askPlanner(ctx, d, func(until time.Duration, answer func(protocol.BatchID, error)) {
		left, failure := len(requests), error(nil)
		for _, request := range requests {
			d.planner.Offer(taskID, planner.Offer{Request: request, Until: until, Done: func(id protocol.BatchID, err error) {
				if left, failure = left-1, cmp.Or(failure, err); left == 0 {
					answer(id, failure)
				}
			}})
		}
	})
}

func (r Request) encode(now time.Time) (request wire.Request, err error) {
	switch {
	case len(r.Key) > maxKeyBytes:
		return request, phrase.Errorf("the key has %d bytes, and the limit is %d", len(r.Key), maxKeyBytes)
	case r.Key == "":
		request.Part = wire.KindManual.Part("-" + rand.Text())
	case plainKey.MatchString(r.Key):
		request.Part = wire.KindManual.Part("-" + r.Key)
	default: // the colon keeps it apart from every plain key
		request.Part = wire.KindManual.Part(fmt.Sprintf(":%.16x", sha256.Sum256([]byte(r.Key))))
	}
	if r.Only {
		request.Part = flow.Only(request.Part)
	}
	switch {
	case r.TriggerTime.IsZero():
	case r.TriggerTime.After(now):
		return request, fmt.Errorf("Request.TriggerTime %s is in the future; a task with \"at\" runs later", r.TriggerTime.Format(time.RFC3339))
	case r.TriggerTime.Before(time.UnixMilli(1)):
		return request, fmt.Errorf("Request.TriggerTime %s is before the ledger's retention", r.TriggerTime.Format(time.RFC3339))
	default:
		request.TriggerTime = r.TriggerTime.UnixMilli()
	}
	if request.Params, err = encodeParams(r.Params); err != nil {
		return request, phrase.Errorf("the params: %w", err)
	}
	return request, request.Check()
}

// encodeParams refuses what an executor would, since that would fail the other tasks of the same sync too.
func encodeParams(params any) (json.RawMessage, error) {
	text, err := wire.Encode(params)
	if err != nil || string(text) == "null" {
		return nil, err
	}
	if len(text) > limits.MaxParamsBytes {
		return nil, phrase.Errorf("they are over the limit of %d bytes", limits.MaxParamsBytes)
	}
	if !utf8.Valid(text) {
		return nil, errors.New("they hold raw JSON that is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= maxParamsDepth; {
		switch token, _ := decoder.Token(); token { // the encoder's output is valid
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if depth == 0 {
			return text, nil
		}
	}
	return nil, phrase.Errorf("they are nested more than %d levels deep", maxParamsDepth)
}
