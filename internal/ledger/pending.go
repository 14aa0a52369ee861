package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/wire"
)

// maxPendingTasks bounds the list of the tasks that have pending entries.
const maxPendingTasks = 10_000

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

// loadRequests reads requestColumns, or requestStubs where it only matters whether a request is stored.
func (l *Ledger) loadRequests(ctx context.Context, q querier, loaded byTask, columns string, keys [][]any) error {
	for some := range slices.Chunk(keys, chunk) {
		where, args := anyOf("env = ? AND task_id = ? AND part = ?", some)
		err := l.eachRow(ctx, q, "SELECT "+columns+" FROM nacron_request WHERE "+where, args, func(scan scanner) error {
			var env, taskID, params, parent string
			var r wire.Request
			if err := scan(&env, &taskID, &r.Part, &r.TriggerTime, &r.Since, &params, &parent, &r.Retries, &r.ShardTotal); err != nil {
				return err
			}
			if params != "" {
				r.Params = json.RawMessage(params)
			}
			err := json.Unmarshal([]byte(parent), &r.Parent)
			loaded[taskID].Requests = append(loaded[taskID].Requests, r)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) storePending(ctx context.Context, loaded byTask) error {
	var requested, queued, dequeued [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		b := loaded[id]
		for _, r := range b.Requested {
			var parent strings.Builder
			encoder := json.NewEncoder(&parent)
			encoder.SetEscapeHTML(false) // results must stay within the size that they were checked at
			if err := encoder.Encode(r.Parent); err != nil {
				return err
			}
			requested = append(requested, []any{w.Env, id, r.Part, r.TriggerTime, r.Since, string(r.Params), parent.String(), r.Retries, r.ShardTotal})
		}
		for _, k := range b.Queued {
			queued = append(queued, []any{w.Env, id, k.Child, k.TriggerTime, k.Part})
		}
		for _, k := range b.Dequeued {
			dequeued = append(dequeued, []any{w.Env, id, k.Child, k.TriggerTime, k.Part})
		}
	}
	for some := range slices.Chunk(requested, 16) { // each may be 128 KiB, and a server's packets 4 MiB
		if err := w.insert(ctx, w.conn, "INSERT INTO nacron_request ("+requestColumns+")", "", some...); err != nil {
			return err
		}
	}
	if err := w.insert(ctx, w.conn, w.dialect.insertIfAbsent+" INTO nacron_pending ("+pendingColumns+")", w.dialect.ifAbsent, queued...); err != nil {
		return err
	}
	for some := range slices.Chunk(dequeued, chunk) {
		where, args := anyOf("env = ? AND task_id = ? AND child = ? AND trigger_time = ? AND part = ?", some)
		if err := w.send(ctx, w.conn, "DELETE FROM nacron_pending WHERE "+where, args...); err != nil {
			return err
		}
	}
	return nil
}
