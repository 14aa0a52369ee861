package handlertx

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

const (
	// relistEvery is how soon a new table without transactions is known, unless a rollback shows it sooner.
	relistEvery = 10 * time.Minute
	// incompleteRollback is MySQL's warning that a rollback has left changes behind.
	incompleteRollback = 1196
)

var (
	errNotRolledBack  = errors.New("the handler wrote to a table whose engine has no transactions, such as MyISAM, and the rollback left that in place; make it InnoDB")
	errMayNotRollBack = errors.New("a statement of the handler's named a table whose engine has no transactions, such as MyISAM; make it InnoDB")

	// readsOnly matches a statement that writes to none of the tables that it names.
	readsOnly = pattern.Lazy(dialect.Leading + `(?:SELECT|SHOW|EXPLAIN)\b[^;]*[;\s]*$`)
	// identifier matches a name, in backticks or not.
	identifier = pattern.Lazy("`[^`]+`|[\\w$\\x{80}-\\x{10FFFF}]+")
)

// myisamTables are the tables that no rollback reaches: those of MyISAM and of any other engine without transactions.
// The server tells of a write to one only at a rollback, which a timeout or a crash never gets to. So they are
// looked for in each statement too.
type myisamTables struct {
	db *tables.DB
	// names are in lower case.
	names atomic.Pointer[map[string]bool]
}

func (m *myisamTables) any() bool {
	names := m.names.Load()
	return names != nil && len(*names) > 0
}

func (m *myisamTables) mayBeWrittenBy(query string) bool {
	if !m.any() || readsOnly().MatchString(query) {
		return false
	}
	names := *m.names.Load()
	for _, name := range identifier().FindAllString(query, -1) {
		if names[strings.ToLower(strings.Trim(name, "`"))] {
			return true
		}
	}
	return false
}

// list reports whether it could. If not, it keeps what it knew.
func (m *myisamTables) list(ctx context.Context, q tables.Querier) bool {
	if m.db.Dialect.MyISAMTables == "" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, tables.RoundTimeout)
	defer cancel()
	found, err := tables.Column[string](ctx, m.db, q, m.db.Dialect.MyISAMTables)
	if err != nil {
		m.db.Logger.Warn("could not look for tables without transactions", "error", err)
		return false
	}
	names := map[string]bool{}
	for _, name := range found {
		names[strings.ToLower(name)] = true
	}
	m.names.Store(&names)
	return true
}

// KeepListingMyISAM looks for new tables without transactions until ctx ends.
func (r *Runner) KeepListingMyISAM(ctx context.Context) {
	for idle.For(ctx, relistEvery) {
		r.myisam.list(ctx, r.db.Pool)
	}
}

// leftBehind asks the server, just after a rollback, whether that has left changes in place. It gives the same warning
// for a temporary table, which does not count.
func (t *transaction) leftBehind(ctx context.Context) (warned bool, err error) {
	if t.db.Dialect.MyISAMTables == "" {
		return false, nil
	}
	err = t.db.EachRow(ctx, t.conn, "SHOW WARNINGS", nil, func(scan tables.Scanner) error {
		var code int
		err := scan(new(string), &code, new(string))
		warned = warned || code == incompleteRollback
		return err
	})
	return warned && (!t.runner.myisam.list(ctx, t.conn) || t.runner.myisam.any()), err
}
