package ledger

import (
	"context"
	"errors"
	"fmt"
)

// SQL runs a bridge's statements on its own tables, in the ledger's dialect. They have ? for a placeholder.
type SQL struct {
	ledger *Ledger
	q      querier
	// inWriter: the statements are part of the writer's transaction, which has its turn already.
	inWriter bool
}

// SQL returns the pool. Each statement commits by itself, so a process that freezes holds no lock.
func (l *Ledger) SQL() SQL { return SQL{ledger: l, q: l.pool} }

// Now is an expression for the database's clock.
func (s SQL) Now() string { return s.ledger.dialect.now }

// OnDuplicate is the end of an INSERT that updates the columns of the row which has the key.
func (s SQL) OnDuplicate(key string, columns ...string) string {
	return s.ledger.dialect.onDuplicate(key, columns)
}

// Exec returns how many rows the statement changed.
func (s SQL) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	if !s.inWriter {
		release, err := s.ledger.takeTurn(ctx)
		if err != nil {
			return 0, err
		}
		defer release()
	}
	result, err := s.q.ExecContext(ctx, s.ledger.bind(query), s.ledger.encode(args)...)
	if err := s.ledger.dialect.execError(ctx, err); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// EachRow calls read for every row of a query.
func (s SQL) EachRow(ctx context.Context, query string, args []any, read func(scan func(...any) error) error) error {
	return s.ledger.eachRow(ctx, s.q, query, args, func(scan scanner) error { return read(scan) })
}

// Extend creates the tables of a folder of package sql, if they are missing, and checks the rights on them. columns
// has each table's, with commas.
func (l *Ledger) Extend(ctx context.Context, folder string, columns map[string]string) error {
	file := folder + "/" + l.dialect.schemaFile
	probe := func() error {
		for name, list := range columns {
			if err := l.checkRightsOn(ctx, l.pool, table{name: name, columns: list}); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
	createErr := l.runFile(ctx, file, func() bool { return probe() == nil })
	if err := errors.Join(probe(), createErr); err != nil {
		return fmt.Errorf("have a DBA run sql/%s and grant this account %s: %w", file, l.dialect.grants, err)
	}
	return nil
}
