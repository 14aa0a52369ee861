package ledger

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// defaultLease, with a dispatcher's next look, keeps a takeover within 15 s. It is renewed four times a lease.
const defaultLease = 8 * time.Second

// renewEvery is short enough, whatever the lease, to keep the server from dropping the writer's idle connection.
func (w *writer) renewEvery() time.Duration { return min(w.Lease, defaultLease) / 4 }

func (w *writer) renewalDue() bool { return time.Since(w.renewed) >= w.renewEvery() }

func (w *writer) renew(ctx context.Context) error {
	query := "INSERT INTO nacron_executor (env, executor_id, instance, lease_until) VALUES (?, ?, ?, " + w.dialect.now + " + ?)" +
		w.dialect.onDuplicate("env, executor_id", []string{"lease_until"})
	if err := w.send(ctx, w.conn, query, w.Env, w.id, w.Instance, w.Lease.Milliseconds()); err != nil {
		return err
	}
	// What kept this executor from renewing may have kept the others too: give them time to catch up.
	now := time.Now()
	if gap := now.Sub(w.renewed); gap > w.Lease/2 && !w.renewed.IsZero() {
		w.grace.Store(gap.Milliseconds())
		w.graceUntil = now.Add(w.Lease / 4)
	} else if now.After(w.graceUntil) {
		w.grace.Store(0)
	}
	w.renewed = now
	return w.stopOusted(ctx)
}

// stopOusted stops the handlers here whose attempts another executor has cancelled or taken over.
func (w *writer) stopOusted(ctx context.Context) error {
	loaded := byTask{}
	var ranges []wanted
	for key := range w.attempts.Range {
		a := key.(*Attempt)
		id := a.trigger.TaskID
		loaded[id] = &rules.Records{TaskID: id}
		ranges = append(ranges, wanted{id, a.row.Range()})
	}
	for _, s := range w.selections(loaded, ranges) {
		if err := w.loadAttempts(ctx, w.conn, loaded, s, " AND failure <> ''"); err != nil {
			return err
		}
	}
	for _, b := range loaded {
		b.Evicted = b.Attempts
		w.stopEvicted(b)
	}
	return nil
}

func (l *Ledger) stopEvicted(b *rules.Records) {
	for _, evicted := range b.Evicted {
		for key := range l.attempts.Range {
			if a := key.(*Attempt); a.row.BatchID == evicted.BatchID && a.row.Number == evicted.Number {
				a.stop(errOusted)
			}
		}
	}
}

// leave gives the lease up, so that whatever this process could not close is taken over at once.
func (w *writer) leave(ctx context.Context) {
	w.disconnect()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := w.exec(ctx, "DELETE FROM nacron_executor WHERE env = ? AND executor_id = ?", w.Env, w.id); err != nil {
		w.Logger.Warn("could not give up the lease; it will run out", "error", err)
	}
}
