package ledger

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/wire"
)

// SchemaVersion is the version of the schema that this release is built for.
const SchemaVersion = schemaVersion

// Check repeats the proof that [Open] makes, since a table can be altered under a running executor. Its rows are
// rolled back. The error goes with any state but sound.
func (l *Ledger) Check(ctx context.Context) (wire.LedgerState, error) {
	release, err := l.takeTurn(ctx)
	if err != nil {
		return wire.LedgerUnproven, fmt.Errorf("a handler holds the database's one write lock: %w", err)
	}
	defer release()
	if err := l.noteRead(l.pool.PingContext(ctx)); nameFault(err) != nil {
		return wire.LedgerUnavailable, nameFault(err)
	} else if err != nil {
		return wire.LedgerUnavailable, fmt.Errorf("the database does not answer: %w", err)
	}
	state, err := l.examine(ctx)
	if fault := nameFault(err); fault != nil {
		return wire.LedgerUnavailable, fault
	}
	if err != nil && ctx.Err() != nil {
		return wire.LedgerUnproven, fmt.Errorf("the proof ran out of time, on a busy database or a large table with no index: %w", ctx.Err())
	}
	return state, err
}

func (l *Ledger) examine(ctx context.Context) (wire.LedgerState, error) {
	if _, _, err := l.readSchema(ctx, l.pool); err != nil {
		return wire.LedgerUnavailable, err
	}
	if err := l.checkRights(ctx); err != nil {
		return wire.LedgerUnavailable, err
	}
	for _, t := range tables {
		if t.key == "" || l.proveTable(ctx, t) == nil {
			continue
		}
		// A read-only server or a broken connection fails the proof too, and is no fault of the table's.
		if err := l.send(ctx, l.pool, "DELETE FROM "+t.name+" WHERE 1 = 0"); err != nil {
			return wire.LedgerUnavailable, fmt.Errorf("table %s cannot be written: %w", t.name, err)
		}
		if err := l.proveTable(ctx, t); err != nil {
			return wire.LedgerUnsafe, fmt.Errorf("table %s cannot keep a run from committing twice: %w; "+
				"it needs PRIMARY KEY (%s) and the column types of sql/%s", t.name, err, t.key, l.dialect.schemaFile)
		}
	}
	return wire.LedgerSound, nil
}
