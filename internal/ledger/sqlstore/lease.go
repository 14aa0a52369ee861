package sqlstore

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// renewEvery is short enough, whatever the lease, to keep the server from dropping the writer's idle connection.
func (w *writer) renewEvery() time.Duration { return min(w.self.Lease, ledger.DefaultLease) / 4 }

func (w *writer) renewalDue() bool { return time.Since(w.renewed) >= w.renewEvery() }

func (w *writer) renew(ctx context.Context) error {
	query := "INSERT INTO nacron_executor (env, executor_id, instance, lease_until) VALUES (?, ?, ?, " + w.db.Dialect.Now + " + ?)" +
		w.db.Dialect.OnDuplicate("env, executor_id", []string{"lease_until"})
	if err := w.db.Send(ctx, w.conn, query, w.db.Env, w.self.ID, w.self.Instance, w.self.Lease.Milliseconds()); err != nil {
		return err
	}
	// What kept this executor from renewing may have kept the others too: give them time to catch up.
	now := time.Now()
	if gap := now.Sub(w.renewed); gap > w.self.Lease/2 && !w.renewed.IsZero() {
		w.read.Grace.Store(gap.Milliseconds())
		w.graceUntil = now.Add(w.self.Lease / 4)
	} else if now.After(w.graceUntil) {
		w.read.Grace.Store(0)
	}
	w.renewed = now
	return w.stopOusted(ctx)
}

// stopOusted stops the handlers here whose attempts another executor has cancelled or taken over.
func (w *writer) stopOusted(ctx context.Context) error {
	loaded := tables.ByTask{}
	var ranges []tables.Wanted
	for a := range w.self.Attempts {
		id := a.Trigger.TaskID
		loaded[id] = &rules.Records{TaskID: id}
		ranges = append(ranges, tables.Wanted{TaskID: id, Range: a.Row.Range()})
	}
	for _, s := range w.read.Selections(loaded, ranges) {
		if err := w.read.Attempts(ctx, w.conn, loaded, s, " AND failure <> ''"); err != nil {
			return err
		}
	}
	for _, rec := range loaded {
		w.self.StopEvicted(rec.Attempts)
	}
	return nil
}

// leave gives the lease up, so that whatever this process could not close is taken over at once.
func (w *writer) leave(ctx context.Context) {
	w.disconnect()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := w.db.Exec(ctx, "DELETE FROM nacron_executor WHERE env = ? AND executor_id = ?", w.db.Env, w.self.ID); err != nil {
		w.self.Logger.Warn("could not give up the lease; it will run out", "error", err)
	}
}
