package sqlstore

import (
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// lockedLimits are the limits whose rows a batch has locked, by the row's name.
type lockedLimits struct {
	stored map[string]*rules.Places
	counts map[string]*rules.Count
}

// limitRows names the rows of the ops' limits.
func limitRows(ops []rules.Op) (names []string) {
	for _, op := range ops {
		if name := rules.LimitRow(op); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// lockLimits takes a task out of loaded if the limit of one of its ops is held, and that is then tried again as if its
// own row had been. No lock is waited for, so there is no deadlock. A limit is locked only for a task that is locked
// already, so of two executors that want it, the one that gets it can use it.
func (b batch) lockLimits(ctx context.Context, loaded tables.ByTask, ops []rules.Op) (l lockedLimits, err error) {
	l.stored, err = b.db.Places(ctx, b.conn, limitRows(ops), b.db.Dialect.LockRows+b.db.Dialect.SkipLocked)
	for _, op := range ops {
		if name := rules.LimitRow(op); name != "" && l.stored[name] == nil {
			delete(loaded, op.Task())
		}
	}
	return l, err
}

// withHolders adds the holders of places to what a batch reads. Their tasks do not join those that it writes.
func (l *lockedLimits) withHolders(loaded tables.ByTask, ranges []tables.Wanted) (tables.ByTask, []tables.Wanted) {
	if len(l.stored) == 0 {
		return loaded, ranges
	}
	all := maps.Clone(loaded)
	l.counts = map[string]*rules.Count{}
	for name, places := range l.stored {
		l.counts[name] = &rules.Count{Places: *places, Records: map[string]*rules.Records{}}
		for id, reads := range places.Reads() {
			if all[id] == nil {
				all[id] = &rules.Records{TaskID: id}
			}
			l.counts[name].Records[id] = all[id]
			for _, r := range reads {
				ranges = append(ranges, tables.Wanted{TaskID: id, Range: r})
			}
		}
	}
	return all, ranges
}

func (b batch) storeLimits(ctx context.Context, l lockedLimits) error {
	for name, count := range l.counts {
		if count.Equal(*l.stored[name]) {
			continue
		}
		text, _ := wire.Encode(count.Places) // it holds only numbers and strings
		if err := b.db.Send(ctx, b.conn, "UPDATE nacron_task SET entry = ? WHERE env = ? AND task_id = ?", string(text), b.db.Env, name); err != nil {
			return err
		}
	}
	return nil
}

// loadPlaces reads the row of each of the tasks that stands for a limit.
func loadPlaces(ctx context.Context, db *tables.DB, loaded tables.ByTask) error {
	var names []string
	for id := range loaded {
		if wire.IsLimitTask(id) {
			names = append(names, id)
		}
	}
	rows, err := db.Places(ctx, db.Pool, names, "")
	for name, places := range rows {
		loaded[name].Task.Places = places
	}
	return err
}
