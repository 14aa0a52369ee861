package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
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

func (u Unsent) expired() bool { return now()-u.Note.At > unsentFor.Milliseconds() }

// outbox holds notes until their ledgers have them. A ledger stores a note once, so any number of dispatchers may send it.
type outbox struct {
	added       chan struct{}
	lookAtSpool atomic.Bool

	mu      sync.Mutex
	waiting map[unsentKey]Unsent
	// spooled has the notes that the spool was last seen to hold, whether or not they still wait.
	spooled map[unsentKey]bool
	// changed: the spool lacks a note that waits, or has one that is done with.
	changed bool
}

// add reports whether there was room.
func (o *outbox) add(u Unsent) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) >= maxUnsent || (u.isSpan() && len(o.waiting) >= maxUnsent/2) {
		return false
	}
	o.waiting[u.key()] = u
	o.changed = o.changed || !o.spooled[u.key()]
	select {
	case o.added <- struct{}{}:
	default:
	}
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
	maps.DeleteFunc(o.waiting, func(_ unsentKey, u Unsent) bool { return u.expired() })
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
		if delete(gone, u.key()); !o.spooled[u.key()] && !u.expired() {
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

// Deliver sends the notes that wait until ctx ends.
func (in *Inspector) Deliver(ctx context.Context) {
	var spoolAt, retryAt time.Time
	for warned := false; ctx.Err() == nil; {
		notes := in.outbox.byService()
		each(slices.Collect(maps.Keys(notes)), func(_ int, service string) { in.deliver(ctx, service, notes[service]) })
		_, changed := in.outbox.state()
		if in.cfg.Spool != nil && !time.Now().Before(retryAt) && (in.outbox.lookAtSpool.Swap(false) || changed || !time.Now().Before(spoolAt)) {
			err := in.outbox.exchange(ctx, in.cfg.Spool)
			if spoolAt = time.Now().Add(spoolEvery); err != nil {
				retryAt = time.Now().Add(5 * resendEvery)
			}
			if err != nil && changed && !warned && ctx.Err() == nil {
				in.cfg.Logger.Warn("cannot keep the notes that wait for their ledger, so a restart would lose them", "error", err)
			}
			warned = err != nil && (warned || changed)
		}
		pause := spoolEvery
		if waits, changed := in.outbox.state(); waits || changed {
			pause = resendEvery
		}
		select {
		case <-ctx.Done():
		case <-in.outbox.added:
		case <-time.After(pause):
		}
	}
}

// Stop spools the notes that still wait. It is for when Deliver has returned.
func (in *Inspector) Stop(ctx context.Context) {
	if _, changed := in.outbox.state(); !changed || in.cfg.Spool == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSpoolWithin)
	defer cancel()
	if err := in.outbox.exchange(ctx, in.cfg.Spool); err != nil {
		in.cfg.Logger.Warn("notes that wait for their ledger are lost", "error", err)
	}
}

func (in *Inspector) deliver(ctx context.Context, service string, unsent []Unsent) {
	for some := range slices.Chunk(unsent, wire.MaxNotes) {
		err := in.store(ctx, service, some)
		if err != nil && (ctx.Err() != nil || mayMend(err)) {
			return
		}
		if err != nil && slices.ContainsFunc(some, func(u Unsent) bool { return !u.isSpan() }) {
			in.cfg.Logger.Warn("a ledger takes no notes, so only the log has who did what", "service", service, "error", err)
		}
		in.outbox.remove(some)
	}
}

// store gives the notes their times by the ledger's clock.
func (in *Inspector) store(ctx context.Context, service string, unsent []Unsent) error {
	var ahead int64
	if slices.ContainsFunc(unsent, func(u Unsent) bool { return !u.isSpan() }) {
		clock, err := in.sync(ctx, service, wire.Sync{Tasks: []wire.TaskSync{}})
		if err != nil {
			return err
		}
		ahead = clock.Now - now()
	}
	notes := make([]wire.Note, len(unsent))
	for i, u := range unsent {
		if notes[i] = u.Note; !u.isSpan() {
			notes[i].At += ahead
		}
	}
	_, err := ask(ctx, in, service, wire.Executor.Notes, wire.Notes{Env: in.cfg.Env, Notes: notes})
	return err
}

// mayMend says that the ledger may yet take what it has not, from this dispatcher or from another.
func mayMend(err error) bool {
	g, isGap := errors.AsType[*gap](err)
	return isGap && g.cause != api.NoLedger
}
