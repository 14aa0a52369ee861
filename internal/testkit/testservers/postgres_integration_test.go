//go:build integration

package testservers_test

import (
	"database/sql"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// session opens one connection and runs the statements on it.
func session(t *testing.T, server testservers.Database, dsn string, statements ...string) *sql.Conn {
	t.Helper()
	db, err := sql.Open(server.Driver(), dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range statements {
		if _, err := conn.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	return conn
}

func ask(t *testing.T, conn *sql.Conn, query string, args ...any) (answer string) {
	t.Helper()
	if err := conn.QueryRowContext(t.Context(), query, args...).Scan(&answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestPostgresDatabaseIsPrivateAndDropped(t *testing.T) {
	server, outer := testservers.Postgres(t), t
	var name string
	t.Run("in use", func(t *testing.T) {
		// The transaction outlives this test, as one that fails midway leaves it.
		conn := session(outer, server, server.Create(t), "CREATE TABLE t (id INT)", "BEGIN", "INSERT INTO t VALUES (1)")
		name = ask(t, conn, "SELECT current_database()")
		other, _ := url.Parse(server.Create(t))
		other.Path = name
		if _, err := gorm.Open(server.Dialector(other.String())); err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("another test's account connects with error %v", err)
		}
	})
	if left := ask(t, session(t, server, server.AdminDSN), "SELECT COUNT(*) FROM pg_database WHERE datname = $1", name); left != "0" {
		t.Errorf("%s databases left", left)
	}
}

func TestPrivatePostgresFreezesDiesAndRecovers(t *testing.T) {
	server := testservers.StartPostgres(t)
	conn := session(t, server.Database, server.AdminDSN,
		"CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "BEGIN", "INSERT INTO t VALUES (2)")
	backend := ask(t, conn, "SELECT pg_backend_pid()")
	state := func() string {
		output, _ := exec.Command("ps", "-o", "state=", "-p", backend).Output()
		return strings.TrimSpace(string(output))
	}
	freeze := func() {
		server.Signal(syscall.SIGSTOP)
		testproc.Eventually(t, "the session's process is stopped", func() bool { return state() == "T" })
	}
	freeze()
	server.Signal(syscall.SIGCONT)
	if sum := ask(t, conn, "SELECT SUM(id) FROM t"); sum != "3" {
		t.Errorf("after the thaw the sum is %s", sum)
	}
	freeze() // so that the child cannot end by itself
	server.Kill()
	testproc.Eventually(t, "the session's process has gone", func() bool { return state() == "" || state() == "Z" })
	server.Start()
	if sum := ask(t, session(t, server.Database, server.AdminDSN), "SELECT SUM(id) FROM t"); sum != "1" {
		t.Errorf("after recovery the sum is %s, want only the committed row", sum)
	}
}
