package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/ledger/book"
)

// keyedTable is a table whose unique key the promise rests on.
type keyedTable struct {
	name, columns, key string
	// row returns a row for the task. Rows of different variants differ only outside the key.
	row func(taskID string, variant int) []any
}

// prove tries the unique keys out, because a table can have the right columns and still not work: no key, a prefix
// key, a collation that merges IDs, an engine without transactions.
func (l *Ledger) prove(ctx context.Context) error {
	tables := []keyedTable{
		{"nacron_batch", outcomeColumns, runColumns, func(id string, n int) []any {
			text := fmt.Sprint(n)
			return l.runArgs(id, book.Key{}, n, text, n, text, text, text, n, n)
		}},
		{"nacron_attempt", attemptColumns, runColumns + ", attempt", func(id string, n int) []any {
			return l.attemptRow(id, &book.Attempt{Executor: fmt.Sprint(n), StartedAt: int64(n)})
		}},
		{"nacron_step", stepColumns, runColumns + ", step", func(id string, n int) []any {
			return l.runArgs(id, book.Key{}, "step", n, n)
		}},
		{"nacron_task", "env, task_id, revision", "env, task_id", func(id string, n int) []any { return []any{l.Env, id, n} }},
	}
	for _, table := range tables {
		if err := l.proveTable(ctx, table); err != nil {
			return fmt.Errorf("table %s cannot keep a run from committing twice, so the executor will not start: %w; "+
				"it needs the unique index PRIMARY KEY (%s) and the column types of sql/%s", table.name, err, table.key, l.dialect.schemaFile)
		}
	}
	probe := []wanted{{taskID: "probe"}}
	if _, err := l.loadRecords(ctx, l.pool, shelf{"probe": {}}, probe, " AND 1 = 0"); err != nil {
		return fmt.Errorf("the ledger's tables differ from sql/%s: %w", l.dialect.schemaFile, err)
	}
	return nil
}

func (l *Ledger) proveTable(ctx context.Context, table keyedTable) error {
	// As long as an ID can be, and unlike those of an executor that starts at the same moment.
	stem := "probe-" + rand.Text()
	stem += strings.Repeat("-", 126-len(stem))
	ids := []string{stem + "-e", stem + "-E", stem + "é", stem + "-f"}
	const other = "-7000000" // a value that suits a column of any type
	var distinct [][]any
	for _, id := range ids {
		distinct = append(distinct, table.row(id, 1))
	}
	for i, column := range strings.Split(table.key, ", ") {
		if column != "task_id" {
			row := table.row(ids[0], 1)
			row[i] = other
			distinct = append(distinct, row)
		}
	}

	tx, err := l.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	head := "INSERT INTO " + table.name + " (" + table.columns + ")"
	distinctErr := insert(ctx, tx, head, "", distinct...)
	repeatErr := insert(ctx, tx, head, "", table.row(ids[0], 2))
	if err := tx.Rollback(); err != nil {
		return err
	}
	where := " FROM " + table.name + " WHERE env IN (?, ?) AND task_id IN (?, ?, ?, ?)"
	if strings.Contains(table.key, "trigger_time") {
		where += " AND trigger_time IN (0, " + other + ")"
	}
	args := []any{l.Env, other, ids[0], ids[1], ids[2], ids[3]}
	var left int
	if err := l.pool.QueryRowContext(ctx, "SELECT COUNT(*)"+where, args...).Scan(&left); err != nil {
		return err
	}
	switch {
	case left > 0:
		_, err := l.pool.ExecContext(ctx, "DELETE"+where, args...)
		return errors.Join(errors.New("its rows survive a rollback, so its engine is not InnoDB"), err)
	case l.isDuplicate(distinctErr):
		return errors.New("its unique index takes different batch IDs for the same one")
	case distinctErr != nil:
		return fmt.Errorf("it refuses a row: %w", distinctErr)
	case repeatErr == nil:
		return errors.New("it takes the same batch ID twice")
	case !l.isDuplicate(repeatErr):
		return fmt.Errorf("the gorm driver does not report a duplicate key as one: %w", repeatErr)
	}
	return nil
}
