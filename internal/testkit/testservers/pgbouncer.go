//go:build unix

package testservers

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// StartPgBouncer puts a private PgBouncer in transaction mode before a DSN of [Database.Create], and returns a DSN that
// goes through it and keeps no prepared statements. It opens up to size connections to the server.
func StartPgBouncer(t testing.TB, dsn string, size int) string {
	t.Helper()
	program := filepath.Join(cacheDir(), "debian", "pgbouncer")
	if _, err := os.Stat(program); err != nil {
		t.Fatal("PgBouncer is not installed: " + howToRun)
	}
	address, err := url.Parse(dsn)
	if err != nil {
		t.Fatal("the DSN for PgBouncer is no URL")
	}
	dir, addr := postgresDir(t), testproc.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	password, _ := address.User.Password()
	writeFiles(t, dir, map[string]string{
		"users": fmt.Sprintf("%q %q\n", address.User.Username(), password),
		"ini": fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %s\nunix_socket_dir =\n"+
			"auth_type = scram-sha-256\nauth_file = %s/users\npool_mode = transaction\ndefault_pool_size = %d\nmax_client_conn = 500\n"+
			"ignore_startup_parameters = extra_float_digits\n", address.Hostname(), cmp.Or(address.Port(), "5432"), host, port, dir, size),
	})
	run(t, "cp", program, dir)
	command := append(handOver(t, dir), filepath.Join(dir, "pgbouncer"), filepath.Join(dir, "ini"))
	address.Host, address.RawQuery = addr, "sslmode=disable&default_query_exec_mode=exec"
	start := func() *testproc.Process { return testproc.Start(t, "pgbouncer", nil, command[0], command[1:]...) }
	process := start()
	process.Await("process up")
	// Version 1.18 can crash when a client is killed as it cancels a query. A service manager would start it again.
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			if process.Exited() && t.Context().Err() == nil {
				t.Log("PgBouncer has ended, and is started again")
				process = start()
			}
		}
	})
	t.Cleanup(watching.Wait)
	return address.String()
}
