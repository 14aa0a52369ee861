package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// keyBytes is the longest value of each key column that holds text.
var keyBytes = map[string]int{"env": 64, "task_id": 128, "part": 200, "step": handlertx.MaxStepKeyBytes}

// lookalikes are endings that a collation, or an index on a prefix, takes for one another.
var lookalikes = []string{"e", "E", "é", "e ", "ef", "eg"}

// prove tries the unique keys out, because a table can have the right columns and still not work: no key, a prefix
// key, a collation that merges IDs, an engine without transactions.
func (u setup) prove(ctx context.Context) error {
	for _, t := range allTables {
		if t.key == "" {
			continue
		}
		if err := u.proveTable(ctx, t); err != nil {
			return fmt.Errorf("table %s cannot keep a run from committing twice, so the executor will not start: %w; "+
				"it needs the unique index PRIMARY KEY (%s) and the column types of sql/%s", t.name, err, t.key, u.db.Dialect.SchemaFile)
		}
	}
	probe := []tables.Wanted{{TaskID: "probe", Range: rules.Range{Through: 1}}}
	if _, err := tables.NewReader(u.db).Records(ctx, u.db.Pool, tables.ByTask{"probe": {}}, probe, " AND 1 = 0"); err != nil {
		return fmt.Errorf("the ledger's tables differ from sql/%s: %w", u.db.Dialect.SchemaFile, err)
	}
	// An older server passes all of the above, and would then refuse every claim.
	if err := u.db.Send(ctx, u.db.Pool, "SELECT env FROM nacron_task WHERE 1 = 0"+u.db.Dialect.LockRows+u.db.Dialect.SkipLocked); err != nil {
		return fmt.Errorf("the ledger needs SELECT ... FOR UPDATE SKIP LOCKED, which came with MySQL 8 and MariaDB 10.6: %w", err)
	}
	return nil
}

// probes returns rows that each differ from the first in one column of the key, and a row that differs from it in
// every other column. envs are their environments, which no executor has.
func (t table) probes() (distinct [][]any, repeat, envs []any) {
	key := strings.Split(t.key, ", ")
	var choices [][]any
	for _, column := range key {
		values := []any{"1", "2"}
		if size := keyBytes[column]; size > 0 {
			stem := "probe/" + rand.Text()
			values = nil
			for _, ending := range lookalikes {
				values = append(values, stem+strings.Repeat("-", size-2-len(stem))+ending)
			}
		}
		choices, repeat = append(choices, values), append(repeat, values[0])
	}
	first := slices.Clone(repeat)
	for range strings.Count(t.columns, ",") + 1 - len(key) {
		first, repeat = append(first, "1"), append(repeat, "0") // a column of any type takes these
	}
	distinct = [][]any{first}
	for i, values := range choices {
		for _, value := range values[1:] {
			row := slices.Clone(first)
			row[i] = value
			distinct = append(distinct, row)
		}
	}
	return distinct, repeat, choices[0]
}

func (u setup) proveTable(ctx context.Context, t table) error {
	distinct, repeat, envs := t.probes()
	tx, err := u.db.Pool.BeginTx(ctx, &sql.TxOptions{Isolation: u.db.Dialect.Isolation})
	if err != nil {
		return err
	}
	head := "INSERT INTO " + t.name + " (" + t.columns + ")"
	var repeatErr error
	distinctErr := u.db.Insert(ctx, tx, head, "", distinct...)
	if distinctErr == nil {
		repeatErr = u.db.Insert(ctx, tx, head, "", repeat)
	}
	if err := tx.Rollback(); err != nil {
		return err
	}
	where := " FROM " + t.name + " WHERE env IN (" + tables.Placeholders(len(envs)) + ")"
	var left int
	if err := u.db.OneRow(ctx, u.db.Pool, "SELECT COUNT(*)"+where, envs...)(&left); err != nil {
		return err
	}
	switch {
	case left > 0:
		err := u.db.Send(ctx, u.db.Pool, "DELETE"+where, envs...)
		return errors.Join(errors.New("its rows survive a rollback, so its engine is not InnoDB"), err)
	case dialect.IsDuplicate(u.db.Host, distinctErr):
		return errors.New("its unique index takes different batch IDs for the same one")
	case distinctErr != nil:
		return fmt.Errorf("it refuses a row: %w", distinctErr)
	case repeatErr == nil:
		return errors.New("it takes the same batch ID twice")
	case !dialect.IsDuplicate(u.db.Host, repeatErr):
		return fmt.Errorf("the gorm driver does not report a duplicate key as one: %w", repeatErr)
	}
	return nil
}
