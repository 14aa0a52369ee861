package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// SchemaVersion is the version of the schema that this release is built for.
const SchemaVersion = 2

// setup creates and upgrades the tables, and proves that they and their server can keep the promise.
type setup struct{ db *tables.DB }

// table is a table that executors write. If the promise rests on its unique key, key names the columns of that,
// which come first.
type table struct{ name, columns, key string }

var allTables = []table{
	{"nacron_batch", tables.OutcomeColumns, tables.RunColumns},
	{"nacron_attempt", tables.AttemptColumns, tables.RunColumns + ", attempt"},
	{"nacron_log", tables.LogColumns, ""},
	{"nacron_step", tables.StepColumns, tables.RunColumns + ", step"},
	{"nacron_task", "env, task_id, " + tables.TaskFields + ", " + tables.PruningFields, "env, task_id"},
	{"nacron_trouble", tables.MarkedColumns, ""},
	{"nacron_request", tables.RequestColumns, "env, task_id, part"},
	{"nacron_pending", tables.PendingColumns, ""},
	{"nacron_note", "env, task_id, note_key, noted_at, user_name, action, batch_id, detail", ""},
	{"nacron_executor", "env, executor_id, instance, lease_until", ""},
	{"nacron_env", "env, pruned_before", ""},
}

// ensureSchema creates or upgrades the tables. Where they are up to date, it needs no right to change them.
func (u setup) ensureSchema(ctx context.Context) error {
	version, compatible, err := u.readSchema(ctx, u.db.Pool)
	if err != nil || version < SchemaVersion {
		if err := u.migrate(ctx); err != nil {
			return err
		}
		if version, compatible, err = u.readSchema(ctx, u.db.Pool); err != nil {
			return fmt.Errorf("the ledger's tables differ from sql/%s: %w", u.db.Dialect.SchemaFile, err)
		}
	}
	if compatible > SchemaVersion {
		return fmt.Errorf("the ledger has schema version %d, which needs a release built for version %d or later; "+
			"this one is built for %d", version, compatible, SchemaVersion)
	}
	return nil
}

func (u setup) readSchema(ctx context.Context, q tables.Querier) (version, compatible int, err error) {
	query := "SELECT COALESCE(MAX(version), 0), COALESCE(MAX(compatible), 0) FROM nacron_schema"
	if err := u.db.OneRow(ctx, q, query)(&version, &compatible); err != nil || compatible > SchemaVersion {
		return version, compatible, err
	}
	for _, t := range allTables {
		if err := u.db.Send(ctx, q, "SELECT "+t.columns+" FROM "+t.name+" WHERE 1 = 0"); err != nil {
			return 0, 0, fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return version, compatible, nil
}

// checkRights finds a missing right now, and not at the first failure or when it is time to prune.
func (u setup) checkRights(ctx context.Context) error {
	for _, t := range allTables {
		if err := u.checkRightsOn(ctx, u.db.Pool, t); err != nil {
			return fmt.Errorf("the account needs %s: %w", u.db.Dialect.Grants, err)
		}
	}
	return nil
}

func (u setup) checkRightsOn(ctx context.Context, q tables.Querier, t table) error {
	for _, statement := range []string{
		"INSERT INTO " + t.name + " (" + t.columns + ") SELECT " + t.columns + " FROM " + t.name,
		"UPDATE " + t.name + " SET env = env",
		"DELETE FROM " + t.name,
	} {
		if err := u.db.Send(ctx, q, "EXPLAIN "+statement+" WHERE 1 = 0"); err != nil {
			return err
		}
	}
	return nil
}

// checkSettings refuses a database or a pool that is set up in a way that the ledger cannot work with.
func (u setup) checkSettings(ctx context.Context) error {
	if u.db.Dialect.Requirement == "" {
		return nil
	}
	var met bool
	if err := u.db.OneRow(ctx, u.db.Pool, u.db.Dialect.Requirement)(&met); err != nil || met {
		return err
	}
	return errors.New(u.db.Dialect.Unmet)
}

// checkShared refuses an SQLite database of which each connection has a copy of its own.
func (u setup) checkShared(ctx context.Context) error {
	if !u.db.Dialect.OneWriter || u.db.Pool.Stats().MaxOpenConnections == 1 {
		return nil
	}
	first, err := u.db.Pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer first.Close()
	for _, q := range []tables.Querier{first, u.db.Pool} {
		if _, _, err := u.readSchema(ctx, q); err != nil {
			return fmt.Errorf("each connection sees another database, as when SQLite is in memory: use a file, or call SetMaxOpenConns(1): %w", err)
		}
	}
	return nil
}
