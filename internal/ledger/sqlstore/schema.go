package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	schema "github.com/nacron/nacron/sql"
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
	{"nacron_timer", tables.TimerColumns, tables.TimerKey},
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

var (
	sqlComment = pattern.Lazy(`--.*`)
	addsColumn = pattern.Lazy(`^ALTER TABLE (\w+) ADD COLUMN (?:IF NOT EXISTS )?(\w+)`)

	errTablesBusy = errors.New("a long transaction, such as a backup, is using the ledger's tables: start again when it has ended")
)

// Migrations returns the SQL that takes a ledger from a version to [SchemaVersion]. file names the dialect, as
// "mysql.sql" does.
func Migrations(file string, from int) (string, error) {
	if from < 1 || from > SchemaVersion {
		return "", fmt.Errorf("this release knows the schema versions 1 to %d", SchemaVersion)
	}
	var scripts []string
	for version := from + 1; version <= SchemaVersion; version++ {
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
func (u setup) migrate(ctx context.Context) error {
	file := u.db.Dialect.SchemaFile
	if err := u.runFile(ctx, file, func() bool { return u.hasTables(ctx) }); err != nil {
		return fmt.Errorf("the ledger's tables are missing or out of reach, and creating them failed: have a DBA run sql/%s "+
			"and grant this account %s: %w", file, u.db.Dialect.Grants, err)
	}
	var found int
	if err := u.db.OneRow(ctx, u.db.Pool, "SELECT COALESCE(MAX(version), 1) FROM nacron_schema")(&found); err != nil {
		return err
	}
	script, err := Migrations(file, 1)
	if err != nil {
		return err
	}
	err = u.runScript(ctx, script, func() bool {
		version, _, err := u.readSchema(ctx, u.db.Pool)
		return err == nil && version >= SchemaVersion
	})
	if err != nil {
		from := min(found, SchemaVersion-1)
		return fmt.Errorf(`the ledger has schema version %d, and upgrading it to %d failed: have a DBA run the output of `+
			`"nacron schema %s --from %d", under which older executors go on working: %w`,
			from, SchemaVersion, strings.TrimSuffix(file, ".sql"), from, err)
	}
	if found < SchemaVersion {
		u.db.Logger.Info("upgraded the ledger's schema", "from", found, "to", SchemaVersion)
	}
	return nil
}

// hasTables goes by those of version 1, since the migrations add the others.
func (u setup) hasTables(ctx context.Context) bool {
	return u.hasColumn(ctx, u.db.Pool, "nacron_schema", "version") &&
		!slices.ContainsFunc(allTables, func(t table) bool { return t.name != "nacron_timer" && !u.hasColumn(ctx, u.db.Pool, t.name, "env") })
}

func (u setup) hasColumn(ctx context.Context, q tables.Querier, table, column string) bool {
	return u.db.Send(ctx, q, "SELECT "+column+" FROM "+table+" WHERE 1 = 0") == nil
}

// runFile is runScript for a file of package sql.
func (u setup) runFile(ctx context.Context, file string, done func() bool) error {
	script, err := schema.Files.ReadFile(file)
	if err != nil {
		return err
	}
	return u.runScript(ctx, string(script), done)
}

// runScript runs a script unless done says that there is no need. A statement that waits for a table holds up all
// who come after it, so it soon gives up, and is tried again after they have had the table for longer.
func (u setup) runScript(ctx context.Context, script string, done func() bool) error {
	for waited := false; !done(); waited = true {
		err := u.tryScript(ctx, sqlComment().ReplaceAllString(script, ""))
		if err != nil && waited && ctx.Err() != nil {
			return errTablesBusy
		}
		if err == nil || !u.db.Dialect.GaveUpWaiting(err) {
			return err
		}
		if !idle.For(ctx, time.Second+rand.N(2*time.Second)) {
			return errTablesBusy
		}
	}
	return nil
}

func (u setup) tryScript(ctx context.Context, script string) error {
	if u.db.Dialect.BeforeScript != "" {
		_, err := u.db.Pool.ExecContext(ctx, u.db.Dialect.BeforeScript+script)
		return err
	}
	conn, err := u.db.Pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if u.db.Dialect.ImpatientDDL != "" {
		defer dialect.Discard(conn)
		if err := u.db.Send(ctx, conn, u.db.Dialect.ImpatientDDL); err != nil {
			return err
		}
	}
	for statement := range strings.SplitSeq(script, ";") {
		statement = strings.TrimSpace(statement)
		added := addsColumn().FindStringSubmatch(statement)
		needless := func() bool { return statement == "" || added != nil && u.hasColumn(ctx, conn, added[1], added[2]) }
		if needless() {
			continue
		}
		if _, err := conn.ExecContext(ctx, statement); err != nil && !needless() {
			return err
		}
	}
	return nil
}
