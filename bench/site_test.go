//go:build bench && linux

package bench

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/bench/shop"
	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	secret = "the-benchmarks-secret"
	// tasksPerList keeps each list well under Nacos's size limit.
	tasksPerList = 10_000
)

// site is one scenario's own schema, Nacos namespace and processes. Its DSN has no option that bears on speed.
type site struct {
	*rig
	t              *testing.T
	dsn, namespace string
	db             *sql.DB
	client         *nacos.Client
	dataIDs        []string
	programs       []*program
	// hasty is for a load that may be too much. A run that is over a second late then counts as lost.
	hasty bool
}

func (r *rig) newSite(t *testing.T) *site {
	s := &site{rig: r, t: t, dsn: r.server.Create(t), namespace: rand.Text()}
	s.db = must(sql.Open(r.server.Driver(), s.dsn))
	s.client = must(nacos.Connect(t.Context(), nacos.Config{Addr: r.nacosAddr, Namespace: s.namespace, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _, _ = s.db.Close(), s.client.Close() })
	s.exec(shop.Tables[r.server.Name])
	return s
}

func (s *site) exec(statement string, args ...any) { must(s.db.Exec(statement, args...)) }

func (s *site) count(query string, args ...any) (n int) {
	must(0, s.db.QueryRow(query, args...).Scan(&n))
	return n
}

func (s *site) start(path string, args ...string) *program {
	p := &program{addr: testproc.FreeAddr(s.t)}
	p.Process = testproc.Start(s.t, strings.Join(args, " "), []string{"NACRON_SECRET=" + secret, "TMPDIR=" + s.t.TempDir()}, path,
		append([]string{"-listen", p.addr, "-nacos", s.nacosAddr, "-namespace", s.namespace}, args...)...)
	s.programs = append(s.programs, p)
	p.Await("serving")
	return p
}

func (s *site) executor(args ...string) *program {
	return s.start(s.node, append([]string{"-dsn", s.dsn}, args...)...)
}

// dispatcher follows the lists that have been published.
func (s *site) dispatcher(args ...string) *program {
	return s.start(s.node, append([]string{"-dispatch", "-data-ids", strings.Join(s.dataIDs[1:], ",")}, args...)...)
}

// publish spreads the entries over as many lists as they need. defaults are further fields for all of them.
func (s *site) publish(defaults string, entries []string) {
	s.dataIDs = nil
	for some := range slices.Chunk(entries, tasksPerList) {
		s.dataIDs = append(s.dataIDs, fmt.Sprintf("list-%d.yaml", len(s.dataIDs)))
		s.dataIDs[0] = "schedule-tasks-bench.yaml"
		s.publishList(s.dataIDs[len(s.dataIDs)-1], defaults, some)
	}
}

func (s *site) publishList(dataID, defaults string, entries []string) {
	list := "defaults: {executorService: shop, executorMethod: work, timezone: UTC, " + defaults + "}\ntasks:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"
	testproc.Eventually(s.t, dataID+" is published", func() bool { return s.client.Publish(s.t.Context(), "", dataID, []byte(list)) == nil })
}

// tasks returns n entries, each with the fields that more gives it.
func tasks(n int, more func(i int) string) []string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = fmt.Sprintf("taskId: task-%06d, %s", i, more(i))
	}
	return entries
}

func everySecond(int) string { return "cron: '* * * * * ?'" }

// awaitKnown waits until the dispatcher holds n tasks, and the ledger has each one's schedule.
func (s *site) awaitKnown(d *program, n int) {
	s.await("the tasks are known", func() int {
		return 2*n - get[dispatcher.Status](d, "/status").Tasks - s.count("SELECT COUNT(*) FROM nacron_task WHERE revision > 0 AND source <> ''")
	})
}

// await waits until left is 0 or less, for as long as it keeps falling.
func (s *site) await(what string, left func() int) {
	s.t.Helper()
	least := left()
	for progressAt := time.Now(); least > 0; time.Sleep(200 * time.Millisecond) {
		if n := left(); n < least {
			least, progressAt = n, time.Now()
		} else if time.Since(progressAt) > testproc.Patience {
			s.t.Fatalf("waited until %s, and %d are left", what, n)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
