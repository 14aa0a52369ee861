//go:build unix

package testservers

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// PostgresServer is a database that one test may stop, kill and start again. It has its default durability.
type PostgresServer struct {
	Database
	*testproc.Process
	t       testing.TB
	command []string
	data    string
	pid     string
}

// StartPostgres starts a private server from the PostgreSQL that scripts/servers has installed.
func StartPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(installed) == 0 {
		t.Fatal("PostgreSQL is not installed: " + howToRun)
	}
	program := slices.Max(installed)
	dir := postgresDir(t)
	data, password := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	writeFiles(t, dir, map[string]string{"password": "nacron"})
	owner := handOver(t, dir)
	run(t, slices.Concat(owner, []string{filepath.Join(filepath.Dir(program), "initdb"), "--pgdata=" + data,
		"--username=nacron", "--pwfile=" + password, "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"})...)

	addr := testproc.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	s := &PostgresServer{t: t, data: data,
		Database: Database{Name: postgresName, AdminDSN: "postgres://nacron:nacron@" + addr + "/postgres?sslmode=disable"},
		command: slices.Concat(owner, []string{program, "-D", data, "-h", host, "-p", port,
			"-c", "unix_socket_directories=", "-c", "max_connections=500", "-c", "dynamic_shared_memory_type=mmap"})}
	t.Cleanup(s.freeSharedMemory)
	s.Start()
	return s
}

// Start starts the server on its port and data, and waits until it has recovered.
func (s *PostgresServer) Start() {
	s.t.Helper()
	process := testproc.Start(s.t, s.Name, nil, s.command[0], s.command[1:]...)
	s.Process, s.pid = process, ""
	s.t.Cleanup(func() {
		if s.Process == process {
			s.Kill()
		}
	})
	s.Await("ready to accept connections")
	s.pid = s.lockFile()[0]
}

// Signal sends a signal to the server and to each of its children, which are in no common process group.
func (s *PostgresServer) Signal(signal os.Signal) {
	if s.Exited() {
		return
	}
	// Halted, the server neither starts a child nor reaps one, so the list stays true.
	s.Process.Signal(syscall.SIGSTOP)
	for _, child := range s.children() {
		if process, err := os.FindProcess(child); err == nil {
			_ = process.Signal(signal) // it may have ended by itself
			_ = process.Release()
		}
	}
	s.Process.Signal(signal)
	if signal != syscall.SIGSTOP {
		s.Process.Signal(syscall.SIGCONT)
	}
}

// Kill ends the server and its children as kill -9 does, and waits until they have gone.
func (s *PostgresServer) Kill() {
	s.Signal(os.Kill)
	s.Process.Kill() // waits for the output to close, which every child holds open
}

func (s *PostgresServer) children() (pids []int) {
	if s.pid == "" {
		return nil
	}
	output, err := exec.Command("pgrep", "-P", s.pid).Output()
	if errors.Is(err, exec.ErrNotFound) {
		s.t.Errorf("listing the children of postgres: %v", err)
	}
	for field := range strings.FieldsSeq(string(output)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// freeSharedMemory removes the System V segment that a killed server leaves to its next start.
func (s *PostgresServer) freeSharedMemory() {
	const segmentLine = 6 // key and ID
	if lines := s.lockFile(); len(lines) > segmentLine {
		if segment := strings.Fields(lines[segmentLine]); len(segment) == 2 {
			_ = exec.Command("ipcrm", "-m", segment[1]).Run()
		}
	}
}

func (s *PostgresServer) lockFile() (lines []string) {
	content, _ := os.ReadFile(filepath.Join(s.data, "postmaster.pid"))
	return strings.Split(string(content), "\n")
}

// postgresDir is not t.TempDir, which the account postgres may be unable to reach.
func postgresDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "nacron-postgres.")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// handOver gives dir to the account postgres if this is root, which PostgreSQL and PgBouncer refuse. It returns what to
// put before their commands.
func handOver(t testing.TB, dir string) (owner []string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	run(t, "chown", "-R", "postgres:", dir)
	return []string{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=keep"}
}
