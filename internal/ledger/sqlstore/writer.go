package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

var errLocked = errors.New("another executor holds the task's row")

// rolledBack is an error after which the connection is still good.
type rolledBack struct{ error }

func (e rolledBack) Unwrap() error { return e.error }

// request is an op, or else a call that needs the writer's connection because the pool may be full.
type request struct {
	op   rules.Op
	call func(context.Context, tables.Querier) error
	done chan error
	// thorough has the op's records read even if the task's row says that there are none, as it does once it was lost.
	thorough bool
}

// writer makes this process's ledger writes on one connection. Those that are waiting share a transaction, and so
// one flush of the database's log; none ever waits for company.
type writer struct {
	self     *ledger.Process
	db       *tables.DB
	read     *tables.Reader
	handlers *handlertx.Runner
	requests chan *request
	failover

	// The rest is for the goroutine of run alone.
	conn *sql.Conn
	// renewed is when the lease was last renewed, and graceUntil when the others' grace ends.
	renewed, graceUntil time.Time
	// suspect: since the last good round, the server has been read-only or silent.
	suspect bool
}

// Call implements [handlertx.Writer].
func (w *writer) Call(ctx context.Context, call func(context.Context, tables.Querier) error) error {
	return w.submit(ctx, request{call: call})
}

// submit waits for the writer, as long as ctx allows, and then for its result however long that takes.
func (w *writer) submit(ctx context.Context, r request) error {
	r.done = make(chan error, 1)
	select {
	case w.requests <- &r:
		return <-r.done
	case <-w.self.Stopped:
		return ledger.ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write applies op, waiting for its task's lock as long as ctx allows.
func (w *writer) write(ctx context.Context, op rules.Op) error {
	r := request{op: op}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		// A duplicate key is a handler that committed while op was giving its run up; op will see that next time.
		err := w.submit(ctx, r)
		if dialect.IsDuplicate(w.db.Host, err) {
			r.thorough = true
		} else if !errors.Is(err, errLocked) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (w *writer) run(ctx context.Context) {
	defer w.leave(context.WithoutCancel(ctx))
	tick := time.NewTicker(w.renewEvery() / 4)
	defer tick.Stop()
	w.round(ctx, nil)
	for {
		select {
		case r := <-w.requests:
			w.round(ctx, []*request{r})
		case <-tick.C:
			w.dropStale(ctx, dropEvery)
			if away, _ := w.self.Health.Away(); away || w.renewalDue() {
				w.round(ctx, nil)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (w *writer) round(ctx context.Context, requests []*request) {
	release, err := w.db.TakeTurn(ctx)
	if err != nil {
		answer(requests, err)
		return
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, tables.RoundTimeout)
	defer cancel()
	if w.db.Dialect.OneWriter { // its pool may hold a single connection
		defer w.disconnect()
	}
	err = w.prepare(ctx)
	for more := true; more && len(requests) < tables.Chunk; {
		select {
		case r := <-w.requests:
			requests = append(requests, r)
		default:
			more = false
		}
	}
	if err == nil {
		err = w.serve(ctx, requests)
	} else {
		answer(requests, err)
	}
	if err != nil {
		w.disconnect()
	}
	switch {
	case err == nil || w.db.Dialect.OneWriter:
	case dbfault.IsReadOnly(err):
		w.suspect = true
		w.self.Health.NoteReadOnly()
	case ctx.Err() != nil:
		w.suspect = true
		w.self.Health.Stale.Store(true)
	}
	w.self.Health.NoteRenewal(ctx, "database", err)
}

// prepare renews the lease before any claim, which would otherwise look lost from its start.
func (w *writer) prepare(ctx context.Context) error {
	if w.conn == nil {
		w.dropStale(ctx, dropEvery)
		conn, err := w.db.Pool.Conn(ctx)
		if err != nil {
			return err
		}
		w.conn = conn
		for _, statement := range w.db.Dialect.Session {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
	}
	if away, _ := w.self.Health.Away(); away && !w.db.Dialect.OneWriter {
		if err := w.renew(ctx); err != nil {
			return err
		}
		return w.rejoin(ctx)
	}
	if w.renewalDue() {
		return w.renew(ctx)
	}
	return nil
}

// serve answers every request. It returns an error only if the connection is no longer good.
func (w *writer) serve(ctx context.Context, requests []*request) error {
	var writes []*request
	var ops []rules.Op
	var callErr error
	for _, r := range requests {
		if r.op != nil {
			writes, ops = append(writes, r), append(ops, r.op)
			continue
		}
		err := r.call(ctx, w.conn)
		callErr = cmp.Or(callErr, err)
		r.done <- err
	}
	if len(ops) == 0 {
		return callErr
	}
	b := batch{w.db, w.read, w.conn, w.self.Retention.Milliseconds()}
	loaded, err := b.commit(ctx, ops, slices.ContainsFunc(writes, func(r *request) bool { return r.thorough }))
	switch {
	case errors.As(err, new(rolledBack)) && len(writes) > 1: // one op may be at fault: the others must not suffer
		half := len(writes) / 2
		return errors.Join(w.serve(ctx, writes[:half]), w.serve(ctx, writes[half:]))
	case errors.As(err, new(rolledBack)):
		w.self.Health.NoteWrite(err)
		writes[0].done <- errors.Unwrap(err)
		return nil
	case err != nil:
		answer(writes, err)
		return err
	}
	var left []*request
	ops = nil
	for _, r := range writes {
		if rec := loaded[r.op.Task()]; rec != nil {
			w.self.StopEvicted(rec.Evicted)
			r.done <- nil
		} else {
			left, ops = append(left, r), append(ops, r.op)
		}
	}
	defer answer(left, errLocked)
	return b.createTasks(ctx, taskIDs(ops, limitRows(ops)...))
}

func answer(requests []*request, err error) {
	for _, r := range requests {
		r.done <- err
	}
}

func (w *writer) disconnect() {
	switch {
	case w.conn == nil:
	case w.db.Dialect.OneWriter:
		_, _ = w.conn.ExecContext(context.Background(), "ROLLBACK") // fails unless a transaction was left open
		_ = w.conn.Close()
	default:
		dialect.Discard(w.conn)
	}
	w.conn = nil
}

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
		if time.Since(a.Claimed) < w.renewEvery()/4 { // most of these end by themselves, and there may be thousands
			continue
		}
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
