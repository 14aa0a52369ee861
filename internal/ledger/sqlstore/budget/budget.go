// Package budget owns how many database connections an executor may use. The pool and the server are the host's, so it
// takes only a share of the one, and of what the other has left. docs/reference/capacity.md has the rules, and the
// starter's Budget.java has the same ones.
//
// It imports gorm, but no database driver, and of this module only internal/base.
package budget

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"gorm.io/gorm"
)

const (
	// Reserved are the connections that handlers never get: the ledger's writer's, and one for its reads. A pool full
	// of handlers would starve the lease.
	Reserved = 2

	defaultHandlers = 32
	// After a refusal no handler starts. Each measurement then lets regainStep more run, and for waryFor measurements
	// the server's share binds an explicit setting too.
	regainStep, waryFor = 4, 30
	// laneUnits is divisible by each width that a lane can have.
	laneUnits = 12
)

// Lane is a kind of work that needs a connection beside those of the handlers. Each has a queue of its own, so that
// a slow page of the console holds no run up.
type Lane int

const (
	// Scheduling is the reads that runs wait for.
	Scheduling Lane = iota
	// Chores is the rest: history, notes, checks, pruning, and the logs of handlers that are at work.
	Chores
)

// Budget is safe for concurrent use. For a nil one, as for a pool that the program owns, [Budget.Enter] never waits.
type Budget struct {
	// pool and measure are nil where connections cost nothing: with SQLite, or with no SQL database.
	pool    *sql.DB
	measure func(context.Context, *sql.Conn, *settled) (free int, err error)
	// settled is for whoever measures.
	settled settled
	// explicit is the user's setting, or 0.
	explicit int
	log      *slog.Logger
	lanes    [2]*semaphore.Weighted

	spares atomic.Int64

	mu sync.Mutex
	// serverShare is how many handlers the last measurement allows, and calm counts those since the last refusal.
	serverShare, calm int
}

// New returns the budget for db, which may be nil. explicit is the number of handlers that the user has set, or 0.
func New(db *gorm.DB, explicit int, log *slog.Logger) *Budget {
	b := &Budget{explicit: explicit, log: log, serverShare: math.MaxInt, calm: waryFor,
		lanes: [2]*semaphore.Weighted{semaphore.NewWeighted(laneUnits), semaphore.NewWeighted(laneUnits)}}
	if db != nil && measures[db.Name()] != nil {
		if pool, err := db.DB(); err == nil { // otherwise there is no pool to spare
			b.pool, b.measure = pool, measures[db.Name()]
		}
	}
	return b
}

// Handlers returns how many handlers may run now, and how many could if the server had room. Both are 0 only just
// after a refusal.
func (b *Budget) Handlers() (now, most int) {
	size := b.poolSize()
	most = max(1, min(cmp.Or(b.explicit, min(defaultHandlers, size/2)), size-Reserved))
	b.mu.Lock()
	defer b.mu.Unlock()
	switch now = max(1, min(most, b.serverShare)); {
	case b.calm == 0:
		return 0, 0
	case b.calm < waryFor:
		return min(now, b.calm*regainStep), most
	case b.explicit != 0:
		return most, most
	}
	return now, most
}

// SetSpares takes the number of connections that are kept for the next handlers.
func (b *Budget) SetSpares(n int) {
	if b != nil {
		b.spares.Store(int64(n))
	}
}

// RoomForSpares returns how many may be kept.
func (b *Budget) RoomForSpares() int {
	if b == nil {
		return math.MaxInt
	}
	now, _ := b.Handlers()
	return now
}

// poolSize asks each time, since the host may set the size after it has made the executor.
func (b *Budget) poolSize() int {
	if b.pool == nil {
		return math.MaxInt
	}
	return PoolSize(b.pool)
}

// Enter waits for a turn in the lane. Whoever has one uses one connection at a time, and enters no lane meanwhile.
func (b *Budget) Enter(ctx context.Context, lane Lane) (leave func(), err error) {
	if b == nil || b.pool == nil {
		return func() {}, nil
	}
	// A lane has a connection for every 8 handlers, from 1 to 4, as far as that leaves each handler its own.
	handlers, _ := b.Handlers()
	width := max(1, min(4, handlers/8, (b.poolSize()-handlers-1)/len(b.lanes)))
	units := int64(laneUnits / width)
	if err := b.lanes[lane].Acquire(ctx, units); err != nil {
		return nil, err
	}
	return func() { b.lanes[lane].Release(units) }, nil
}
