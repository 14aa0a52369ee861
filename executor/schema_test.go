package executor_test

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/executor"
	schema "github.com/nacron/nacron/sql"
)

var ledgerTables = []string{"nacron_batch", "nacron_attempt", "nacron_step", "nacron_task", "nacron_executor", "nacron_env", "nacron_schema"}

// statements returns the schema file's statements, with single spaces.
func (d *database) statements() []string {
	file := d.either("mysql.sql", "postgres.sql")
	if d.isSQLite() {
		file = "sqlite.sql"
	}
	text := regexp.MustCompile(`--.*`).ReplaceAllString(string(must(fs.ReadFile(schema.Files, file))), "")
	statements := strings.Split(strings.Join(strings.Fields(text), " "), ";")
	return statements[:len(statements)-1]
}

// defect is a ledger table whose definition has new in the place of old.
type defect struct{ name, table, old, new, cause string }

// wantRefused checks that no executor starts on each of the defects, and that one does once they are mended.
func wantRefused(t *testing.T, d *database, defects []defect) {
	d.exec(t, d.statements()...)
	define := func(t *testing.T, table string, edit *strings.Replacer) {
		d.exec(t, "DROP TABLE "+table)
		for _, statement := range d.statements() {
			if strings.Contains(statement, " "+table+" (") {
				d.exec(t, edit.Replace(statement))
			}
		}
	}
	for _, c := range defects {
		t.Run(c.name, func(t *testing.T) {
			define(t, c.table, strings.NewReplacer(c.old, c.new))
			defer define(t, c.table, strings.NewReplacer())
			_, err := executor.New(d.config(t))
			wantText(t, err, c.table, c.cause, "sql/")
			wantEqual(t, "rows left by the proof", d.column(t, "SELECT env FROM "+c.table), nil)
		})
	}
	wantAnswer(t, d.start(t).send(t, newRun("pay")), "success succeeded")
}

const (
	runKey        = "PRIMARY KEY (env, trigger_time, task_id, part, shard"
	takesTwice    = "takes the same batch ID twice"
	mergesBatches = "takes different batch IDs for the same one"
)

func TestATableWithoutItsUniqueIndexIsRefused(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		defects := []defect{
			{"no index", "nacron_batch", ", " + runKey + ")", "", takesTwice},
			{"no index on attempts", "nacron_attempt", ", " + runKey + ", attempt)", "", takesTwice},
			{"no index on steps", "nacron_step", ", " + runKey + ", step)", "", takesTwice},
			{"no index on tasks", "nacron_task", ", PRIMARY KEY (env, task_id)", "", takesTwice},
			{"a column too many", "nacron_batch", runKey, runKey + ", attempt", takesTwice},
			{"a column too many on attempts", "nacron_attempt", runKey, runKey + ", instance", takesTwice},
			{"a column too few", "nacron_batch", runKey, "PRIMARY KEY (env, trigger_time, task_id, part", mergesBatches},
			{"no environment", "nacron_batch", runKey, "PRIMARY KEY (trigger_time, task_id, part, shard", mergesBatches},
			{"a missing column", "nacron_batch", "through_time", "until_time", "through_time"},
		}
		switch {
		case d.isPostgres():
			d.exec(t, "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
			defects = append(defects,
				defect{"a caseless collation", "nacron_batch", `task_id TEXT COLLATE "C"`, "task_id TEXT COLLATE caseless", mergesBatches},
				defect{"padded steps", "nacron_step", "step TEXT", "step CHAR(200)", mergesBatches},
				defect{"a deferred key", "nacron_batch", runKey + ")", runKey + ") INITIALLY DEFERRED", takesTwice})
		case d.isSQLite():
			defects = append(defects,
				defect{"NOCASE", "nacron_batch", "task_id TEXT", "task_id TEXT COLLATE NOCASE", mergesBatches},
				defect{"NOCASE steps", "nacron_step", "step TEXT", "step TEXT COLLATE NOCASE", mergesBatches})
		default:
			defects = append(defects,
				defect{"a prefix index", "nacron_batch", runKey, "PRIMARY KEY (env, trigger_time, task_id(100), part, shard", mergesBatches},
				defect{"a prefix of the part", "nacron_batch", runKey, "PRIMARY KEY (env, trigger_time, task_id, part(20), shard", mergesBatches},
				defect{"a text collation", "nacron_batch", "task_id VARBINARY", "task_id VARCHAR", mergesBatches},
				defect{"a text collation on steps", "nacron_step", "step VARBINARY", "step VARCHAR", mergesBatches},
				defect{"a text collation on environments", "nacron_batch", "env VARBINARY", "env VARCHAR", mergesBatches},
				defect{"padded steps", "nacron_step", "step VARBINARY(200)", "step VARCHAR(200) COLLATE utf8mb4_bin", mergesBatches},
				defect{"MyISAM", "nacron_batch", "InnoDB", "MyISAM", "survive a rollback"},
				defect{"no index by task", "nacron_batch", "KEY nacron_batch_by_task", "KEY other", "nacron_batch_by_task"})
		}
		wantRefused(t, d, defects)
	})
}

func TestSchemaVersions(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		d.exec(t, d.statements()...)
		d.exec(t, d.statements()...)
		d.exec(t, "INSERT INTO nacron_schema VALUES (3, 1)", "ALTER TABLE nacron_batch ADD COLUMN novelty INT")
		wantAnswer(t, d.start(t).send(t, newRun("pay")), "success succeeded")

		d.exec(t, "INSERT INTO nacron_schema VALUES (4, 3)", "DROP TABLE nacron_step")
		_, err := executor.New(d.config(t))
		wantText(t, err, "schema version 4", "built for version 3 or later")
		wantEqual(t, "a table of the old schema", d.observer.Migrator().HasTable("nacron_step"), false)
	})
}

func TestExecutorsThatStartAtOnce(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		var starts sync.WaitGroup
		for range 8 {
			cfg := d.config(t)
			starts.Go(func() {
				for range 3 {
					if _, err := executor.New(cfg); err != nil {
						t.Error(err)
					}
				}
			})
		}
		starts.Wait()
		for _, table := range ledgerTables[:4] {
			wantEqual(t, "rows in "+table, d.column(t, "SELECT env FROM "+table), nil)
		}
	})
}
