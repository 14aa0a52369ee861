package handlertx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

const outsideAdvice = "write through tx, or with a context from executor.RepeatableWrites if the write may be repeated"

var (
	errOutsideTooLate = errors.New("nacron: the attempt has failed and may be retried, so this write is refused: " + outsideAdvice)
	errOutsideBlocks  = errors.New("nacron: SQLite has one writer, so a write outside the handler's transaction would wait for ever: write through tx")

	// mayWrite matches SQL that changes data or a schema, or calls what may.
	mayWrite = pattern.Lazy(dialect.Leading + `(?:WITH\b.*\)\s*\(?\s*|WITH\b.*\bAS\s*\(\s*)?` +
		`(?:INSERT|UPDATE|DELETE|REPLACE|MERGE|CALL|DO|LOAD|COPY|TRUNCATE|CREATE|ALTER|DROP|RENAME)\b`)
)

// outsideWrites are those that a handler makes through the service's own gorm.DB, with the context of its
// transaction. They commit by themselves, so a retry would repeat them. Without that context, nothing tells them from
// the service's other writes.
type outsideWrites struct {
	witnesses *witnesses

	// mu is held while the witness is written, so that no write gets past a verdict that has not counted it.
	mu sync.Mutex
	// first names the first of them.
	first         string
	ended, failed bool
}

type outsideKey struct{}

func (o *outsideWrites) watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, outsideKey{}, o)
}

// Unwatched returns a context whose writes do not count as having left a handler's transaction.
func Unwatched(ctx context.Context) context.Context { return context.WithValue(ctx, outsideKey{}, nil) }

// admit returns why the write must not be made.
func (o *outsideWrites) admit(ctx context.Context, what string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.failed:
		return errOutsideTooLate
	case o.ended || o.first != "":
		return nil
	case o.witnesses.attempt.db.Dialect.OneWriter:
		return errOutsideBlocks
	}
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	if err := o.witnesses.writeOuter(ctx); err != nil {
		return fmt.Errorf("nacron: could not record a write outside the handler's transaction: %w", err)
	}
	o.first = what
	return nil
}

// judge returns the failure of a transaction that has ended with f.
func (o *outsideWrites) judge(f *ledger.Failure) *ledger.Failure {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended, o.failed = true, f != nil
	if f == nil || o.first == "" {
		return f
	}
	return partial(ledger.AsFailure(fmt.Errorf("the handler sent %s outside its transaction, where it commits by itself and waits for "+
		"the transaction's own locks (%s): %w", o.first, outsideAdvice, f)))
}

// admitOutside returns the callback for statements that always write, or else for those whose SQL says whether they do.
func admitOutside(writes bool) func(*gorm.DB) {
	return func(db *gorm.DB) {
		s := db.Statement
		o, watched := s.Context.Value(outsideKey{}).(*outsideWrites)
		if !watched || db.Error != nil || db.DryRun || guardOf(db) != nil || (!writes && !mayWrite().MatchString(s.SQL.String())) {
			return
		}
		what := "a write" // and not its text, which may hold secrets
		if table := cmp.Or(s.Table, firstTable(s.SQL.String())); table != "" {
			what += fmt.Sprintf(" to %.64q", table)
		}
		if err := o.admit(s.Context, what); err != nil {
			_ = db.AddError(err)
		}
	}
}

var writtenTable = pattern.Lazy(dialect.Leading + "(?:INSERT\\s+(?:IGNORE\\s+)?INTO|REPLACE\\s+INTO|UPDATE|DELETE\\s+FROM)\\s+[`\"]?([\\pL\\d_$.]+)")

func firstTable(query string) string {
	if match := writtenTable().FindStringSubmatch(query); match != nil {
		return match[1]
	}
	return ""
}

// plugin sees the statements of a handler's that pass its guard by. Those of the service cost it one look-up.
type plugin struct{ oneWriter bool }

// plugging serialises executors that share a gorm.DB.
var plugging sync.Mutex

func plugIn(db *tables.DB) error {
	plugging.Lock()
	defer plugging.Unlock()
	if err := db.Host.Use(plugin{db.Dialect.OneWriter}); !errors.Is(err, gorm.ErrRegistered) {
		return err
	}
	return nil
}

func (plugin) Name() string { return "nacron" }

func (p plugin) Initialize(db *gorm.DB) error {
	const before, after = "nacron:before", "nacron:after"
	c := db.Callback()
	// It goes first for the kinds that gorm wraps in a transaction: on SQLite, beginning that would wait.
	err := errors.Join(
		c.Create().Before("*").Register(before, admitOutside(true)),
		c.Update().Before("*").Register(before, admitOutside(true)),
		c.Delete().Before("*").Register(before, admitOutside(true)),
		c.Raw().Before("gorm:raw").Register(before, admitOutside(false)),
		c.Row().Before("gorm:row").Register(before, admitOutside(false)),
		c.Query().Before("gorm:query").Register(before, admitOutside(false)))
	if !p.oneWriter {
		return err
	}
	return errors.Join(err,
		c.Create().After("gorm:create").Register(after, checkCached),
		c.Update().After("gorm:update").Register(after, checkCached),
		c.Delete().After("gorm:delete").Register(after, checkCached),
		c.Raw().After("gorm:raw").Register(after, checkCached))
}

// checkCached does for a statement from gorm's cache what [guard.ExecContext] does for the others.
func checkCached(db *gorm.DB) {
	if g := guardOf(db); g != nil && db.Error == nil {
		own := db.Statement.Context
		g.note(own, db.AddError(g.dialect.ExecError(own, nil)))
	}
}

// guardOf returns nil for a session outside a handler's transaction. It goes by the session's pool, which other plugins
// leave alone when they wrap that of a statement.
func guardOf(db *gorm.DB) *guard {
	pool := db.ConnPool
	for {
		prepared, wraps := pool.(*gorm.PreparedStmtTX)
		if !wraps {
			g, _ := pool.(*guard)
			return g
		}
		pool = prepared.Tx
	}
}
