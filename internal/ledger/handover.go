package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// A bridge's attempt lives in another process, and so must outlast the bridge's lease. Once handed over it belongs to
// an executor whose lease never ends: by the ordinary rules nobody takes it over, and any bridge can finish it.
const (
	handedOver = "handed-over"
	forever    = 1 << 52
)

// ErrTakenOver says that an attempt was cancelled, or given up for lost, before it could be handed over.
var ErrTakenOver = errors.New("the attempt ended before it was handed over")

// Extra is a bridge's own writes, in the transaction and under the task's lock of a change to the ledger. An error
// rolls both back. It may be called again.
type Extra func(context.Context, SQL) error

// extended is an op with statements of its own.
type extended interface {
	store(context.Context, SQL) error
}

func (w *writer) storeExtras(ctx context.Context, ops []rules.Op) error {
	for _, op := range ops {
		if x, ok := op.(extended); ok {
			if err := x.store(ctx, SQL{ledger: w.Ledger, q: w.conn, inWriter: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllowHandOvers must have succeeded before [Attempt.HandOver] is called.
func (l *Ledger) AllowHandOvers(ctx context.Context) error {
	_, err := l.exec(ctx, l.dialect.insertIfAbsent+" INTO nacron_executor (env, executor_id, instance, lease_until) VALUES (?, ?, '', ?)"+
		l.dialect.ifAbsent, l.Env, handedOver, int64(forever))
	return err
}

// ID names this process in nacron_executor.
func (l *Ledger) ID() string { return l.id }

// HandOver records that the attempt is about to go to the process at instance. From then on only
// [HandedOver.Finish] or a cancel ends it. After an error, call [Attempt.Decline]: the record may have been made even so.
func (a *Attempt) HandOver(ctx context.Context, instance string, extra Extra) error {
	err := a.ledger.write(ctx, &handOver{attempt: a, instance: instance, extra: extra})
	if err == nil {
		a.close()
	}
	return err
}

// Decline ends an attempt that no handler has seen, and spends no retry. It leaves alone one that was handed over.
func (a *Attempt) Decline(cause error) protocol.Answer {
	defer a.close()
	return a.finish(&failure{protocol.ReasonInterrupted, cause})
}

// Doubt ends the run as unknown, with no retry.
func (a *Attempt) Doubt(cause error) protocol.Answer {
	defer a.close()
	last := a.trigger
	last.RetryCount = 0
	return a.ledger.record(&rules.Finish{Trigger: last, Attempt: a.row, Failure: protocol.ReasonUnknown, Error: cause.Error()})
}

type handOver struct {
	attempt  *Attempt
	instance string
	extra    Extra
	// open: nobody else has ended the attempt.
	open bool
}

func (h *handOver) Task() string { return h.attempt.trigger.TaskID }

func (h *handOver) Reads(rules.Task) []rules.Range { return []rules.Range{h.attempt.row.Range()} }

func (h *handOver) Apply(b *rules.Records, _ rules.Moment) {
	h.open = false
	for _, a := range b.Attempts {
		if mine := h.attempt.row; a.Key == mine.Key && a.Number == mine.Number && a.Executor == mine.Executor && a.Failure == "" {
			// A claim later in the same batch must not go by this process's lease.
			h.open, a.Executor, a.LeaseUntil = true, handedOver, forever
		}
	}
}

func (h *handOver) store(ctx context.Context, s SQL) error {
	if !h.open {
		return ErrTakenOver
	}
	row := h.attempt.row
	args := append([]any{handedOver, h.instance}, s.ledger.runArgs(h.Task(), row.Key, row.Number)...)
	if _, err := s.Exec(ctx, "UPDATE nacron_attempt SET executor_id = ?, instance = ? WHERE "+runMatch+" AND attempt = ?", args...); err != nil {
		return err
	}
	return h.extra(ctx, s)
}

// HandedOver is an attempt after [Attempt.HandOver], by whichever bridge.
type HandedOver struct{ attempt *Attempt }

// HandedOver returns that attempt at the run which t asked for.
func (l *Ledger) HandedOver(t protocol.Trigger, id protocol.BatchID, number int) HandedOver {
	row := rules.Attempt{Key: rules.KeyOf(id), Number: number, Executor: handedOver}
	return HandedOver{&Attempt{ledger: l, trigger: t, row: row, ctx: context.Background()}}
}

// SaveLog is [Attempt.SaveLog].
func (h HandedOver) SaveLog(ctx context.Context, text string) error {
	return h.attempt.SaveLog(ctx, text)
}

// MarkSlow is [Attempt.MarkSlow].
func (h HandedOver) MarkSlow(ctx context.Context) error { return h.attempt.MarkSlow(ctx) }

// Finish records how the attempt ended, unless it has ended already. With no failure, text is the run's result, and
// otherwise the error.
func (h HandedOver) Finish(ctx context.Context, failure protocol.Reason, text string, extra Extra) (protocol.Answer, error) {
	op := finishWith{&rules.Finish{Trigger: h.attempt.trigger, Attempt: h.attempt.row, Failure: failure, Error: text, Result: text}, extra}
	err := h.attempt.ledger.write(ctx, op)
	return op.Answer, err
}

// Linger is [HandedOver.Finish] for a handler that has outlasted its attempt by that long. It holds the task until
// Finish is called.
func (h HandedOver) Linger(ctx context.Context, failure protocol.Reason, text string, by time.Duration, extra Extra) (protocol.Answer, error) {
	op := finishWith{&rules.Finish{Trigger: h.attempt.trigger, Attempt: h.attempt.row, Failure: failure, Error: text,
		LingeredMs: max(1, by.Milliseconds())}, extra}
	err := h.attempt.ledger.write(ctx, op)
	return op.Answer, err
}

// FreeHandedOver ends the holds of handed-over attempts that may keep a run back: its own, and those of the run that
// has the task. It takes only those that meet a condition, which calls the attempt a.
func (l *Ledger) FreeHandedOver(ctx context.Context, t protocol.Trigger, id protocol.BatchID, condition string) error {
	s, holder := l.SQL(), id.TriggerTime
	err := s.EachRow(ctx, "SELECT holder_time FROM nacron_task WHERE env = ? AND task_id = ?", []any{l.Env, id.TaskID},
		func(scan func(...any) error) error { return scan(&holder) })
	if err != nil {
		return err
	}
	var held []rules.Attempt
	query := "SELECT trigger_time, part, shard, attempt FROM nacron_attempt a WHERE env = ? AND trigger_time IN (?, ?) AND task_id = ? " +
		"AND executor_id = ? AND failure <> '' AND failed_at = 0 AND " + condition
	err = s.EachRow(ctx, query, []any{l.Env, id.TriggerTime, holder, id.TaskID, handedOver}, func(scan func(...any) error) error {
		a := rules.Attempt{Executor: handedOver}
		err := scan(&a.Time, &a.Part, &a.Shard, &a.Number)
		held = append(held, a)
		return err
	})
	for i := 0; err == nil && i < len(held); i++ {
		err = l.write(ctx, &rules.Finish{Trigger: t, Attempt: held[i], Failure: protocol.ReasonUnknown})
	}
	return err
}

type finishWith struct {
	*rules.Finish
	extra Extra
}

func (f finishWith) store(ctx context.Context, s SQL) error { return f.extra(ctx, s) }
