//go:build integration

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// checkNoListener takes programs that have printed their process ID.
func checkNoListener(t *testing.T, programs ...*testproc.Process) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Log("only on Linux does this test see what a process listens on")
		return
	}
	own, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	if len(listeners(t, "self")) == 0 {
		t.Fatal("the test does not see its own listener")
	}
	for _, p := range programs {
		_, pid, _ := strings.Cut(awaitLine(t, p, "running pid="), "pid=")
		if found := listeners(t, pid); len(found) > 0 {
			t.Errorf("process %s listens on %q", pid, found)
		}
	}
}

// listeners returns a process's listening TCP addresses, as the kernel writes them.
func listeners(t *testing.T, pid string) (found []string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("/proc", pid, "fd", "*"))
	if len(files) == 0 {
		t.Fatalf("process %s shows no open file", pid)
	}
	open := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file) // it may have been closed since
		open[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		rows, _ := os.ReadFile(filepath.Join("/proc", pid, "net", table)) // a machine may have no IPv6
		for row := range strings.Lines(string(rows)) {
			const address, state, inode, listening = 1, 3, 9, "0A"
			if f := strings.Fields(row); f[state] == listening && open["socket:["+f[inode]+"]"] {
				found = append(found, f[address])
			}
		}
	}
	return found
}
