package testservers

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// MySQLServer is a database that one test may stop, kill and start again. It has its default durability.
type MySQLServer struct {
	Database
	*testproc.Process
	t       testing.TB
	program string
	args    []string
	data    string
}

// StartMySQL starts a private server: the MySQL that scripts/servers has installed, or else MariaDB.
func StartMySQL(t testing.TB, options ...string) *MySQLServer {
	t.Helper()
	dir, addr := t.TempDir(), testproc.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	account, err := user.Current()
	must(t, err)
	s := &MySQLServer{t: t, data: filepath.Join(dir, "data"), program: filepath.Join(cacheDir(), "mysql", "bin", "mysqld"),
		Database: Database{Name: "mysql", AdminDSN: "nacron:nacron@tcp(" + addr + ")/"},
		args:     []string{"--no-defaults", "--user=" + account.Username, "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}}
	initialize := exec.Command(s.program, append(s.args, "--initialize-insecure")...)
	if _, err := os.Stat(s.program); err != nil {
		s.Name, s.program = "mariadb", "/usr/sbin/mariadbd"
		initialize = exec.Command("mariadb-install-db", append(s.args, "--force", "--skip-test-db")...)
	}
	if output, err := initialize.CombinedOutput(); err != nil {
		t.Fatalf("initialising %s: %v; %s\n%s", s.Name, err, howToRun, output)
	}
	const grants = "SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS nacron@'127.0.0.1' IDENTIFIED BY 'nacron';\nGRANT ALL ON *.* TO nacron@'127.0.0.1' WITH GRANT OPTION;\n"
	must(t, os.WriteFile(filepath.Join(dir, "init.sql"), []byte(grants), 0o600))
	s.args = append(s.args, "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "s"), "--loose-mysqlx=OFF",
		"--init-file="+filepath.Join(dir, "init.sql"), "--skip-name-resolve", "--max-connections=500", "--character-set-server=utf8mb4")
	s.args = append(s.args, options...)
	s.Start()
	return s
}

// Start starts the server on its port and data, and waits until it is ready.
func (s *MySQLServer) Start() {
	s.t.Helper()
	s.Process = testproc.Start(s.t, s.Name, nil, s.program, s.args...)
	s.Await("ready for connections")
}

// cacheDir is where the scripts install the servers.
func cacheDir() string {
	return cmp.Or(os.Getenv("NACRON_TEST_CACHE"), filepath.Join(os.Getenv("HOME"), ".cache", "nacron-test"))
}
