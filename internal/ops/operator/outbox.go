package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/wire"
)

const (
	resendEvery = 2 * time.Second
	// The spool is read every spoolEvery, for what other dispatchers have left in it.
	spoolEvery = time.Minute
	// lastSpoolWithin is how long a dispatcher that stops tries to spool what it has.
	lastSpoolWithin = 2 * time.Second
	// A note waits for unsentFor. The outbox holds maxUnsent, of which spans may take half, and the spool maxSpooled.
	unsentFor  = 7 * 24 * time.Hour
	maxUnsent  = 20_000
	maxSpooled = 500
)

// Unsent is a note that its service's ledger has yet to get. A span's At is by the ledger's clock, and any other note's by a
// dispatcher's. It is stored data.
type Unsent struct {
	Service string    `json:"service"`
	Note    wire.Note `json:"note"`
}

// Spool keeps unsent notes for the dispatchers of an environment, so that those outlast any one of them. It replaces them
// with what edit makes of them.
type Spool func(ctx context.Context, edit func([]Unsent) []Unsent) error

type unsentKey struct{ service, taskID, key string }

func (u Unsent) key() unsentKey { return unsentKey{u.Service, u.Note.TaskID, u.Note.Key} }

func (u Unsent) isSpan() bool { return u.Note.Action == wire.SpanAction }

// outbox holds notes until their ledgers have them. A ledger stores a note once, so any number of dispatchers may send it.
type outbox struct {
	now         func() int64
	added       chan struct{}
	lookAtSpool atomic.Bool

	mu      sync.Mutex
	waiting map[unsentKey]Unsent
	// spooled has the notes that the spool was last seen to hold, whether or not they still wait.
	spooled map[unsentKey]bool
	// changed: the spool lacks a note that waits, or has one that is done with.
	changed bool
}

func (o *outbox) expired(u Unsent) bool { return o.now()-u.Note.At > unsentFor.Milliseconds() }

// add reports whether there was room.
func (o *outbox) add(u Unsent) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) >= maxUnsent || (u.isSpan() && len(o.waiting) >= maxUnsent/2) {
		return false
	}
	o.waiting[u.key()] = u
	o.changed = o.changed || !o.spooled[u.key()]
	idle.Wake(o.added)
	return true
}

func (o *outbox) remove(notes []Unsent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, u := range notes {
		delete(o.waiting, u.key())
		o.changed = o.changed || o.spooled[u.key()]
	}
	o.changed = o.changed && len(o.waiting)+len(o.spooled) > 0
}

func (o *outbox) byService() map[string][]Unsent {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.waiting, func(_ unsentKey, u Unsent) bool { return o.expired(u) })
	notes := map[string][]Unsent{}
	for _, u := range o.waiting {
		notes[u.Service] = append(notes[u.Service], u)
	}
	return notes
}

func (o *outbox) state() (waits, changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) > 0, o.changed
}

// merge takes on what others have spooled, forgets what they have delivered, and returns what the spool is to hold. The
// notes that come in bulk are the first to be left out.
func (o *outbox) merge(stored []Unsent) []Unsent {
	o.mu.Lock()
	defer o.mu.Unlock()
	gone := maps.Clone(o.spooled)
	for _, u := range stored {
		if delete(gone, u.key()); !o.spooled[u.key()] && !o.expired(u) {
			o.waiting[u.key()], o.spooled[u.key()] = u, true
		}
	}
	for key := range gone {
		if delete(o.spooled, key); len(stored) < maxSpooled { // or it may only have been crowded out
			delete(o.waiting, key)
		}
	}
	o.changed = false
	bulk := map[string]int{"publish": 1, wire.SpanAction: 2}
	all := slices.SortedFunc(maps.Values(o.waiting), func(x, y Unsent) int {
		return cmp.Or(bulk[x.Note.Action]-bulk[y.Note.Action], cmp.Compare(y.Note.At, x.Note.At), cmp.Compare(x.Service, y.Service),
			cmp.Compare(x.Note.TaskID, y.Note.TaskID), cmp.Compare(x.Note.Key, y.Note.Key))
	})
	return all[:min(len(all), maxSpooled)]
}

func (o *outbox) exchange(ctx context.Context, spool Spool) error {
	var written []Unsent
	err := spool(ctx, func(stored []Unsent) []Unsent { written = o.merge(stored); return written })
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		o.changed = len(o.waiting)+len(o.spooled) > 0
		return err
	}
	clear(o.spooled)
	for _, u := range written {
		o.spooled[u.key()] = true
	}
	return nil
}
