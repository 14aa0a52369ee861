package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// SQL runs a bridge's statements on its own tables, in the ledger's dialect. They have ? for a placeholder.
type SQL struct {
	db *tables.DB
	q  tables.Querier
	// inWriter: the statements are part of the writer's transaction, which has its turn already.
	inWriter bool
}

// SQL returns the pool. Each statement commits by itself, so a process that freezes holds no lock.
func (s *Store) SQL() SQL { return SQL{db: s.db, q: s.db.Pool} }

// Now is an expression for the database's clock.
func (s SQL) Now() string { return s.db.Dialect.Now }

// OnDuplicate is the end of an INSERT that updates the columns of the row which has the key.
func (s SQL) OnDuplicate(key string, columns ...string) string {
	return s.db.Dialect.OnDuplicate(key, columns)
}

// Exec returns how many rows the statement changed.
func (s SQL) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	if !s.inWriter {
		release, err := s.db.TakeTurn(ctx)
		if err != nil {
			return 0, err
		}
		defer release()
	}
	return s.db.Change(ctx, s.q, query, args...)
}

// EachRow calls read for every row of a query.
func (s SQL) EachRow(ctx context.Context, query string, args []any, read func(scan func(...any) error) error) error {
	return s.db.EachRow(ctx, s.q, query, args, read)
}

// Extend creates the tables of a folder of package sql, if they are missing, and checks the rights on them. columns
// has each table's, with commas.
func (s *Store) Extend(ctx context.Context, folder string, columns map[string]string) error {
	u := setup{s.db}
	file := folder + "/" + u.db.Dialect.SchemaFile
	probe := func() error {
		for name, list := range columns {
			if err := u.checkRightsOn(ctx, u.db.Pool, table{name: name, columns: list}); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
	createErr := u.runFile(ctx, file, func() bool { return probe() == nil })
	if err := errors.Join(probe(), createErr); err != nil {
		return fmt.Errorf("have a DBA run sql/%s and grant this account %s: %w", file, u.db.Dialect.Grants, err)
	}
	return nil
}
