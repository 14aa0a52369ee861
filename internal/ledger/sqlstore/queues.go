package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// maxQueues bounds the queries that one sync makes for pending entries.
	maxQueues = 400
	// backlog is how many entries are too many to go through for their queues, and pendingPage how many are read in one step then.
	backlog, pendingPage = 2000, 500
	// maxPendingTasks bounds the list of the tasks that have pending entries.
	maxPendingTasks = 10_000
	// maxPassedOver is how far into a queue of timers' runs one sync looks for those that have ended.
	maxPassedOver = 1000
	// maxPendingBytes bounds the entries of one answer. JSON's escapes can make them six times as long, and a
	// dispatcher takes 32 MiB.
	maxPendingBytes = 4 << 20
	// entryBytes and recordBytes are a sixth or more of the JSON around an entry, and around a shard of its run.
	entryBytes, recordBytes = 256, 64
)

// queue holds a task's own requests, or the runs for one of its children. Each child has a queue of its own, so that
// one whose service is down holds up no other.
type queue struct {
	taskID, child string
	head          []entry
	// shown counts the entries of head that go into the answer.
	shown int
}

type entry struct {
	wire.PendingKey
	bytes int
}

// loadPending reads the heads of the tasks' queues. What it leaves out waits for a later sync.
func loadPending(ctx context.Context, db *tables.DB, loaded tables.ByTask, ids []any) error {
	if len(ids) == 0 {
		return nil
	}
	queues, err := listQueues(ctx, db, ids)
	if err != nil {
		return err
	}
	// In a fixed order, queues that are stuck would keep the same others out of every answer.
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	queues = queues[:min(len(queues), maxQueues)]
	for _, q := range queues {
		if err := q.loadHead(ctx, db, loaded[q.taskID].Task.Holder.Part); err != nil {
			return err
		}
	}
	ration(queues)
	slices.SortFunc(queues, func(a, b *queue) int { return cmp.Compare(a.child, b.child) })
	for _, q := range queues {
		for _, e := range q.head[:q.shown] {
			loaded[q.taskID].Pending = append(loaded[q.taskID].Pending, e.PendingKey)
		}
	}
	return nil
}

// listQueues takes one query unless there is a backlog. It then goes task by task, until it has as many as a sync reads.
func listQueues(ctx context.Context, db *tables.DB, ids []any) (queues []*queue, err error) {
	query := "SELECT task_id, child, COUNT(*) FROM (SELECT task_id, child FROM nacron_pending WHERE env = ? AND task_id IN (" +
		tables.Placeholders(len(ids)) + ") LIMIT ?) p GROUP BY task_id, child"
	entries := 0
	err = db.EachRow(ctx, db.Pool, query, slices.Concat([]any{db.Env}, ids, []any{backlog}), func(scan tables.Scanner) error {
		q, n := &queue{}, 0
		err := scan(&q.taskID, &q.child, &n)
		queues, entries = append(queues, q), entries+n
		return err
	})
	if err != nil || entries < backlog {
		return queues, err
	}
	queues = nil
	for _, i := range rand.Perm(len(ids)) {
		children, err := distinctPending(ctx, db, "child", " AND task_id = ?", maxQueues, ids[i])
		for _, child := range children {
			queues = append(queues, &queue{taskID: ids[i].(string), child: child})
		}
		if err != nil || len(queues) >= maxQueues {
			return queues, err
		}
	}
	return queues, nil
}

// distinctPending returns up to limit values of the column of the primary key that follows those in where. It reads a page
// and jumps past its last value, since a DISTINCT would read every row, and a burst of timers can leave a million.
func distinctPending(ctx context.Context, db *tables.DB, column, where string, limit int, args ...any) (values []string, _ error) {
	for from, last := " >= ?", ""; len(values) < limit; from, last = " > ?", values[len(values)-1] {
		query := "SELECT " + column + " FROM nacron_pending WHERE env = ?" + where + " AND " + column + from + " ORDER BY " + column + " LIMIT ?"
		page, err := tables.Column[string](ctx, db, db.Pool, query, slices.Concat([]any{db.Env}, args, []any{last, pendingPage})...)
		if err != nil {
			return nil, err
		}
		full := len(page) == pendingPage
		if values = append(values, slices.Compact(page)...); !full {
			break
		}
	}
	return values[:min(len(values), limit)], nil
}

// loadHead reads the keys and sizes of a queue's first entries. holder is the part of the run that holds the task.
func (q *queue) loadHead(ctx context.Context, db *tables.DB, holder string) error {
	const rows = " WHERE env = ? AND task_id = ? AND child = ? ORDER BY trigger_time, part"
	err := q.read(ctx, db, "nacron_pending p"+rows)
	// Timers wait for their retries side by side, and a few that do so would hold up the children of all the later ones.
	if err == nil && len(q.head) == wire.MaxPending && slices.ContainsFunc(q.head, func(e entry) bool { return wire.KindOf(e.Part) == wire.KindTimer }) {
		err = q.read(ctx, db, fmt.Sprint("(SELECT * FROM nacron_pending", rows, " LIMIT ", maxPassedOver, ") p WHERE (SELECT 1 FROM nacron_batch o ",
			"WHERE o.env = p.env AND o.trigger_time = p.trigger_time AND o.task_id = p.task_id AND o.part = p.part LIMIT 1) = 1 ORDER BY trigger_time, part"))
	}
	if err != nil || holder == "" || len(q.head) == 0 {
		return err
	}
	// The request that holds a task comes along with any entry of the task.
	query := "SELECT " + entrySize(db.Dialect, true) + " FROM nacron_request p WHERE env = ? AND task_id = ? AND part = ?"
	return db.EachRow(ctx, db.Pool, query, []any{db.Env, q.taskID, holder}, func(scan tables.Scanner) error {
		var bytes int
		err := scan(&bytes)
		q.head[0].bytes += entryBytes + bytes
		return err
	})
}

// read takes the first of some rows called p for the head, if there are any.
func (q *queue) read(ctx context.Context, db *tables.DB, rows string) error {
	var head []entry
	query := "SELECT trigger_time, part, " + entrySize(db.Dialect, q.child == "") + " FROM " + rows + " LIMIT ?"
	return db.EachRow(ctx, db.Pool, query, []any{db.Env, q.taskID, q.child, wire.MaxPending}, func(scan tables.Scanner) error {
		e := entry{PendingKey: wire.PendingKey{Child: q.child}}
		err := scan(&e.TriggerTime, &e.Part, &e.bytes)
		head = append(head, e)
		q.head = head
		return err
	})
}

// entrySize is an expression for the bytes of the records, and of the request, of the run that a row called p names.
func entrySize(d *dialect.Dialect, withRequest bool) string {
	sum := func(table, column string) string {
		return fmt.Sprintf("COALESCE((SELECT SUM(%d + %s) FROM %s r WHERE r.env = p.env AND r.task_id = p.task_id "+
			"AND r.part = p.part AND r.trigger_time = p.trigger_time), 0)", recordBytes, column, table)
	}
	length := func(column string) string { return fmt.Sprintf(d.ByteLength, column) }
	size := sum("nacron_attempt", length("caller")) + " + " + sum("nacron_batch", length("result"))
	if withRequest {
		size += " + " + sum("nacron_request", length("params")+" + "+length("parent"))
	}
	return size
}

// ration shows each queue's first entry, then each one's second, and so on. A queue ends at an entry that does not
// fit. The very first always does.
func ration(queues []*queue) {
	used := 0
	for depth := range wire.MaxPending {
		for _, q := range queues {
			if q.shown != depth || depth == len(q.head) {
				continue
			}
			if after := used + entryBytes + q.head[depth].bytes; used == 0 || after <= maxPendingBytes {
				used = after
				q.shown++
			}
		}
	}
}
