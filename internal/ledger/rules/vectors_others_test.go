package rules_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/attemptlog"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// The steps for what the starter repeats of other packages: batch IDs, the delay of a retry, the kept log, the history
// and the budget of connections.

func (w *world) batchID(arg []byte) {
	if id, err := protocol.ParseBatchID(w.text(arg)); w.accepts(err) {
		w.say("id", id)
		w.say("text", id.String())
		w.say("kind", wire.KindOf(id.Part))
		w.say("retry", wire.RetryPart(id.String()))
	}
}

func (w *world) backoff(arg []byte) {
	var r struct {
		protocol.Trigger
		Failures []int
	}
	w.decode(arg, &r)
	trigger, _, err := w.trigger(arg, r.BatchID)
	must(w.t, err)
	var delays []int64
	for _, n := range r.Failures {
		delays = append(delays, trigger.BackoffMs(n))
	}
	w.say("delays", delays)
}

func (w *world) log(arg []byte) {
	var lines []string
	w.decode(arg, &lines)
	kept := ""
	log := attemptlog.New(func(_ context.Context, text string) error {
		kept = text
		return nil
	})
	for _, line := range lines {
		fmt.Fprint(log, line)
	}
	must(w.t, log.Close())
	w.say("kept", kept)
}

// past is a [history.Source] of a world's records. It says what it is asked to list and to load.
type past struct {
	history.Source
	w       *world
	samples []history.Sample
}

func (w *world) givenSample(arg []byte) {
	var s history.Sample
	w.decode(arg, &s)
	w.past.samples = append(w.past.samples, s)
}

func (w *world) history(arg []byte) {
	w.decode(arg, new(wire.History))
	if query, err := wire.ParseHistory(arg); w.accepts(err) {
		w.past.w = w
		answer, err := history.Read(w.t.Context(), w.past, query)
		must(w.t, err)
		w.say("answer", answer)
	}
}

func (past) ID(context.Context) (string, error)             { return "", nil }
func (p past) Moment(context.Context) (rules.Moment, error) { return p.w.moment, nil }

func (p past) List(_ context.Context, windows []history.Window) (listings []history.Listing, _ error) {
	for _, window := range windows {
		p.w.say("lists", window)
		var l history.Listing
		add := func(k rules.Key, through int64, shardTotal int) {
			e := history.Entry{Key: rules.Key{Time: k.Time, Part: k.Part}, ShardTotal: shardTotal}
			if through >= window.From && (window.Timers || wire.KindOf(k.Part) != wire.KindTimer) && e.Compare(history.Entry{Key: window.Before}) < 0 {
				l.Entries = append(l.Entries, e)
			}
		}
		rec := p.w.open(window.TaskID)
		for _, o := range rec.Outcomes {
			add(o.Key, o.Through, o.ShardTotal)
		}
		for _, a := range rec.Attempts {
			add(a.Key, a.Time, a.ShardTotal)
		}
		for _, r := range rec.Requests {
			add(rules.Key{Time: r.TriggerTime, Part: r.Part}, r.TriggerTime, r.ShardTotal)
		}
		slices.SortStableFunc(l.Entries, func(x, y history.Entry) int { return y.Compare(x) })
		if len(l.Entries) >= window.Rows {
			l.Entries = l.Entries[:window.Rows]
			l.Cut(l.Entries[window.Rows-1].Key)
		}
		listings = append(listings, l)
	}
	return listings, nil
}

func (p past) Load(_ context.Context, runs map[string][]rules.Key) (map[string]*rules.Records, error) {
	tasks, counts := map[string]*rules.Records{}, map[string]int{}
	for id, keys := range runs {
		tasks[id], counts[id] = p.w.open(id), len(keys)
	}
	p.w.say("loads", counts)
	return tasks, nil
}

func (p past) Run(_ context.Context, taskID string, _ rules.Key) (history.RunRecords, error) {
	return history.RunRecords{Records: p.w.open(taskID), Logs: map[int]string{2: "the second log"}, Steps: map[int]int{1: 7}}, nil
}

// Samples takes the horizon for the instant before which there were too many.
func (p past) Samples(_ context.Context, _ string, from, through int64) ([]history.Sample, int64, error) {
	samples := slices.DeleteFunc(slices.Clone(p.samples), func(s history.Sample) bool { return s.Time < from || s.Time > through })
	return samples, max(from, p.w.moment.PrunedBefore), nil
}

func (p past) Stretches(_ context.Context, _ string, from, through int64) (stretches []wire.Stretch, _ error) {
	for _, rec := range slices.Backward(p.w.all()) {
		for _, o := range rec.Outcomes {
			if o.Through > o.Time && o.Through >= from && o.Time <= through {
				stretches = append(stretches, wire.Stretch{TaskID: rec.TaskID, From: o.Time, Through: o.Through, Reason: o.Reason})
			}
		}
	}
	return stretches, nil
}

// server is a PostgreSQL server that only tells how many connections it has left, or with none set fails to.
type server struct {
	gorm.Dialector
	driver.Connector
	driver.Conn
	driver.Rows
	free   *int64
	pool   *sql.DB
	budget *budget.Budget
}

func (*server) Name() string                                   { return "postgres" }
func (s *server) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (*server) Close() error                                   { return nil }
func (*server) Columns() []string                              { return []string{"free"} }

func (s *server) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	if s.free == nil {
		return nil, errors.New("no such function")
	}
	return s, nil
}

func (s *server) Next(row []driver.Value) error {
	row[0] = *s.free
	return nil
}

func (w *world) newBudget(arg []byte) {
	var r struct{ Pool, Explicit int }
	w.decode(arg, &r)
	pool := sql.OpenDB(&w.server)
	w.t.Cleanup(func() { pool.Close() })
	pool.SetMaxOpenConns(r.Pool)
	pool.SetMaxIdleConns(0)
	w.server.pool = pool
	w.server.budget = budget.New(&gorm.DB{Config: &gorm.Config{Dialector: &w.server, ConnPool: pool}}, r.Explicit, slog.New(slog.DiscardHandler))
	w.sayBudget()
}

func (w *world) measure(arg []byte) {
	var r struct {
		Free           *int64
		Peers, Running int
	}
	w.decode(arg, &r)
	for range r.Running {
		conn, err := w.server.pool.Conn(w.t.Context())
		must(w.t, err)
		defer conn.Close()
	}
	w.server.free = r.Free
	w.server.budget.Measure(w.t.Context(), budget.Usage{
		Running: func() int { return r.Running },
		Peers:   func(context.Context, *sql.Conn) (int, error) { return r.Peers, nil },
	})
	w.sayBudget()
}

func (w *world) refuse([]byte) {
	w.server.budget.BackOffIfRefused(errors.New("too many clients already"))
	w.sayBudget()
}

func (w *world) sayBudget() {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
	defer cancel()
	for width := 0; ; width++ {
		leave, err := w.server.budget.Enter(ctx, budget.Chores)
		if err != nil {
			now, most := w.server.budget.Handlers()
			w.say("allows", map[string]int{"now": now, "most": most, "lane": width})
			return
		}
		defer leave()
	}
}
