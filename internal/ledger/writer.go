package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// roundTimeout bounds one round of the writer, so that a database that has gone silent is noticed.
const roundTimeout = 5 * time.Second

var (
	errLocked  = errors.New("another executor holds the task's row")
	errInDoubt = errors.New("the COMMIT is in doubt")
	errStopped = errors.New("the ledger has stopped")
)

// rolledBack is an error after which the connection is still good.
type rolledBack struct{ error }

func (e rolledBack) Unwrap() error { return e.error }

// request is an op, or else a call that needs the writer's connection because the pool may be full.
type request struct {
	op   rules.Op
	call func(context.Context, querier) error
	done chan error
	// thorough has the op's records read even if the task's row says that there are none, as it does once it was lost.
	thorough bool
}

// submit waits for the writer, as long as ctx allows, and then for its result however long that takes.
func (l *Ledger) submit(ctx context.Context, r request) error {
	r.done = make(chan error, 1)
	select {
	case l.requests <- &r:
		return <-r.done
	case <-l.stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write applies op, waiting for its task's lock as long as ctx allows.
func (l *Ledger) write(ctx context.Context, op rules.Op) error {
	r := request{op: op}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		// A duplicate key is a handler that committed while op was giving its run up; op will see that next time.
		err := l.submit(ctx, r)
		if l.isDuplicate(err) {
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

// insist repeats try until the database has answered it or the ledger stops.
func (l *Ledger) insist(try func(context.Context) error) error {
	for {
		err := try(context.Background())
		if err == nil {
			return nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-l.stopped:
			return err
		}
	}
}

// writer makes this process's ledger writes on one connection. Those that are waiting share a transaction, and so
// one flush of the database's log; none ever waits for company.
type writer struct {
	*Ledger
	conn *sql.Conn
	// renewed is when the lease was last renewed, and graceUntil when Ledger.grace ends.
	renewed, graceUntil time.Time
	away                bool
	// suspect: since the last good round, the server has been read-only or silent.
	suspect bool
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
			if w.away || w.renewalDue() {
				w.round(ctx, nil)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (w *writer) round(ctx context.Context, batch []*request) {
	release, err := w.takeTurn(ctx)
	if err != nil {
		answer(batch, err)
		return
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if w.dialect.oneWriter { // its pool may hold a single connection
		defer w.disconnect()
	}
	err = w.prepare(ctx)
	for more := true; more && len(batch) < chunk; {
		select {
		case r := <-w.requests:
			batch = append(batch, r)
		default:
			more = false
		}
	}
	if err == nil {
		err = w.serve(ctx, batch)
	} else {
		answer(batch, err)
	}
	if err != nil {
		w.disconnect()
	}
	switch {
	case err == nil || w.dialect.oneWriter:
	case IsReadOnly(err):
		w.suspect = true
		w.noteReadOnly()
	case ctx.Err() != nil:
		w.suspect = true
		w.noteSilence()
	}
	w.noteHealth(ctx, err)
}

// prepare renews the lease before any claim, which would otherwise look lost from its start.
func (w *writer) prepare(ctx context.Context) error {
	if w.conn == nil {
		w.dropStale(ctx, dropEvery)
		conn, err := w.pool.Conn(ctx)
		if err != nil {
			return err
		}
		w.conn = conn
		for _, statement := range w.dialect.session {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
	}
	if w.away && !w.dialect.oneWriter {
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
func (w *writer) serve(ctx context.Context, batch []*request) error {
	var writes []*request
	var ops []rules.Op
	var callErr error
	for _, r := range batch {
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
	loaded, err := w.commit(ctx, ops, slices.ContainsFunc(writes, func(r *request) bool { return r.thorough }))
	switch {
	case errors.As(err, new(rolledBack)) && len(writes) > 1: // one op may be at fault: the others must not suffer
		half := len(writes) / 2
		return errors.Join(w.serve(ctx, writes[:half]), w.serve(ctx, writes[half:]))
	case errors.As(err, new(rolledBack)):
		w.NoteWrite(err)
		writes[0].done <- errors.Unwrap(err)
		return nil
	case err != nil:
		answer(writes, err)
		return err
	}
	var left []*request
	ops = nil
	for _, r := range writes {
		if b := loaded[r.op.Task()]; b != nil {
			w.stopEvicted(b)
			r.done <- nil
		} else {
			left, ops = append(left, r), append(ops, r.op)
		}
	}
	defer answer(left, errLocked)
	return w.createTasks(ctx, taskIDs(ops))
}

func answer(batch []*request, err error) {
	for _, r := range batch {
		r.done <- err
	}
}

func (w *writer) noteHealth(ctx context.Context, err error) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
	case err != nil && !w.away:
		w.Logger.Error("the ledger's database is away; runs wait until it is back", "error", err)
	case err == nil && w.away:
		w.Logger.Info("the ledger's database is back")
	}
	w.NoteRenewal(err)
	if w.away = err != nil; w.away {
		w.noteAbsence()
	}
}

func (w *writer) disconnect() {
	switch {
	case w.conn == nil:
	case w.dialect.oneWriter:
		_, _ = w.conn.ExecContext(context.Background(), "ROLLBACK") // fails unless a transaction was left open
		_ = w.conn.Close()
	default:
		discard(w.conn)
	}
	w.conn = nil
}
