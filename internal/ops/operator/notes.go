package operator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
)

// Notes owns the record of who did what, and of a task's past periods and outages, on its way to the ledgers.
type Notes struct {
	services *monitor.Services
	clock    *monitor.Clock
	log      *slog.Logger
	spool    Spool
	outbox   outbox
}

// record keeps who did what in the log, and in the tasks' ledger: now, or else once that can be reached. A note's Key may be
// any text that is the same when the action is repeated.
func (ns *Notes) record(ctx context.Context, service string, notes ...wire.Note) {
	at := ns.clock.Now()
	for i := range notes {
		n := &notes[i]
		n.User, n.Key = api.UserOf(ctx).Name, fmt.Sprintf("%s-%.12x", n.Action, sha256.Sum256([]byte(n.Key)))
	}
	ctx = context.WithoutCancel(ctx) // the action has been taken, whether or not its caller waits
	var err error
	for some := range slices.Chunk(notes, wire.MaxNotes) {
		if err == nil {
			err = ns.services.Store(ctx, service, some)
		}
		for _, n := range some {
			log := ns.log.With("user", n.User, "action", n.Action, "taskId", n.TaskID, "batchId", n.BatchID, "detail", n.Detail)
			switch n.At = at; {
			case err == nil:
				log.Info("an operator has acted")
			case service != "" && monitor.MayMend(err) && ns.outbox.add(Unsent{service, n}):
				log.Info("an operator has acted, and the task's ledger will be told once it can be reached", "error", err)
			default:
				log.Warn("an operator has acted, and the task's ledger could not be told", "error", err)
			}
		}
	}
}

// AddSpan has a span noted in its service's ledger. It does not block.
func (ns *Notes) AddSpan(span planner.Span) {
	ns.outbox.add(Unsent{span.Service, span.Note(span.Subject)})
	if span.Subject == planner.OutageSubject(span.Service) { // a dispatcher that is gone may have left notes for it
		ns.outbox.lookAtSpool.Store(true)
	}
}

// Deliver sends the notes that wait until ctx ends.
func (ns *Notes) Deliver(ctx context.Context) {
	var spoolAt, retryAt time.Time
	for warned := false; ctx.Err() == nil; {
		notes := ns.outbox.byService()
		monitor.Each(slices.Collect(maps.Keys(notes)), func(_ int, service string) { ns.deliver(ctx, service, notes[service]) })
		_, changed := ns.outbox.state()
		if ns.spool != nil && !time.Now().Before(retryAt) && (ns.outbox.lookAtSpool.Swap(false) || changed || !time.Now().Before(spoolAt)) {
			err := ns.outbox.exchange(ctx, ns.spool)
			if spoolAt = time.Now().Add(spoolEvery); err != nil {
				retryAt = time.Now().Add(5 * resendEvery)
			}
			if err != nil && changed && !warned && ctx.Err() == nil {
				ns.log.Warn("cannot keep the notes that wait for their ledger, so a restart would lose them", "error", err)
			}
			warned = err != nil && (warned || changed)
		}
		pause := spoolEvery
		if waits, changed := ns.outbox.state(); waits || changed {
			pause = resendEvery
		}
		select {
		case <-ctx.Done():
		case <-ns.outbox.added:
		case <-time.After(pause):
		}
	}
}

// Stop spools the notes that still wait. It is for when Deliver has returned.
func (ns *Notes) Stop(ctx context.Context) {
	if _, changed := ns.outbox.state(); !changed || ns.spool == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSpoolWithin)
	defer cancel()
	if err := ns.outbox.exchange(ctx, ns.spool); err != nil {
		ns.log.Warn("notes that wait for their ledger are lost", "error", err)
	}
}

func (ns *Notes) deliver(ctx context.Context, service string, unsent []Unsent) {
	for some := range slices.Chunk(unsent, wire.MaxNotes) {
		err := ns.store(ctx, service, some)
		if err != nil && (ctx.Err() != nil || monitor.MayMend(err)) {
			return
		}
		if err != nil && slices.ContainsFunc(some, func(u Unsent) bool { return !u.isSpan() }) {
			ns.log.Warn("a ledger takes no notes, so only the log has who did what", "service", service, "error", err)
		}
		ns.outbox.remove(some)
	}
}

// store gives the notes their times by the ledger's clock.
func (ns *Notes) store(ctx context.Context, service string, unsent []Unsent) error {
	var ahead int64
	if slices.ContainsFunc(unsent, func(u Unsent) bool { return !u.isSpan() }) {
		clock, err := ns.services.Sync(ctx, service, wire.Sync{Tasks: []wire.TaskSync{}})
		if err != nil {
			return err
		}
		ahead = clock.Now - ns.clock.Now()
	}
	notes := make([]wire.Note, len(unsent))
	for i, u := range unsent {
		if notes[i] = u.Note; !u.isSpan() {
			notes[i].At += ahead
		}
	}
	return ns.services.Store(ctx, service, notes)
}
