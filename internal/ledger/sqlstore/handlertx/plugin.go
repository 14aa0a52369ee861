package handlertx

import (
	"errors"
	"sync"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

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
