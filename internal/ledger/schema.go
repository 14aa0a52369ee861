package ledger

import (
	"context"
	"fmt"
)

// schemaVersion is the version that this release is built for.
const schemaVersion = 2

// table is a table that executors write. If the promise rests on its unique key, key names the columns of that,
// which come first.
type table struct{ name, columns, key string }

var tables = []table{
	{"nacron_batch", outcomeColumns, runColumns},
	{"nacron_attempt", attemptColumns, runColumns + ", attempt"},
	{"nacron_log", logColumns, ""},
	{"nacron_step", stepColumns, runColumns + ", step"},
	{"nacron_task", "env, task_id, " + taskFields + ", " + pruningFields, "env, task_id"},
	{"nacron_trouble", markedColumns, ""},
	{"nacron_request", requestColumns, "env, task_id, part"},
	{"nacron_pending", pendingColumns, ""},
	{"nacron_note", "env, task_id, note_key, noted_at, user_name, action, batch_id, detail", ""},
	{"nacron_executor", "env, executor_id, instance, lease_until", ""},
	{"nacron_env", "env, pruned_before", ""},
}

// ensureSchema creates or upgrades the tables. Where they are up to date, it needs no right to change them.
func (l *Ledger) ensureSchema(ctx context.Context) error {
	version, compatible, err := l.readSchema(ctx, l.pool)
	if err != nil || version < schemaVersion {
		if err := l.migrate(ctx); err != nil {
			return err
		}
		if version, compatible, err = l.readSchema(ctx, l.pool); err != nil {
			return fmt.Errorf("the ledger's tables differ from sql/%s: %w", l.dialect.schemaFile, err)
		}
	}
	if compatible > schemaVersion {
		return fmt.Errorf("the ledger has schema version %d, which needs a release built for version %d or later; "+
			"this one is built for %d", version, compatible, schemaVersion)
	}
	return nil
}

func (l *Ledger) readSchema(ctx context.Context, q querier) (version, compatible int, err error) {
	query := "SELECT COALESCE(MAX(version), 0), COALESCE(MAX(compatible), 0) FROM nacron_schema"
	if err := l.oneRow(ctx, q, query)(&version, &compatible); err != nil || compatible > schemaVersion {
		return version, compatible, err
	}
	for _, t := range tables {
		if err := l.send(ctx, q, "SELECT "+t.columns+" FROM "+t.name+" WHERE 1 = 0"); err != nil {
			return 0, 0, fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return version, compatible, nil
}

func (l *Ledger) findHome(ctx context.Context) error {
	if l.dialect.home == "" {
		return nil
	}
	return l.oneRow(ctx, l.pool, l.dialect.home)(&l.home)
}

// checkRights finds a missing right now, and not at the first failure or when it is time to prune.
func (l *Ledger) checkRights(ctx context.Context) error {
	for _, t := range tables {
		if err := l.checkRightsOn(ctx, l.pool, t); err != nil {
			return fmt.Errorf("the account needs %s: %w", l.dialect.grants, err)
		}
	}
	return nil
}

func (l *Ledger) checkRightsOn(ctx context.Context, q querier, t table) error {
	for _, statement := range []string{
		"INSERT INTO " + t.name + " (" + t.columns + ") SELECT " + t.columns + " FROM " + t.name,
		"UPDATE " + t.name + " SET env = env",
		"DELETE FROM " + t.name,
	} {
		if err := l.send(ctx, q, "EXPLAIN "+statement+" WHERE 1 = 0"); err != nil {
			return err
		}
	}
	return nil
}
