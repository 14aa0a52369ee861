package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"
	"unicode/utf8"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Run tells a handler which run it is making an attempt at.
type Run struct {
	// BatchID is the same in every attempt. It is the idempotency key for effects outside the transaction.
	BatchID string
	TaskID  string
	// Key is that of the [Timer] that has fired, and empty for any other run.
	Key string
	// TriggerTime is the scheduled instant, or a timer's At. Compute from it, not from the clock, so that a late run does
	// the same work.
	TriggerTime time.Time
	// Attempt counts from 1.
	Attempt int
	// A run that is not sharded is shard 0 of 1.
	ShardIndex, ShardTotal int
	// Params are the timer's or the task's params as JSON, or {} if there are none. [WithParams] decodes them into a struct.
	Params json.RawMessage
	// Parent is nil unless the run is a child's. It has the parent's batch ID, and the result of each of its shards.
	Parent *protocol.Parent
	// Upstream has, by task ID, the run of each task in "after": its batch ID, its outcome, and the result of each of its
	// shards if it has succeeded. It is nil for a run that has waited for none, such as a timer's or one that was requested
	// for this task itself.
	Upstream map[string]protocol.Upstream
	// Logger writes to Config.Logger, and from level Info up to the ledger, which keeps the first 8 KiB and the last 24.
	Logger *slog.Logger

	keepResult func(string)
	// ownParams says that Params are a timer's own, and not from the task list.
	ownParams bool
	// Without steps, noSteps may say why.
	steps   ledger.Transactions
	noSteps string
	// outside is for an agent's handler.
	outside *ledger.Outside
}

func runFor(t protocol.Trigger, attempt int, log *slog.Logger) Run {
	run := Run{BatchID: t.BatchID, TaskID: t.TaskID, TriggerTime: time.UnixMilli(t.TriggerTime), Attempt: attempt,
		ShardIndex: t.ShardIndex, ShardTotal: t.ShardTotal, Params: t.Params, Parent: t.Parent, Logger: log}
	if len(t.Upstream) > 0 {
		run.Upstream = make(map[string]protocol.Upstream, len(t.Upstream))
	}
	for _, u := range t.Upstream {
		run.Upstream[u.TaskID] = u
	}
	return run
}

// SetResult leaves v, as JSON, for the task's children and downstream steps. It is stored with the outcome if this attempt
// succeeds, and the last call counts. The limit is 4 KiB, or an equal share of 64 KiB for a run of more than 16 shards.
// A broadcast has no children, and keeps no result.
func (r Run) SetResult(v any) error {
	text, err := encodeWithin("the result", v, min(limits.MaxResultBytes, limits.MaxResultsBytes/max(r.ShardTotal, 1)))
	if err != nil {
		return fmt.Errorf("executor: %w", err)
	}
	if r.keepResult != nil {
		r.keepResult(text)
	}
	return nil
}

// encodeWithin returns a user's value as JSON that a ledger can store.
func encodeWithin(what string, v any, limit int) (string, error) {
	switch text, err := wire.Encode(v); {
	case err != nil:
		return "", fmt.Errorf("%s cannot be written as JSON: %w", what, err)
	case len(text) > limit:
		return "", fmt.Errorf("%s is %d bytes of JSON, and the limit for this run is %d: store the data elsewhere and pass its key", what, len(text), limit)
	case !utf8.Valid(text):
		return "", fmt.Errorf("%s holds raw JSON that is not UTF-8", what)
	default:
		return string(text), nil
	}
}

// Step runs work in a transaction of its own, and takes effect once for each key of a run: on a later attempt, or
// in a retry of the run, it returns nil without calling work.
// It is refused once the attempt or the run has ended. Keys are up to 200 bytes.
// It is for handlers given to [Executor.HandleWithoutTx], which call it from one goroutine at a time.
// It needs a ledger in Config.DB, and so returns an error in a broadcast too.
func (r Run) Step(ctx context.Context, key string, work func(tx *gorm.DB) error) error {
	if r.steps == nil {
		return errors.New("executor: Step cannot be used here: " + cmp.Or(r.noSteps, "it is for handlers registered with HandleWithoutTx"))
	}
	return r.steps.Step(ctx, key, work)
}
