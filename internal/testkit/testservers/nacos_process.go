package testservers

import (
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
	*testproc.Process
}

// StartNacos starts a private Nacos 2 on free ports, and kills it when the test ends.
func StartNacos(t testing.TB) *NacosServer {
	t.Helper()
	s := &NacosServer{t: t, version: "v2", port: FreeNacosPort(t), dir: t.TempDir()}
	s.Start()
	return s
}

// Config returns a config for the server's public namespace.
func (s *NacosServer) Config() nacos.Config {
	return nacos.Config{Addr: loopback(s.port)}
}

// Start starts the server again, on the same ports and data, and waits until it is ready.
func (s *NacosServer) Start() {
	s.t.Helper()
	s.Launch()
	s.Await()
}

// Launch is Start without the wait.
func (s *NacosServer) Launch() {
	s.t.Helper()
	if s.Process != nil && !s.Exited() {
		s.t.Fatal("this Nacos is running already")
	}
	env := []string{"AUTH=" + strconv.FormatBool(s.version == "v3")}
	s.Process = testproc.Start(s.t, "Nacos", env, launcher(s.t), "start", s.version, strconv.Itoa(s.port), s.dir)
}

// Await waits until a server that has been launched is ready.
func (s *NacosServer) Await() {
	s.t.Helper()
	for began := time.Now(); !strings.Contains(s.Output(), "NACOS READY"); time.Sleep(100 * time.Millisecond) {
		if s.Exited() || time.Since(began) > startTimeout {
			s.t.Fatalf("Nacos was not ready after %v; exited: %t", time.Since(began).Round(time.Second), s.Exited())
		}
	}
}

func launcher(t testing.TB) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	must(t, err)
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "scripts", "nacos-server", "run")
}
