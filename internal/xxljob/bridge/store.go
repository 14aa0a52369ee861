package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	idsAtOnce = 50
	// lanesInOrder bounds a search that holds up the ledger's writer. Each unknown attempt keeps a lane for the retention.
	lanesInOrder = 500

	handoverColumns = "env, job_id, log_id, address, attempt, request, trigger_time, task_id, part, shard, follower, code, message, kept_until, sent_at"
	executorColumns = "env, address, app, withdrawn, seen_at"

	// sameAttempt matches an attempt called a with a hand-over called h, and attemptEnded is an expression on the latter.
	sameAttempt = "a.env = h.env AND a.trigger_time = h.trigger_time AND a.task_id = h.task_id AND a.part = h.part " +
		"AND a.shard = h.shard AND a.attempt = h.attempt"
	attemptEnded = "NOT EXISTS (SELECT 1 FROM nacron_attempt a WHERE " + sameAttempt + " AND a.failure = '')"
	// oneHandover has every write go by the primary key, so that no two take their locks in different orders.
	oneHandover = " WHERE env = ? AND job_id = ? AND log_id = ?"
)

var tableColumns = map[string]string{"nacron_xxl_handover": handoverColumns, "nacron_xxl_executor": executorColumns}

var errChanged = errors.New("the hand-over has changed since it was read")

// store has the statements on the bridge's own tables. self is this process in nacron_executor.
type store struct {
	sqlstore.SQL
	env, self string
}

// within returns the store for a transaction of the ledger's.
func (s store) within(tx sqlstore.SQL) store {
	s.SQL = tx
	return s
}

// handover is a row of nacron_xxl_handover, which sql/bridge/mysql.sql explains.
type handover struct {
	jobID             int32
	logID             int64
	address           string
	attempt           int
	trigger           protocol.Trigger
	id                protocol.BatchID
	follower          string
	code              int
	message           string
	keptUntil, sentAt int64

	// ended: the ledger has ended its attempt, at its timeout or for a cancel.
	ended bool
	// began is sentAt by this process's clock.
	began time.Time
}

// pastTimeout reports whether the task has a timeout, and that had passed by then.
func (h handover) pastTimeout(at time.Time) bool {
	return h.trigger.TimeoutMs > 0 && at.Sub(h.began).Milliseconds() >= h.trigger.TimeoutMs
}

// record stores a hand-over under a job ID that no other has, and sets that and its time in h.
func (s store) record(ctx context.Context, h *handover) (err error) {
	if h.jobID, err = s.freeJobID(ctx, h.id); err != nil {
		return err
	}
	if err := s.EachRow(ctx, "SELECT "+s.Now(), nil, func(scan func(...any) error) error { return scan(&h.sentAt) }); err != nil {
		return err
	}
	h.began = time.Now()
	t := h.trigger
	t.Params, t.Parent, t.Upstream, t.Children, t.Position, t.Placement = nil, nil, nil, nil, nil, nil
	t.ExecutorMethod = wire.Clip(t.ExecutorMethod, 255)
	request, err := json.Marshal(t)
	if err != nil {
		return err
	}
	_, err = s.Exec(ctx, "INSERT INTO nacron_xxl_handover ("+handoverColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '', 0, ?)",
		s.env, h.jobID, h.logID, h.address, h.attempt, string(request), h.id.TriggerTime, h.id.TaskID, h.id.Part, h.id.Shard, s.self, h.sentAt)
	return err
}

// freeJobID returns the first of the shard's job IDs that is not in use, or any free one if too many are.
func (s store) freeJobID(ctx context.Context, id protocol.BatchID) (int32, error) {
	for first, n := 0, 4; ; first, n = first+n, idsAtOnce {
		if first > lanesInOrder {
			first = rand.IntN(1 << 30)
		}
		args, taken := []any{s.env}, map[int32]bool{}
		for lane := range n {
			args = append(args, jobID(id, first+lane))
		}
		err := s.EachRow(ctx, "SELECT job_id FROM nacron_xxl_handover WHERE env = ? AND job_id IN ("+tables.Placeholders(n)+")", args, func(scan func(...any) error) error {
			var used int32
			err := scan(&used)
			taken[used] = true
			return err
		})
		if err != nil {
			return 0, err
		}
		for lane := range n {
			if candidate := jobID(id, first+lane); !taken[candidate] {
				return candidate, nil
			}
		}
	}
}

// load returns those of the hand-overs that exist.
func (s store) load(ctx context.Context, logIDs ...int64) (map[int64]handover, error) {
	args, rows := tables.Args(logIDs, s.env), map[int64]handover{}
	query := "SELECT job_id, log_id, address, attempt, request, follower, code, message, kept_until, sent_at, " + attemptEnded + ", " + s.Now() +
		" FROM nacron_xxl_handover h WHERE env = ? AND log_id IN (" + tables.Placeholders(len(logIDs)) + ")"
	return rows, s.EachRow(ctx, query, args, func(scan func(...any) error) (err error) {
		var h handover
		var request string
		var now int64
		if err := scan(&h.jobID, &h.logID, &h.address, &h.attempt, &request, &h.follower, &h.code, &h.message, &h.keptUntil, &h.sentAt, &h.ended, &now); err != nil {
			return err
		}
		if h.trigger, h.id, err = protocol.ParseTrigger([]byte(request)); err != nil {
			return fmt.Errorf("the hand-over %d: %w", h.logID, err)
		}
		h.began = time.Now().Add(time.Duration(h.sentAt-now) * time.Millisecond)
		rows[h.logID] = h
		return nil
	})
}

// saveResult keeps the first result of a hand-over, if that is closed or open as the caller says. One that is unclear
// takes the retries out of the row's trigger. Whichever bridge finishes the attempt goes by that, in any version.
func (s store) saveResult(ctx context.Context, h handover, r result, closed bool) (stored bool, err error) {
	if r.Code == codeUnclear {
		h.trigger.RetryCount = 0
	}
	request, err := json.Marshal(h.trigger)
	if err != nil {
		return false, err
	}
	state := " AND kept_until = 0"
	if closed {
		state = " AND kept_until <> 0"
	}
	n, err := s.Exec(ctx, "UPDATE nacron_xxl_handover SET code = ?, message = ?, request = ?"+oneHandover+" AND code = 0"+state,
		r.Code, r.Message, string(request), s.env, h.jobID, h.logID)
	return n > 0, err
}

// end closes a hand-over that is as it was read, so that no verdict passes over a result which has just been stored.
// Its job ID is out of use for as long as keep.
func (s store) end(ctx context.Context, h handover, keep time.Duration) error {
	statement := "DELETE FROM nacron_xxl_handover"
	if keep > 0 {
		statement = fmt.Sprintf("UPDATE nacron_xxl_handover SET kept_until = %s + %d", s.Now(), keep.Milliseconds())
	}
	n, err := s.Exec(ctx, statement+oneHandover+" AND kept_until = 0 AND code = ?", s.env, h.jobID, h.logID, h.code)
	if err == nil && n == 0 {
		return errChanged
	}
	return err
}

// awaitsResult fails unless a hand-over is still open, and has no result.
func (s store) awaitsResult(ctx context.Context, h handover) error {
	changed := errChanged
	err := s.EachRow(ctx, "SELECT 1 FROM nacron_xxl_handover"+oneHandover+" AND kept_until = 0 AND code = 0", []any{s.env, h.jobID, h.logID},
		func(func(...any) error) error {
			changed = nil
			return nil
		})
	return cmp.Or(err, changed)
}

// text returns one column of the ledger's row for an attempt, or nothing if there is no row.
func (s store) text(ctx context.Context, column, table string, id protocol.BatchID, attempt int) (text string, err error) {
	query := "SELECT " + column + " FROM " + table + " WHERE env = ? AND trigger_time = ? AND task_id = ? AND part = ? AND shard = ? AND attempt = ?"
	err = s.EachRow(ctx, query, []any{s.env, id.TriggerTime, id.TaskID, id.Part, id.Shard, attempt}, func(scan func(...any) error) error { return scan(&text) })
	return text, err
}

func (s store) savedLog(ctx context.Context, h handover) (string, error) {
	return s.text(ctx, "log", "nacron_log", h.id, h.attempt)
}

// register stores a heartbeat, or a farewell. An address that has passed to another app is that app's alone.
func (s store) register(ctx context.Context, at registration, withdrawn bool) error {
	if withdrawn {
		_, err := s.Exec(ctx, "UPDATE nacron_xxl_executor SET withdrawn = ? WHERE env = ? AND address = ? AND app = ?", true, s.env, at.address, at.app)
		return err
	}
	_, err := s.Exec(ctx, "INSERT INTO nacron_xxl_executor ("+executorColumns+") VALUES (?, ?, ?, ?, "+s.Now()+")"+
		s.OnDuplicate("env, address", "app", "withdrawn", "seen_at"), s.env, at.address, at.app, false)
	return err
}

// registered returns each app's addresses, in order. An app that has none left is there too, for its history's sake.
func (s store) registered(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	query := "SELECT DISTINCT app, CASE WHEN NOT withdrawn AND seen_at >= " + s.Now() + " - ? THEN address ELSE '' END " +
		"FROM nacron_xxl_executor WHERE env = ? ORDER BY 2"
	apps := map[string][]string{}
	return apps, s.EachRow(ctx, query, []any{registeredFor.Milliseconds(), s.env}, func(scan func(...any) error) error {
		var app, address string
		if err := scan(&app, &address); err != nil {
			return err
		}
		addresses := apps[app]
		if address != "" {
			addresses = append(addresses, address)
		}
		apps[app] = addresses
		return nil
	})
}

func (s store) pruneRegistered(ctx context.Context, retention time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := s.Exec(ctx, "DELETE FROM nacron_xxl_executor WHERE env = ? AND seen_at < "+s.Now()+" - ?", s.env, max(retention, registeredFor).Milliseconds())
	return err
}
