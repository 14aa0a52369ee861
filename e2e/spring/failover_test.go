//go:build integration && unix

package spring

import (
	"database/sql"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// job is a run of a task of its own, with no retry.
type job struct{ task, body string }

func newJob(task, handler, params string, timeoutMs int) job {
	return job{task, fmt.Sprintf(`{"batchId": "%s@%d", "taskId": %[1]q, "triggerTime": %[2]d, "executorMethod": %q, "params": %s, "timeoutMs": %d}`,
		task, time.Now().UnixMilli()-1000, handler, params, timeoutMs)}
}

func (n *node) send(j job) map[string]any {
	return (&world{secret: n.secret, addrs: []string{n.addr}}).call(0, "trigger", j.body)
}

func (n *node) count(t *testing.T, query string) (found int) {
	t.Helper()
	must(t, n.db.QueryRow(query).Scan(&found))
	return found
}

// begin returns once the run has an attempt.
func (n *node) begin(t *testing.T, j job) job {
	t.Helper()
	go n.send(j)
	testproc.Eventually(t, "an attempt", func() bool { return n.count(t, "SELECT COUNT(*) FROM nacron_attempt WHERE task_id = '"+j.task+"'") > 0 })
	return j
}

// wantDone checks that the run succeeds once, after a first attempt that has ended with the failure.
func (n *node) wantDone(t *testing.T, j job, failure string) {
	t.Helper()
	var answer map[string]any
	testproc.Eventually(t, "an outcome of "+j.task, func() bool { answer = n.send(j); return answer["outcome"] != nil })
	rows := n.count(t, "SELECT COUNT(*) FROM conformance_rows WHERE batch_id LIKE '"+j.task+"@%'")
	var first string
	must(t, n.db.QueryRow("SELECT failure FROM nacron_attempt WHERE attempt = 1 AND task_id = '"+j.task+"'").Scan(&first))
	if answer["outcome"] != "succeeded" || rows != 1 || first != failure {
		t.Errorf("%s is answered %v, has %d rows, and its first attempt has the failure %q", j.task, answer, rows, first)
	}
}

func TestTheStarterFollowsThePrimary(t *testing.T) {
	t.Parallel()
	pair := testservers.StartMySQLPair(t)
	n := startNode(t, testjava.Boot2, pair.Database)
	n.db.SetMaxIdleConns(0)
	caught := []job{n.begin(t, newJob("outcome", "conformanceWrite", `{"sleepMs": 2000}`, 0)),
		n.begin(t, newJob("step", "conformanceSteps", `{"delayMs": 2000, "steps": ["a"]}`, 0))}
	pair.Demote()
	fresh := newJob("fresh", "conformanceWrite", "{}", 0)
	if answer := n.send(fresh); answer["reason"] != "database" {
		t.Errorf("a read-only database gives %v", answer)
	}
	time.Sleep(3 * time.Second)
	pair.Promote()
	n.wantDone(t, fresh, "")
	for _, j := range caught {
		n.wantDone(t, j, "interrupted")
	}
	testproc.Eventually(t, "the connections to the old primary are dropped", func() bool { return pair.Stale() == 0 })

	pair.Follow()
	// Its first attempt waits for the table, and so for a statement's answer, with no timeout.
	gate, err := n.db.Conn(t.Context())
	must(t, err)
	_, err = gate.ExecContext(t.Context(), "LOCK TABLES conformance_rows READ")
	must(t, err)
	waiting := n.begin(t, newJob("waiting", "conformanceWrite", "{}", 0))
	pair.CatchUp()
	frozen := pair.Primary
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Kill()
	failed := time.Now()
	pair.Promote()
	n.wantDone(t, newJob("later", "conformanceWrite", "{}", 0), "")
	n.wantDone(t, waiting, "interrupted")
	t.Log("all runs had succeeded after", time.Since(failed).Round(100*time.Millisecond))
}

func TestTheStarterSpendsNoRetryOnATimeoutWhileTheDatabaseIsSilent(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)
	dsn := server.Create(t)
	address := testservers.NewAddress(t, testservers.AddrOf(dsn))
	n := startNodeVia(t, testjava.Boot2, server, dsn, testjava.DataSource(t, testservers.Via(dsn, address.Addr))...)
	n.begin(t, newJob("limited", "conformanceWrite", `{"sleepMs": 60000}`, 3000))
	testproc.Eventually(t, "its transaction", func() bool { return n.count(t, advisoryLocks) == 1 })
	thaw := address.Freeze()
	defer thaw()
	n.Await("database is away")
	thaw()
	const ended = "SELECT COUNT(*) FROM nacron_attempt WHERE failure "
	testproc.Eventually(t, "the attempt's end", func() bool { return n.count(t, ended+"<> ''") == 1 })
	if n.count(t, ended+"= 'interrupted' AND error LIKE '%was away%'") != 1 {
		t.Error("the timeout has spent a retry")
	}
}

const advisoryLocks = "SELECT COUNT(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()"

func TestTheStarterBehindPgBouncer(t *testing.T) {
	t.Parallel()
	const size = 6
	server := testservers.Postgres(t)
	dsn := server.Create(t)
	pooled := testservers.StartPgBouncer(t, dsn, size)
	cutOff := testservers.NewAddress(t, testservers.AddrOf(pooled))
	args := testjava.DataSource(t, testservers.Via(pooled, cutOff.Addr))

	neighbour, err := sql.Open(server.Driver(), pooled)
	must(t, err)
	defer neighbour.Close()
	// The handlers ask for another level than this, which must not stay on the session either.
	direct, err := sql.Open(server.Driver(), dsn)
	must(t, err)
	defer direct.Close()
	_, err = direct.Exec("ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'repeatable read'")
	must(t, err)
	wantNothingLeft := func() {
		t.Helper()
		const leftovers = `SELECT COALESCE(STRING_AGG(name, ' '), '') FROM (
			SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'TimeZone', 'DateStyle', 'client_encoding',
				'transaction_isolation', 'transaction_read_only', 'transaction_deferrable', 'extra_float_digits')
			UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) found`
		for range size - 1 { // each takes another of the pooler's connections
			tx, err := neighbour.Begin()
			must(t, err)
			defer tx.Rollback() //nolint:errcheck // it has only read
			var found string
			if must(t, tx.QueryRow(leftovers).Scan(&found)); found != "" {
				t.Errorf("another client has inherited: %s", found)
			}
		}
	}

	n := startNodeVia(t, testjava.Boot2, server, dsn, append([]string{args[0] + "&prepareThreshold=0"}, args[1:]...)...)
	var senders sync.WaitGroup
	for i := range 12 {
		senders.Go(func() { n.send(newJob(fmt.Sprint("plain", i), "conformanceWrite", "{}", 0)) })
	}
	senders.Wait()
	n.wantDone(t, newJob("steps", "conformanceSteps", `{"steps": ["a"]}`, 0), "")
	if answer := n.send(newJob("slow", "conformanceWrite", `{"sleepMs": 60000}`, 300)); answer["reason"] != "timeout" {
		t.Errorf("a handler that outlasts its timeout gives %v", answer)
	}
	wantNothingLeft()

	// A Go executor takes over from it while it is cut off, and ends its transaction.
	taken := n.begin(t, newJob("taken", "conformanceWrite", `{"sleepMs": 1000}`, 0))
	testproc.Eventually(t, "its transaction", func() bool { return n.count(t, advisoryLocks) == 1 })
	thaw := cutOff.Freeze()
	defer thaw()
	w := newWorldOn(t, server, pooled, n.secret)
	(&node{addr: w.addrs[0], secret: w.secret, db: n.db}).wantDone(t, taken, "lost")
	if left := n.count(t, advisoryLocks); left != 0 {
		t.Errorf("%d transactions are still open", left)
	}
	thaw()

	host, port, _ := net.SplitHostPort(testproc.FreeAddr(t))
	preparing := testjava.Boot2.Node(t, "a node that prepares", []string{"NACRON_SECRET=secret"},
		append(args, "--server.address="+host, "--server.port="+port, "--nacron.env="+env)...)
	if preparing.Wait() == 0 || !strings.Contains(preparing.Output(), "add prepareThreshold=0") {
		t.Error("a driver that prepares statements is not refused")
	}
}
