package ledger

import (
	"fmt"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger/budget"
)

// refusalLasts is how long a refused write or a starved read counts. Dispatchers repeat both far sooner.
const refusalLasts = 15 * time.Second

// Faults remembers what keeps a [Store] from its database, so that the executor can name it to those who only see that
// runs do not start. It is safe for concurrent use.
type Faults struct {
	mu sync.Mutex
	// away is the error of the last renewal of the lease.
	away error
	// refused is the last error of a single write that may last while the lease is renewed, as when a full disk refuses
	// only new rows.
	refused, starved lapsing
}

type lapsing struct {
	err error
	at  time.Time
}

// NoteRenewal takes the result of a renewal of the lease.
func (f *Faults) NoteRenewal(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.away = err
}

// NoteWrite takes the error of any other write. A server that is read-only refuses the renewal too, so that fault is
// left to end with the switchover.
func (f *Faults) NoteWrite(err error) {
	if err == nil {
		return
	}
	if fault := dbfault.Of(err.Error()); fault == dbfault.DiskFull || fault == dbfault.BinlogFormat {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.refused = lapsing{err, time.Now()}
	}
}

// Fault returns nil while the database can be used.
func (f *Faults) Fault() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.away != nil { // a database that is silent fills the pool too
		return f.away
	}
	for _, l := range []lapsing{f.refused, f.starved} {
		if l.err != nil && time.Since(l.at) < refusalLasts {
			return l.err
		}
	}
	return nil
}

// noteRead takes the result of a read through the pool, and returns it with the pool's part in it, if it had one.
func (l *Ledger) noteRead(err error) error {
	var starved error
	if size := budget.PoolSize(l.pool); err != nil && !l.dialect.oneWriter && l.pool.Stats().InUse >= size {
		starved = fmt.Errorf("the connection pool is exhausted: all of its %d connections are in use", size)
		err = starved
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starved = lapsing{starved, time.Now()}
	return err
}

// nameFault returns nil unless err has one of the causes of package dbfault. It drops what was wrapped around the
// database's own error, which is advice for whichever step happened to meet the fault.
func nameFault(err error) error {
	if err == nil {
		return nil
	}
	err = rootCause(err)
	if fault := dbfault.Of(err.Error()); fault != "" {
		return fault.Explain(err)
	}
	return nil
}
