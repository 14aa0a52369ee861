package ledger

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
)

const (
	// refusalLasts is how long a refused write or a starved read counts. Dispatchers repeat both far sooner.
	refusalLasts = 15 * time.Second
	// switchoverLasts is for how long after a refusal the service's connections may still lead to the old primary.
	switchoverLasts = time.Minute
)

// Health remembers what keeps a [Store] from its server. The executor names that to those who only see that runs do not
// start, and the store tells by it whether a handler has failed because of a failover. It is safe for concurrent use.
type Health struct {
	// Stale says that the host's idle connections may lead to a server that is read-only or silent.
	Stale atomic.Bool

	log *slog.Logger
	mu  sync.Mutex
	// renewal has the error of the last renewal of the lease, and the time of the last that failed.
	renewal fault
	// refused is the last error of a single write that may last while the lease is renewed, as when a full disk refuses
	// only new rows.
	refused, starved fault
	readOnlyAt       time.Time
}

type fault struct {
	err error
	at  time.Time
}

// NoteRenewal takes the result of a renewal of the lease, and logs a change. It reports whether the server is back.
func (h *Health) NoteRenewal(ctx context.Context, server string, err error) (back bool) {
	h.mu.Lock()
	wasAway := h.renewal.err != nil
	if h.renewal.err = err; err != nil {
		h.renewal.at = time.Now()
	}
	h.mu.Unlock()
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
	case err != nil && !wasAway:
		h.log.Error("the ledger's "+server+" is away; runs wait until it is back", "error", err)
	case err == nil && wasAway:
		h.log.Info("the ledger's " + server + " is back")
	}
	return err == nil && wasAway
}

// Away reports whether the last renewal has failed, and when one last did.
func (h *Health) Away() (now bool, last time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.renewal.err != nil, h.renewal.at
}

// NoteWrite takes the error of any other write. A server that is read-only refuses the renewal too, so that fault is
// left to end with the switchover.
func (h *Health) NoteWrite(err error) {
	if kind := dbfault.Of(err.Error()); kind == dbfault.DiskFull || kind == dbfault.BinlogFormat {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.refused = fault{err, time.Now()}
	}
}

// NoteStarved takes the error of a read that found no free connection, or nil after any other read.
func (h *Health) NoteStarved(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.starved = fault{err, time.Now()}
}

// NoteReadOnly is called when the server has refused a write because it is not the primary.
func (h *Health) NoteReadOnly() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readOnlyAt = time.Now()
	h.Stale.Store(true)
}

// SwitchingOver reports whether it has done so lately.
func (h *Health) SwitchingOver() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.readOnlyAt) < switchoverLasts
}

// Fault returns nil while the server can be used.
func (h *Health) Fault() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.renewal.err != nil { // a database that is silent fills the pool too
		return h.renewal.err
	}
	for _, f := range []fault{h.refused, h.starved} {
		if f.err != nil && time.Since(f.at) < refusalLasts {
			return f.err
		}
	}
	return nil
}
