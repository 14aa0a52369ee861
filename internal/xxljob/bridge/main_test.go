// Database servers and the race detector are better served by the usual number of tests at once.
//go:build !integration && !race

package bridge

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for the clock, so the number of cores is no guide. A -parallel that is given still wins.
	_ = flag.Set("test.parallel", "8") // the flag exists in every test binary
	m.Run()
}
