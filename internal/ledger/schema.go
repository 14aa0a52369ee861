package ledger

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	schema "github.com/nacron/nacron/sql"
)

// schemaVersion is the version that this release is built for.
const schemaVersion = 1

var sqlComment = regexp.MustCompile(`--.*`)

// ensureSchema creates what is missing. Where nothing is, it needs no right to create tables.
func (l *Ledger) ensureSchema(ctx context.Context) error {
	file := "sql/" + l.dialect.schemaFile
	version, compatible, err := l.readSchema(ctx)
	if err != nil || version < schemaVersion {
		if err := l.createTables(ctx); err != nil {
			return fmt.Errorf("the ledger's tables are missing or out of reach, and creating them failed: have a DBA run %s "+
				"and grant SELECT, INSERT, UPDATE and DELETE on the nacron_* tables to this account: %w", file, err)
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
	for table, columns := range map[string]string{
		"nacron_batch": outcomeColumns, "nacron_attempt": attemptColumns + ", log", "nacron_step": stepColumns,
		"nacron_task": taskFields, "nacron_executor": "executor_id, instance, lease_until", "nacron_env": "pruned_before",
	} {
		if _, err := l.pool.ExecContext(ctx, "SELECT "+columns+" FROM "+table+" WHERE 1 = 0"); err != nil {
			return 0, 0, fmt.Errorf("%s: %w", table, err)
		}
	}
	return version, compatible, nil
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
