package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	schema "github.com/nacron/nacron/sql"
)

var (
	sqlComment = regexp.MustCompile(`--.*`)
	addsColumn = regexp.MustCompile(`^ALTER TABLE (\w+) ADD COLUMN (?:IF NOT EXISTS )?(\w+)`)

	errTablesBusy = errors.New("a long transaction, such as a backup, is using the ledger's tables: start again when it has ended")
)

// Migrations returns the SQL that takes a ledger from a version to [SchemaVersion]. file names the dialect, as
// "mysql.sql" does.
func Migrations(file string, from int) (string, error) {
	if from < 1 || from > schemaVersion {
		return "", fmt.Errorf("this release knows the schema versions 1 to %d", schemaVersion)
	}
	var scripts []string
	for version := from + 1; version <= schemaVersion; version++ {
		script, err := schema.Files.ReadFile(fmt.Sprintf("migrations/%d/%s", version, file))
		if err != nil {
			return "", err
		}
		scripts = append(scripts, string(script))
	}
	return strings.Join(scripts, "\n"), nil
}

// migrate goes by the tables themselves and not by the version that is recorded, since executors of two versions may
// have created them together. Any number of processes may be at it, and each may stop anywhere.
func (l *Ledger) migrate(ctx context.Context) error {
	file := l.dialect.schemaFile
	if err := l.runFile(ctx, file, func() bool { return l.hasTables(ctx) }); err != nil {
		return fmt.Errorf("the ledger's tables are missing or out of reach, and creating them failed: have a DBA run sql/%s "+
			"and grant this account %s: %w", file, l.dialect.grants, err)
	}
	var found int
	if err := l.oneRow(ctx, l.pool, "SELECT COALESCE(MAX(version), 1) FROM nacron_schema")(&found); err != nil {
		return err
	}
	script, err := Migrations(file, 1)
	if err != nil {
		return err
	}
	err = l.runScript(ctx, script, func() bool {
		version, _, err := l.readSchema(ctx, l.pool)
		return err == nil && version >= schemaVersion
	})
	if err != nil {
		from := min(found, schemaVersion-1)
		return fmt.Errorf(`the ledger has schema version %d, and upgrading it to %d failed: have a DBA run the output of `+
			`"nacron schema %s --from %d", under which older executors go on working: %w`,
			from, schemaVersion, strings.TrimSuffix(file, ".sql"), from, err)
	}
	if found < schemaVersion {
		l.Logger.Info("upgraded the ledger's schema", "from", found, "to", schemaVersion)
	}
	return nil
}

func (l *Ledger) hasTables(ctx context.Context) bool {
	return l.hasColumn(ctx, l.pool, "nacron_schema", "version") &&
		!slices.ContainsFunc(tables, func(t table) bool { return !l.hasColumn(ctx, l.pool, t.name, "env") })
}

func (l *Ledger) hasColumn(ctx context.Context, q querier, table, column string) bool {
	return l.send(ctx, q, "SELECT "+column+" FROM "+table+" WHERE 1 = 0") == nil
}

// runFile is runScript for a file of package sql.
func (l *Ledger) runFile(ctx context.Context, file string, done func() bool) error {
	script, err := schema.Files.ReadFile(file)
	if err != nil {
		return err
	}
	return l.runScript(ctx, string(script), done)
}

// runScript runs a script unless done says that there is no need. A statement that waits for a table holds up all
// who come after it, so it soon gives up, and is tried again after they have had the table for longer.
func (l *Ledger) runScript(ctx context.Context, script string, done func() bool) error {
	for waited := false; !done(); waited = true {
		err := l.tryScript(ctx, sqlComment.ReplaceAllString(script, ""))
		if err != nil && waited && ctx.Err() != nil {
			return errTablesBusy
		}
		if err == nil || !l.dialect.gaveUpWaiting(err) {
			return err
		}
		select {
		case <-time.After(time.Second + rand.N(2*time.Second)):
		case <-ctx.Done():
			return errTablesBusy
		}
	}
	return nil
}

func (l *Ledger) tryScript(ctx context.Context, script string) error {
	if l.dialect.beforeScript != "" {
		_, err := l.pool.ExecContext(ctx, l.dialect.beforeScript+script)
		return err
	}
	conn, err := l.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if l.dialect.impatientDDL != "" {
		defer discard(conn)
		if err := l.send(ctx, conn, l.dialect.impatientDDL); err != nil {
			return err
		}
	}
	for statement := range strings.SplitSeq(script, ";") {
		statement = strings.TrimSpace(statement)
		added := addsColumn.FindStringSubmatch(statement)
		needless := func() bool { return statement == "" || added != nil && l.hasColumn(ctx, conn, added[1], added[2]) }
		if needless() {
			continue
		}
		if _, err := conn.ExecContext(ctx, statement); err != nil && !needless() {
			return err
		}
	}
	return nil
}
