package sqlstore

import (
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// maxClaimedBytes bounds the params that one claim holds in memory.
const maxClaimedBytes = 4 << 20

// lockTimers gives the ops the rows of nacron_timer that they are about. It waits for none, since a caller may keep
// one locked for as long as it likes. Ops share a row that they both have.
func (b batch) lockTimers(ctx context.Context, loaded tables.ByTask, ops []rules.Op) error {
	keys := map[string][]string{}
	for _, op := range ops {
		switch op := op.(type) {
		case *ledger.TimerClaim:
			if err := b.lockDue(ctx, loaded[op.TaskID], op); err != nil {
				return err
			}
		case *rules.Settle:
			for _, t := range op.Timers {
				keys[op.TaskID] = append(keys[op.TaskID], t.Key)
			}
		}
	}
	for taskID, keys := range keys {
		rows, err := b.db.TimersOf(b.conn, taskID).Lock(ctx, keys)
		if err != nil {
			return err
		}
		for _, t := range rows {
			share(loaded[taskID], t)
		}
	}
	return nil
}

func share(rec *rules.Records, t *rules.Timer) *rules.Timer {
	if rec.Timers == nil {
		rec.Timers = map[string]*rules.Timer{}
	}
	if rec.Timers[t.Key] == nil {
		rec.Timers[t.Key] = t
	}
	return rec.Timers[t.Key]
}

// lockDue starts where the claim says, because the index keeps the entries of fired timers until the database has
// purged them. Only InnoDB's has the key after the due time, for a million timers that are due at once.
func (b batch) lockDue(ctx context.Context, rec *rules.Records, c *ledger.TimerClaim) error {
	d := b.db.Dialect
	from, args := "due >= ?", []any{b.db.Env, c.TaskID, c.From.Due}
	if d.ByPrimaryKey != "" && c.From.Key != "" {
		from, args = "(due > ? OR due = ? AND timer_key >= ?)", append(args, c.From.Due, c.From.Key)
	}
	query := "SELECT " + tables.TimerFields + " FROM" + b.db.TimersByDue() + " WHERE env = ? AND state = 'waiting' AND task_id = ? AND " + from +
		" AND due <= (SELECT " + d.Now + ") ORDER BY due LIMIT ?" + d.LockRows + d.SkipLocked
	found, bytes := 0, 0
	c.Due = nil
	err := b.db.EachRow(ctx, b.conn, query, append(args, c.Limit), func(scan tables.Scanner) error {
		if found++; bytes > maxClaimedBytes {
			return nil
		}
		t, err := tables.ScanTimer(scan)
		c.Due, bytes = append(c.Due, share(rec, t)), bytes+len(t.Params)
		c.Next = ledger.TimerPlace{Due: t.Due, Key: t.Key}
		return err
	})
	c.More = found == c.Limit || found > len(c.Due)
	return err
}

func (b batch) storeTimers(ctx context.Context, loaded tables.ByTask) error {
	for taskID, rec := range loaded {
		if len(rec.Timers) == 0 {
			continue
		}
		rows := b.db.TimersOf(b.conn, taskID)
		if err := rows.Store(ctx, slices.Collect(maps.Values(rec.Timers))); err != nil {
			return err
		}
		for _, last := range rec.Retired {
			if err := rows.Retire(ctx, last); err != nil {
				return err
			}
		}
	}
	return nil
}
