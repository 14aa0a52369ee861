package ledger

import (
	"context"
	"database/sql"
)

// pastDialect is what keeps a database's planner to the plans that the history's reads are written for.
type pastDialect struct {
	// byKey follows a table that is to be read by its primary key.
	byKey string
	// settings come first in a transaction around the reads.
	settings string
}

var pastDialects = map[string]pastDialect{
	"mysql": {byKey: " FORCE INDEX (PRIMARY)"},
	// A plan for any arguments takes every task for a small one. Compiling a query takes longer than running it, and
	// only a nested loop in the order of an index stops at the limit.
	"postgres": {settings: "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; " +
		"SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off"},
}

// read gives work something to query. Each statement sees what was committed before it, and the settings leave
// nothing on the connection.
func (p past) read(ctx context.Context, work func(querier) error) error {
	if p.settings == "" {
		return work(p.pool)
	}
	tx, err := p.pool.BeginTx(ctx, &sql.TxOptions{Isolation: p.dialect.isolation, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing
	if err := p.send(ctx, tx, p.settings); err != nil {
		return err
	}
	return work(tx)
}

// readRows is [Ledger.eachRow] within read.
func (p past) readRows(ctx context.Context, query string, args []any, each func(scanner) error) error {
	return p.read(ctx, func(q querier) error { return p.eachRow(ctx, q, query, args, each) })
}
