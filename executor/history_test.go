package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (s *service) history(t *testing.T, h wire.History) wire.HistoryAnswer {
	t.Helper()
	return answerTo[wire.HistoryAnswer](t, s.request(wire.HistoryPath, h))
}

func TestHistoryIsReadBesideAnOpenTransaction(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s, g := d.start(t), newGate(t)
		run := s.handle(g.payAndWait)
		run.TimeoutMs = 0
		answer := s.sendAsync(t, run)
		g.awaitArrival(t)
		got := s.history(t, wire.History{Run: run.BatchID, Runs: &wire.RunsQuery{TaskID: run.TaskID, Limit: 1},
			Recent: &wire.RecentQuery{TaskIDs: []string{run.TaskID}, Count: 1}, Notes: &wire.NotesQuery{Limit: 1},
			Chart: &wire.ChartQuery{From: run.TriggerTime, StepMs: 1, Buckets: 1}})
		wantEqual(t, "the batch ID", got.Runs[0].BatchID, run.BatchID)
		wantEqual(t, "the run", []wire.RunSummary{got.Run.RunSummary, got.Recent[run.TaskID][0]}, []wire.RunSummary{got.Runs[0], got.Runs[0]})
		wantEqual(t, "the chart", got.Chart, []wire.Bucket{{From: run.TriggerTime}})
		wantEqual(t, "the notes", got.Notes, nil)
		g.open()
		wantAnswer(t, answer(), "success succeeded")
	})
}

func TestHistoryCountsStepsButNoWitness(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s := d.start(t)
		run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
			run.Logger.Info("two steps")
			return errors.Join(payStep(ctx, run, "witness:mine"),
				run.Step(ctx, "opaque", func(tx *gorm.DB) error { return tx.Exec("VALUES " + rowOfOne(d)).Error }))
		})
		wantEqual(t, "outcome", s.follow(t, run).Outcome, protocol.Succeeded)
		wantEqual(t, "rows after the seals", len(d.column(t, "SELECT step FROM nacron_step")), 2)
		d.exec(t, "INSERT INTO nacron_step SELECT env, trigger_time, task_id, part, shard, 'witness:"+strings.Repeat("A", 26)+
			"', attempt, finished_at FROM nacron_step WHERE step = 'opaque'")
		var shard wire.ShardDetail
		eventually(t, "the log", func() bool {
			shard = s.history(t, wire.History{Run: run.BatchID}).Run.Shards[0]
			return strings.Contains(shard.Attempts[0].Log, "two steps")
		})
		wantEqual(t, "steps", shard.Steps, 2)
	})
}

func rowOfOne(d *database) string {
	if d.name == "mysql" {
		return "ROW(1)"
	}
	return "(1)"
}

func TestReadsOfTheHistoryLeaveHandlersTheirConnections(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		db := d.open(t)
		pool, atOnce := must(db.DB()), int64(1)
		if d.isSQLite() { // its handlers take turns, and do not count on the pool's size
			atOnce = 2
		}
		pool.SetMaxOpenConns(3)
		l := wire.OpenLocal(d.prepare(t, using(db)).Local())
		// With every connection taken, each read that has got past the queue waits in the pool.
		pool.SetMaxOpenConns(1)
		taken, before := must(pool.Conn(t.Context())), pool.Stats().WaitCount
		var readers sync.WaitGroup
		for range atOnce {
			readers.Go(func() { _, _ = l.History(t.Context(), wire.History{}) })
		}
		eventually(t, "the first reads", func() bool { return pool.Stats().WaitCount == before+atOnce })
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := l.History(ctx, wire.History{})
		wantText(t, err, "unavailable", "behind other reads")
		wantEqual(t, "reads that wait for a connection", pool.Stats().WaitCount-before, atOnce)
		_ = taken.Close()
		readers.Wait()
	})
}

func TestHistoryAndNotesAreRoutesAndCalls(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t)
	l, run := wire.OpenLocal(s.Local()), newRun("pay")
	wantAnswer(t, s.send(t, run), "success succeeded")
	wantAnswer(t, must(l.Cancel(t.Context(), wire.Cancel{BatchID: run.BatchID})), "duplicated succeeded")
	note := func(key string) wire.Notes {
		return wire.Notes{Notes: []wire.Note{{TaskID: run.TaskID, Key: key, User: strings.Repeat("u", 300), Action: "run"}}}
	}
	status, body := do(s.request(wire.NotesPath, note("a")))
	wantEqual(t, "the answer", []any{status, string(body)}, []any{http.StatusOK, "{}\n"})
	must(l.Notes(t.Context(), note("b")))

	query := wire.History{Run: run.BatchID, Notes: &wire.NotesQuery{Limit: 5}}
	remote, called := s.history(t, query), must(l.History(t.Context(), query))
	called.Now = remote.Now
	wantEqual(t, "the answer to a call", called, remote)
	wantEqual(t, "the history", []any{remote.Run.Outcome, len(remote.Notes), len(remote.Notes[0].User)}, []any{protocol.Succeeded, 2, 255})
	staging := d.start(t, func(c *executor.Config) { c.Env = "staging" }).history(t, query)
	wantEqual(t, "what another environment sees", []any{staging.Run == nil, len(staging.Notes)}, []any{true, 0})

	bare := must(executor.New(executor.Config{Env: "prod", Secret: secret, BroadcastOnly: true}))
	for _, path := range []string{wire.HistoryPath, wire.NotesPath} {
		for want, r := range map[string]*http.Request{
			"bad_signature": signed("another", http.MethodPost, s.url+path, []byte("{}")),
			"wrong_env":     s.request(path, json.RawMessage(`{"env": "staging"}`)),
			"malformed":     s.request(path, json.RawMessage(`{"notes": 1}`)),
			"unsupported":   signed(secret, http.MethodPost, serve(t, bare)+path, []byte("{}")),
		} {
			_, body := do(r)
			wantText(t, string(body), `"code":"`+want+`"`)
		}
	}
}
