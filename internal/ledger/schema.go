package ledger

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	schema "github.com/nacron/nacron/sql"
)

// schemaVersion is the version that this release is built for.
const schemaVersion = 1

var sqlComment = regexp.MustCompile(`--.*`)

// table is a table that executors write. If the promise rests on its unique key, key names the columns of that,
// which come first.
type table struct{ name, columns, key string }

var tables = []table{
	{"nacron_batch", outcomeColumns, runColumns},
	{"nacron_attempt", attemptColumns + ", log", runColumns + ", attempt"},
	{"nacron_step", stepColumns, runColumns + ", step"},
	{"nacron_task", "env, task_id, " + taskFields, "env, task_id"},
	{"nacron_request", requestColumns, "env, task_id, part"},
	{"nacron_pending", pendingColumns, ""},
	{"nacron_executor", "env, executor_id, instance, lease_until", ""},
	{"nacron_env", "env, pruned_before", ""},
}

// ensureSchema creates what is missing. Where nothing is, it needs no right to create tables.
func (l *Ledger) ensureSchema(ctx context.Context) error {
	file := "sql/" + l.dialect.schemaFile
	version, compatible, err := l.readSchema(ctx)
	if err != nil || version < schemaVersion {
		if createErr := l.createTables(ctx); createErr != nil {
			return fmt.Errorf("the ledger's tables are missing or out of reach, and creating them failed: have a DBA run %s "+
				"and grant SELECT, INSERT, UPDATE and DELETE on the nacron_* tables to this account: %w", file, errors.Join(err, createErr))
		}
		if version, compatible, err = l.readSchema(ctx); err != nil {
			return fmt.Errorf("the ledger's tables differ from %s: %w", file, err)
		}
	}
	if compatible > schemaVersion {
		return fmt.Errorf("the ledger has schema version %d, which needs a release built for version %d or later; "+
			"this one is built for %d", version, compatible, schemaVersion)
	}
	return nil
}

func (l *Ledger) readSchema(ctx context.Context) (version, compatible int, err error) {
	query := "SELECT COALESCE(MAX(version), 0), COALESCE(MAX(compatible), 0) FROM nacron_schema"
	if err := l.pool.QueryRowContext(ctx, query).Scan(&version, &compatible); err != nil || compatible > schemaVersion {
		return version, compatible, err
	}
	for _, t := range tables {
		if _, err := l.pool.ExecContext(ctx, "SELECT "+t.columns+" FROM "+t.name+" WHERE 1 = 0"); err != nil {
			return 0, 0, fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return version, compatible, nil
}

// checkRights finds a missing right now, and not at the first failure or when it is time to prune.
func (l *Ledger) checkRights(ctx context.Context) error {
	for _, t := range tables {
		for _, statement := range []string{
			"INSERT INTO " + t.name + " (" + t.columns + ") SELECT " + t.columns + " FROM " + t.name,
			"UPDATE " + t.name + " SET env = env",
			"DELETE FROM " + t.name,
		} {
			if _, err := l.pool.ExecContext(ctx, "EXPLAIN "+statement+" WHERE 1 = 0"); err != nil {
				return fmt.Errorf("the account needs SELECT, INSERT, UPDATE and DELETE on the nacron_* tables: %w", err)
			}
		}
	}
	return nil
}

func (l *Ledger) createTables(ctx context.Context) error {
	script, err := schema.Files.ReadFile(l.dialect.schemaFile)
	if err != nil {
		return err
	}
	for statement := range strings.SplitSeq(sqlComment.ReplaceAllString(string(script), ""), ";") {
		if strings.TrimSpace(statement) == "" {
			continue
		}
		if _, err := l.pool.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
