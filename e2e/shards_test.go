//go:build integration

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestShardsTouchEachRowOnceAndTheirChildOutlivesTheDispatchers(t *testing.T) {
	t.Parallel()
	const rows, shards = 100_000, 8
	s := newSite(t, testservers.Nacos2(t))
	s.exec("CREATE TABLE items (id INT PRIMARY KEY, touches INT NOT NULL DEFAULT 0)")
	s.exec(`INSERT INTO items (id) WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
		SELECT a.i * 1000 + b.i FROM n a, n b WHERE a.i * 1000 < ?`, rows)
	s.exec("INSERT INTO counters VALUES ('gate', 2)")
	reports := newSite(t, s.nacos)
	reports.secret = s.secret
	reports.exec("CREATE TABLE children (trigger_time BIGINT, parent VARCHAR(400), results TEXT)")

	// With startAt, the run is made up however long the dispatchers take to see the list.
	instant := time.Now().UTC().Truncate(time.Second).Add(-time.Second)
	s.publish(fmt.Sprintf(`tasks:
  - {taskId: settle, executorService: %s, executorMethod: touchItems, params: {rows: %d}, timeoutMs: 0,
     at: %s, startAt: %s, shards: %d, maxParallel: 4, children: [report]}
  - {taskId: report, executorService: reports, executorMethod: noteParent}`,
		service, rows, instant.Format(time.RFC3339), instant.Add(-time.Hour).Format(time.RFC3339), shards))
	workers := []server{s.worker(), s.worker()}
	dispatchers := []server{s.serve(), s.serve()}

	// Two shards commit. The next four stop at the gate with their rows written, and all die there.
	committed := func(n int) {
		t.Helper()
		testproc.Eventually(t, fmt.Sprint(n, " shards have committed"), func() bool {
			return query[int](s, "SELECT COUNT(*) FROM nacron_batch WHERE task_id = 'settle' AND outcome = 'succeeded'") == n
		})
	}
	committed(2)
	testproc.Eventually(t, "six shards have written", func() bool {
		return len(linesWith(workers[0].Output()+workers[1].Output(), "touched settle@")) == 6
	})
	for _, p := range workers {
		s.worker()
		p.Kill()
	}
	s.exec("UPDATE counters SET n = ? WHERE name = 'gate'", shards)
	committed(shards)
	if touches := query[[]struct{ Touches, N int }](s, "SELECT touches, COUNT(*) n FROM items GROUP BY touches"); len(touches) != 1 ||
		touches[0].Touches != 1 || touches[0].N != rows {
		t.Errorf("the rows were touched %+v", touches)
	}
	if moved := query[int](s, "SELECT COUNT(*) FROM nacron_batch WHERE task_id = 'settle' AND attempt > 1"); moved < 4 {
		t.Errorf("%d shards were taken over, want the four that were killed", moved)
	}

	// The child's service has no instance yet, so these dispatchers cannot have handed the child over.
	for _, p := range dispatchers {
		p.Kill()
	}
	reports.worker("--service=reports")
	s.serve()
	s.serve()
	type child struct {
		TriggerTime     int64
		Parent, Results string
	}
	const pending = "SELECT COUNT(*) FROM nacron_pending"
	testproc.Eventually(t, "the child has run, and neither ledger has anything left to do", func() bool {
		return query[int](reports, "SELECT COUNT(*) FROM children") > 0 && query[int](s, pending)+query[int](reports, pending) == 0
	})
	var results []string
	for i := range shards {
		results = append(results, fmt.Sprintf("[%d,%d]", i, rows/shards))
	}
	want := child{instant.UnixMilli(), fmt.Sprint("settle@", instant.UnixMilli()), "[" + strings.Join(results, ",") + "]"}
	if got := query[[]child](reports, "SELECT * FROM children"); !slices.Equal(got, []child{want}) {
		t.Errorf("the child's runs are %+v, want %+v", got, want)
	}
}
