//go:build integration

package e2e

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// programs is the folder of the built programs.
var programs string

func TestMain(m *testing.M) {
	// The tests mostly wait for the clock, so the number of cores is no guide. A -parallel that is given still wins.
	_ = flag.Set("test.parallel", "4") // the flag exists in every test binary
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if programs, err = os.MkdirTemp("", "nacron-e2e-"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(programs)
	for _, pkg := range []string{"cmd/nacron", "examples/orders", "examples/minimal", "e2e/programs/worker", "e2e/programs/gateway",
		"e2e/programs/replica"} {
		if _, err := testproc.Build(programs, "github.com/nacron/nacron/"+pkg); err != nil {
			return 1, fmt.Errorf("building %s: %w", pkg, err)
		}
	}
	return m.Run(), nil
}
