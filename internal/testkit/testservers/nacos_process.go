package testservers

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

// startTimeout allows for a first use, which downloads the server, on a busy machine.
const startTimeout = 5 * time.Minute

// NacosServer is a Nacos that one test may kill. Call its methods from that
// test's goroutine.
type NacosServer struct {
	t       testing.TB
	version string // as scripts/nacos-server/run takes it; v3 has the login on
	port    int
	dir     string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// StartNacos starts a private Nacos 2 on free ports, and kills it when the test ends.
func StartNacos(t testing.TB) *NacosServer {
	t.Helper()
	s := &NacosServer{t: t, version: "v2", port: FreeNacosPort(t), dir: t.TempDir()}
	t.Cleanup(s.Kill)
	s.Start()
	return s
}

// Config returns a config for the server's public namespace.
func (s *NacosServer) Config() nacos.Config {
	return nacos.Config{Addr: loopback(s.port)}
}

// Pid returns the process ID of a server that is running.
func (s *NacosServer) Pid() int { return s.cmd.Process.Pid }

// Kill ends the server as kill -9 does, and waits until it has gone.
func (s *NacosServer) Kill() {
	if s.cmd == nil {
		return
	}
	_ = s.cmd.Process.Kill() // it may have died already
	<-s.exited
	s.cmd = nil
}

// Start starts the server again, on the same ports and data, and waits until it is ready.
func (s *NacosServer) Start() {
	s.t.Helper()
	s.Launch()
	s.Await()
}

func (s *NacosServer) logPath() string { return filepath.Join(s.dir, "output.log") }

// Launch is Start without the wait.
func (s *NacosServer) Launch() {
	t := s.t
	t.Helper()
	if s.cmd != nil {
		t.Fatal("this Nacos is running already")
	}
	log, err := os.Create(s.logPath())
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(launcher(t), "start", s.version, strconv.Itoa(s.port), s.dir)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "AUTH="+strconv.FormatBool(s.version == "v3"))
	testproc.DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says why
		close(exited)
	}()
}

// Await waits until a server that has been launched is ready.
func (s *NacosServer) Await() {
	t := s.t
	t.Helper()
	deadline := time.After(startTimeout)
	for {
		output, _ := os.ReadFile(s.logPath())
		if bytes.Contains(output, []byte("NACOS READY")) {
			return
		}
		tail := output[max(0, len(output)-4000):]
		select {
		case <-time.After(100 * time.Millisecond):
		case <-s.exited:
			t.Fatalf("Nacos exited while starting:\n%s", tail)
		case <-deadline:
			t.Fatalf("Nacos was not ready after %v:\n%s", startTimeout, tail)
		}
	}
}

func launcher(t testing.TB) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("finding the module: %v", err)
	}
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "scripts", "nacos-server", "run")
}
