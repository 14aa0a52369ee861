//go:build integration

package xxljob

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// nacron is the built program.
var nacron string

func TestMain(m *testing.M) {
	// The tests mostly wait for the clock, so the number of cores is no guide. A -parallel that is given still wins.
	_ = flag.Set("test.parallel", "6") // the flag exists in every test binary
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if err := checkIsolation(); err != nil {
		return 1, fmt.Errorf("XXL-JOB executors listen on every interface and accept scripts, and %w: run scripts/test or "+
			"scripts/servers as root, with no outside server (see docs/internals/testing.md)", err)
	}
	dir, err := os.MkdirTemp("", "nacron-xxljob-")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	if nacron, err = testproc.Build(dir, "github.com/nacron/nacron/cmd/nacron"); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

// checkIsolation wants the network namespace that scripts/servers has made, with nothing but loopback.
func checkIsolation() error {
	if own, err := os.Readlink("/proc/self/ns/net"); err != nil || own != os.Getenv("NACRON_TEST_NETWORK") {
		return errors.New("the tests have no network namespace of their own")
	}
	links, err := net.Interfaces()
	for _, link := range links {
		// A kernel may give every namespace a tunnel device that is down.
		if link.Flags&net.FlagLoopback == 0 && link.Flags&net.FlagUp != 0 {
			return fmt.Errorf("this network has the interface %s", link.Name)
		}
	}
	return err
}
