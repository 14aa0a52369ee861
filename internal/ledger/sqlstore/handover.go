package sqlstore

import (
	"context"
	"errors"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// A bridge's attempt lives in another process, and so must outlast the bridge's lease. Once handed over it belongs to
// an executor whose lease never ends: by the ordinary rules nobody takes it over, and any bridge can finish it.
const (
	handedOver = rules.HandedOver
	forever    = 1 << 52
)

// ErrTakenOver says that an attempt was cancelled, or given up for lost, before it could be handed over.
var ErrTakenOver = errors.New("the attempt ended before it was handed over")

// Extra is a bridge's own writes, in the transaction and under the task's lock of a change to the ledger. An error
// rolls both back. It may be called again.
type Extra func(context.Context, SQL) error

// extended is an op with statements of its own.
type extended struct {
	rules.Op
	store Extra
}

// AllowHandOvers must have succeeded before [Store.HandOver] is called.
func (s *Store) AllowHandOvers(ctx context.Context) error {
	_, err := s.db.Exec(ctx, s.db.Dialect.InsertIfAbsent+" INTO nacron_executor (env, executor_id, instance, lease_until) VALUES (?, ?, '', ?)"+
		s.db.Dialect.IfAbsent, s.db.Env, handedOver, int64(forever))
	return err
}

// HandOver records that the attempt is about to go to the process at instance. From then on only
// [HandedOver.Finish] or a cancel ends it. After an error, decline the attempt: the record may have been made even so.
func (s *Store) HandOver(ctx context.Context, a *ledger.Attempt, instance string, extra Extra) error {
	op := &handOver{attempt: a, instance: instance, extra: extra}
	err := s.Write(ctx, extended{op, op.store})
	if err == nil {
		a.Close()
	}
	return err
}

type handOver struct {
	attempt  *ledger.Attempt
	instance string
	extra    Extra
	// open: nobody else has ended the attempt.
	open bool
}

func (h *handOver) Task() string { return h.attempt.Trigger.TaskID }

func (h *handOver) Reads(rules.Task) []rules.Range { return []rules.Range{h.attempt.Row.Range()} }

func (h *handOver) Apply(b *rules.Records, _ rules.Moment) {
	h.open = false
	for _, a := range b.Attempts {
		if mine := h.attempt.Row; a.Key == mine.Key && a.Number == mine.Number && a.Executor == mine.Executor && a.Failure == "" {
			// A claim later in the same batch must not go by this process's lease.
			h.open, a.Executor, a.LeaseUntil = true, handedOver, forever
		}
	}
}

func (h *handOver) store(ctx context.Context, s SQL) error {
	if !h.open {
		return ErrTakenOver
	}
	row := h.attempt.Row
	args := append([]any{handedOver, h.instance}, s.db.RunArgs(h.Task(), row.Key, row.Number)...)
	if _, err := s.Exec(ctx, "UPDATE nacron_attempt SET executor_id = ?, instance = ? WHERE "+tables.RunMatch+" AND attempt = ?", args...); err != nil {
		return err
	}
	return h.extra(ctx, s)
}

// HandedOver is an attempt after [Store.HandOver], by whichever bridge.
type HandedOver struct {
	store   *Store
	trigger protocol.Trigger
	row     rules.Attempt
}

// HandedOver returns that attempt at the run which t asked for.
func (s *Store) HandedOver(t protocol.Trigger, id protocol.BatchID, number int) HandedOver {
	return HandedOver{s, t, rules.Attempt{Key: rules.KeyOf(id), Number: number, Executor: handedOver}}
}

// SaveLog is [ledger.Attempt.SaveLog].
func (h HandedOver) SaveLog(ctx context.Context, text string) error {
	return h.store.SaveLog(ctx, h.trigger.TaskID, &h.row, text, true)
}

// MarkSlow is [ledger.Attempt.MarkSlow].
func (h HandedOver) MarkSlow(ctx context.Context) error {
	return h.store.Write(ctx, &rules.Slow{TaskID: h.trigger.TaskID, Key: h.row.Key})
}

// Finish records how the attempt ended, unless it has ended already. With no failure, text is the run's result, and
// otherwise the error. With lingeredMs above 0, the handler goes on holding the task until the next call.
func (h HandedOver) Finish(ctx context.Context, failure protocol.Reason, text string, lingeredMs int64, extra Extra) (protocol.Answer, error) {
	op := &rules.Finish{Trigger: h.trigger, Attempt: h.row, Failure: failure, Error: text, Result: text, LingeredMs: lingeredMs}
	err := h.store.Write(ctx, extended{op, extra})
	return op.Answer, err
}

// FreeHandedOver ends the holds of handed-over attempts that may keep a run back: its own, and those of the run that
// has the task. It takes only those that meet a condition, which calls the attempt a.
func (s *Store) FreeHandedOver(ctx context.Context, t protocol.Trigger, id protocol.BatchID, condition string) error {
	holder := id.TriggerTime
	err := s.db.EachRow(ctx, s.db.Pool, "SELECT holder_time FROM nacron_task WHERE env = ? AND task_id = ?", []any{s.db.Env, id.TaskID},
		func(scan func(...any) error) error { return scan(&holder) })
	if err != nil {
		return err
	}
	var held []rules.Attempt
	query := "SELECT trigger_time, part, shard, attempt FROM nacron_attempt a WHERE env = ? AND trigger_time IN (?, ?) AND task_id = ? " +
		"AND executor_id = ? AND failure <> '' AND failed_at = 0 AND " + condition
	err = s.db.EachRow(ctx, s.db.Pool, query, []any{s.db.Env, id.TriggerTime, holder, id.TaskID, handedOver}, func(scan func(...any) error) error {
		a := rules.Attempt{Executor: handedOver}
		err := scan(&a.Time, &a.Part, &a.Shard, &a.Number)
		held = append(held, a)
		return err
	})
	for i := 0; err == nil && i < len(held); i++ {
		err = s.Write(ctx, &rules.Finish{Trigger: t, Attempt: held[i], Failure: protocol.ReasonUnknown})
	}
	return err
}
