//go:build integration

package redisstore

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestHistoryKeepsToItsBounds(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := testservers.Redis(t)
	client := server.Client(t)
	s, err := Open(t.Context(), client, server.Prefix, true, ledger.Config{Env: "test", Retention: time.Hour, Lease: time.Hour, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	origin := time.Now().Add(-time.Minute).UnixMilli()
	for i := range int64(40) { // the tasks take turns, and only the first run fails
		def := task.Default()
		def.ID = []string{"a", "b"}[i%2]
		a, _, err := ledger.Ledger{Store: s}.Claim(t.Context(), protocol.NewTrigger(def, origin+i), protocol.BatchID{TaskID: def.ID, TriggerTime: origin + i}, false, time.Minute)
		check(err)
		a.Perform(func(context.Context) error { return map[int64]error{0: errors.New("on purpose")}[i] })
	}
	small := past{conn: s.conn, listed: 3, chartTasks: 2, chartRecords: 20}
	read := func(h wire.History) wire.HistoryAnswer {
		answer, err := history.Read(t.Context(), small, h)
		check(err)
		return answer
	}

	q := wire.RunsQuery{TaskID: "a", Outcome: protocol.Failed, Limit: 10}
	first := read(wire.History{Runs: &q})
	q.Before = first.Next
	if second := read(wire.History{Runs: &q}); len(first.Runs) != 0 || len(second.Runs) != 1 || second.Runs[0].TriggerTime != origin || second.Next != "" {
		t.Errorf("the pages of failed runs are %+v and %+v", first, second)
	}

	for _, c := range []struct {
		taskID      string
		tasks, runs int
		from        int64
	}{{"a", 2, 10, 19}, {"", 2, 10, 30}, {"", 1, 0, 100}} {
		small.chartTasks = c.tasks
		got := read(wire.History{Chart: &wire.ChartQuery{TaskID: c.taskID, From: origin, StepMs: 100, Buckets: 1}})
		if got.ChartFrom != origin+c.from || got.Chart[0].Succeeded != c.runs {
			t.Errorf("%+v: got %+v from %d", c, got.Chart, got.ChartFrom-origin)
		}
	}

	check(s.Note(t.Context(), []wire.Note{{TaskID: "a", Key: "k", Action: "run"}}))
	for _, key := range []string{"notes", "notes:a", "noted:a@k"} {
		if left := client.PTTL(t.Context(), s.prefix+key).Val(); left <= 0 || left > time.Hour {
			t.Errorf("the key %s expires in %s", key, left)
		}
	}
}
