//go:build integration

package sqlstore

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// benchEnd is the instant of the latest run.
const benchEnd = 1_798_761_600_000

// million is that many outcomes, and as many attempts.
var million = []sown{
	{rows: 100_000, taskID: "'stopped'", instant: "1798761600000 - 400000000 + i * 1000"},
	{rows: 200_000, taskID: "'second'", instant: "1798761600000 - i * 1000", failed: "i = 199000"},
	{rows: 400_000, taskID: "CONCAT('hourly', i % 100000)", instant: "1798761600000 - i * 36"},
	{rows: 100_000, taskID: "CONCAT('minute', i % 200)", instant: "1798761600000 - i * 300"},
	{rows: 100_000, taskID: "'child'", instant: "1798761600000 - i * 1000", part: "CONCAT('#child-', i * 7919 % 100003)", failed: "i = 99000"},
	{rows: 100_000, taskID: "'wide'", instant: "1798761600000 - (i - i % 1000) * 600", shard: "i % 1000", shardTotal: 1000},
}

type benchQuery struct {
	name string
	wire.History
}

func benchQueries() []benchQuery {
	const hour = 3_600_000
	recent := func(prefix string) wire.History {
		q := &wire.RecentQuery{Count: wire.MaxRecentRuns}
		for i := range wire.MaxRecentTasks {
			q.TaskIDs = append(q.TaskIDs, fmt.Sprint(prefix, i))
		}
		return wire.History{Recent: q}
	}
	runs := func(taskID string, to int64, limit int, o protocol.Outcome) wire.History {
		return wire.History{Runs: &wire.RunsQuery{TaskID: taskID, From: 1, To: to, Limit: limit, Outcome: o}}
	}
	chart := func(taskID string, hours int64) wire.History {
		return wire.History{Chart: &wire.ChartQuery{TaskID: taskID, From: benchEnd + 1 - hours*hour, StepMs: hours * hour / 60, Buckets: 60}}
	}
	return []benchQuery{
		{"recent", recent("minute")}, {"recent-few", recent("hourly")},
		{"page", runs("second", 0, 50, "")}, {"page-deep", runs("second", benchEnd-50*hour, 50, "")}, {"page-stopped", runs("stopped", 0, 50, "")},
		{"page-1000", runs("second", 0, 1000, "")}, {"page-child", runs("child", benchEnd-20*hour, 50, "")},
		{"page-child-1000", runs("child", 0, 1000, "")}, {"page-wide", runs("wide", 0, 50, "")},
		{"failed", runs("second", 0, 50, protocol.Failed)}, {"failed-child", runs("child", 0, 50, protocol.Failed)},
		{"run", wire.History{Run: fmt.Sprint("second@", benchEnd)}}, {"run-wide", wire.History{Run: fmt.Sprint("wide@", benchEnd)}},
		{"chart-hour", chart("second", 1)}, {"chart-day", chart("second", 24)}, {"chart-child", chart("child", 24)},
		{"chart-stopped", chart("stopped", 24)}, {"chart-wide", chart("wide", 24)}, {"chart-all", chart("", 24)},
	}
}

// BenchmarkHistory takes some minutes to fill each database.
func BenchmarkHistory(b *testing.B) {
	for _, server := range testservers.Databases(b) {
		b.Run(server.Name, func(b *testing.B) {
			l := openForBench(b, server.Dialector(server.Create(b)))
			fill(b, l)
			for _, q := range benchQueries() {
				b.Run(q.name, func(b *testing.B) {
					for b.Loop() {
						if _, err := history.Read(b.Context(), l.History(), q.History); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}

func openForBench(t testing.TB, dialector gorm.Dialector) *Store {
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	if err != nil {
		t.Fatal(err)
	}
	l, err := Open(t.Context(), db, nil, ledger.Config{Env: "prod", Retention: 7 * 24 * time.Hour, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.db.Pool.Close() })
	return l
}

func fill(t testing.TB, l *Store) {
	sow(t, l, million...)
	analyze := "ANALYZE nacron_batch, nacron_attempt, nacron_request"
	if l.db.Host.Name() == "mysql" {
		analyze = "ANALYZE TABLE nacron_batch, nacron_attempt, nacron_request"
	}
	if _, err := l.db.Pool.ExecContext(t.Context(), analyze); err != nil {
		t.Fatal(err)
	}
}
