package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxPendingTasks bounds the list of the tasks that have pending entries.
	maxPendingTasks = 10_000
	// maxQueues bounds the queries that one sync makes for pending entries. The rest wait for the next.
	maxQueues = 400
)

// anyOf returns a condition that holds for each of the rows, and its arguments. one matches one row.
func anyOf(one string, rows [][]any) (string, []any) {
	return "(" + strings.Repeat(" OR ("+one+")", len(rows))[4:] + ")", slices.Concat(rows...)
}

func (l *Ledger) requestKeys(taskID string, parts []string) [][]any {
	keys := make([][]any, len(parts))
	for i, part := range parts {
		keys[i] = []any{l.Env, taskID, part}
	}
	return keys
}

func (l *Ledger) loadRequests(ctx context.Context, q querier, books shelf, keys [][]any) error {
	for some := range slices.Chunk(keys, chunk) {
		where, args := anyOf("env = ? AND task_id = ? AND part = ?", some)
		err := eachRow(ctx, q, "SELECT "+requestColumns+" FROM nacron_request WHERE "+where, args, func(rows *sql.Rows) error {
			var env, taskID, params, parent string
			var r protocol.Request
			if err := rows.Scan(&env, &taskID, &r.Part, &r.TriggerTime, &r.Since, &params, &parent); err != nil {
				return err
			}
			if params != "" {
				r.Params = json.RawMessage(params)
			}
			err := json.Unmarshal([]byte(parent), &r.Parent)
			books[taskID].Requests = append(books[taskID].Requests, r)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loadPending reads the head of each of the tasks' queues. Each child has a queue of its own, so that one whose
// service is down holds up no other.
func (l *Ledger) loadPending(ctx context.Context, books shelf, ids []any) error {
	if len(ids) == 0 {
		return nil
	}
	var queues [][2]string
	query := "SELECT DISTINCT task_id, child FROM nacron_pending WHERE env = ? AND task_id IN (" + marks(len(ids)) + ") ORDER BY task_id, child LIMIT ?"
	err := eachRow(ctx, l.pool, query, slices.Concat([]any{l.Env}, ids, []any{maxQueues}), func(rows *sql.Rows) error {
		queues = append(queues, [2]string{})
		return rows.Scan(&queues[len(queues)-1][0], &queues[len(queues)-1][1])
	})
	for _, queue := range queues {
		if err != nil {
			break
		}
		const head = "SELECT trigger_time, part FROM nacron_pending WHERE env = ? AND task_id = ? AND child = ? ORDER BY trigger_time, part LIMIT ?"
		b, k := books[queue[0]], protocol.PendingKey{Child: queue[1]}
		err = eachRow(ctx, l.pool, head, []any{l.Env, b.TaskID, k.Child, protocol.MaxPending}, func(rows *sql.Rows) error {
			err := rows.Scan(&k.TriggerTime, &k.Part)
			b.Pending = append(b.Pending, k)
			return err
		})
	}
	return err
}

func (w *writer) storePending(ctx context.Context, books shelf) error {
	var requested, queued, dequeued [][]any
	for _, id := range slices.Sorted(maps.Keys(books)) {
		b := books[id]
		for _, r := range b.Requested {
			var parent strings.Builder
			encoder := json.NewEncoder(&parent)
			encoder.SetEscapeHTML(false) // results must stay within the size that they were checked at
			if err := encoder.Encode(r.Parent); err != nil {
				return err
			}
			requested = append(requested, []any{w.Env, id, r.Part, r.TriggerTime, r.Since, string(r.Params), parent.String()})
		}
		for _, k := range b.Queued {
			queued = append(queued, []any{w.Env, id, k.Child, k.TriggerTime, k.Part})
		}
		for _, k := range b.Dequeued {
			dequeued = append(dequeued, []any{w.Env, id, k.Child, k.TriggerTime, k.Part})
		}
	}
	for some := range slices.Chunk(requested, 16) { // each may be 128 KiB, and a server's packets 4 MiB
		if err := insert(ctx, w.conn, "INSERT INTO nacron_request ("+requestColumns+")", "", some...); err != nil {
			return err
		}
	}
	if err := insert(ctx, w.conn, w.dialect.insertIfAbsent+" INTO nacron_pending ("+pendingColumns+")", "", queued...); err != nil {
		return err
	}
	for some := range slices.Chunk(dequeued, chunk) {
		where, args := anyOf("env = ? AND task_id = ? AND child = ? AND trigger_time = ? AND part = ?", some)
		if _, err := w.conn.ExecContext(ctx, "DELETE FROM nacron_pending WHERE "+where, args...); err != nil {
			return err
		}
	}
	return nil
}
