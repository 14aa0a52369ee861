package sqlstore

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/wire"
)

// Check repeats the proof that [Open] makes, since a table can be altered under a running executor. Its rows are
// rolled back. The error goes with any state but sound.
func (s *Store) Check(ctx context.Context) (wire.LedgerState, error) {
	release, err := s.db.TakeTurn(ctx)
	if err != nil {
		return wire.LedgerUnproven, fmt.Errorf("a handler holds the database's one write lock: %w", err)
	}
	defer release()
	if err := s.noteRead(s.db.Pool.PingContext(ctx)); nameFault(err) != nil {
		return wire.LedgerUnavailable, nameFault(err)
	} else if err != nil {
		return wire.LedgerUnavailable, fmt.Errorf("the database does not answer: %w", err)
	}
	state, err := setup{s.db}.examine(ctx)
	if fault := nameFault(err); fault != nil {
		return wire.LedgerUnavailable, fault
	}
	if err != nil && ctx.Err() != nil {
		return wire.LedgerUnproven, fmt.Errorf("the proof ran out of time, on a busy database or a large table with no index: %w", ctx.Err())
	}
	return state, err
}

func (u setup) examine(ctx context.Context) (wire.LedgerState, error) {
	if _, _, err := u.readSchema(ctx, u.db.Pool); err != nil {
		return wire.LedgerUnavailable, err
	}
	if err := u.checkRights(ctx); err != nil {
		return wire.LedgerUnavailable, err
	}
	for _, t := range allTables {
		if t.key == "" || u.proveTable(ctx, t) == nil {
			continue
		}
		// A read-only server or a broken connection fails the proof too, and is no fault of the table's.
		if err := u.db.Send(ctx, u.db.Pool, "DELETE FROM "+t.name+" WHERE 1 = 0"); err != nil {
			return wire.LedgerUnavailable, fmt.Errorf("table %s cannot be written: %w", t.name, err)
		}
		if err := u.proveTable(ctx, t); err != nil {
			return wire.LedgerUnsafe, fmt.Errorf("table %s cannot keep a run from committing twice: %w; "+
				"it needs PRIMARY KEY (%s) and the column types of sql/%s", t.name, err, t.key, u.db.Dialect.SchemaFile)
		}
	}
	return wire.LedgerSound, nil
}

// nameFault returns nil unless err has one of the causes of package dbfault. It drops what was wrapped around the
// database's own error, which is advice for whichever step happened to meet the fault.
func nameFault(err error) error {
	if err == nil {
		return nil
	}
	err = ledger.RootCause(err)
	if fault := dbfault.Of(err.Error()); fault != "" {
		return fault.Explain(err)
	}
	return nil
}

// explain names the cause of an error at the start that any statement may have met.
func explain(err error) error {
	switch fault := nameFault(err); {
	case fault != nil:
		return fault
	case dbfault.IsReadOnly(err):
		return dbfault.ReadOnly.Explain(err)
	case dialect.SQLState(err) == "42P05" || dialect.SQLState(err) == "26000":
		return fmt.Errorf("a pooler such as PgBouncer does not keep the driver's prepared statements: add "+
			"default_query_exec_mode=exec to the DSN, or set the pooler's max_prepared_statements: %w", err)
	}
	return err
}
