//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	warmUp   = flag.Duration("warm-up", 10*time.Second, "how long a load runs before it is measured")
	measured = flag.Duration("window", 30*time.Second, "how long it is measured")
	onlyMain = flag.Bool("main", false, "run only the main scenarios, with the default settings")
	scale    = flag.Float64("scale", 1, "multiplies the numbers of timers and of some tasks, to try a scenario out")
)

func scaled(n int) int { return max(1, int(float64(n)**scale)) }

// mainOrAll returns the main cases of a scenario, and the others unless only those are asked for.
func mainOrAll[T any](main []T, others ...T) []T {
	if *onlyMain {
		return main
	}
	return append(main, others...)
}

type scenario struct {
	name string
	run  func(*testing.T)
}

// suite carries what one scenario has found to those that need it.
type suite struct {
	*rig
	// workers is the floor's best concurrency.
	workers int
	// sustained is the rate with every setting at its default, over HTTP.
	sustained int
	rows      [][2]string
}

// report adds a row to the table at the end. A figure that misses its target fails nothing: a lost run does.
func (s *suite) report(t *testing.T, measure, format string, args ...any) {
	t.Helper()
	s.rows = append(s.rows, [2]string{measure, fmt.Sprintf(format, args...)})
	t.Logf("%s: "+format, append([]any{measure}, args...)...)
}

func Test(t *testing.T) {
	s := &suite{rig: newRig(t), workers: 128, sustained: *fixedRate}
	main := []scenario{{"floor", s.measureFloor}, {"rate", s.measureRates}, {"lateness", s.measureLateness}, {"trips", s.measureTrips},
		{"distance", s.measureDistance}, {"timers", s.measureTimers}, {"deadlines", s.measureTimerLateness}, {"river", s.measureRiver}}
	others := []scenario{{"memory", s.measureMemory}, {"start", s.measureStart}, {"burst", s.measureBurst}, {"spread", s.measureSpread},
		{"tasks", s.scaleTasks}, {"serve", s.scaleCommand}, {"dispatchers", s.scaleDispatchers}, {"ledger", s.scaleLedger}, {"overload", s.measureOverload},
		{"waiting", s.scaleWaiting}, {"workflows", s.measureWorkflows}, {"million", s.measureMillion}, {"soak", s.soak}}
	for _, scenario := range mainOrAll(main, others...) {
		t.Run(scenario.name, scenario.run)
	}
	fmt.Println("\n| measure | result |\n|---|---|")
	for _, row := range s.rows {
		fmt.Printf("| %s | %s |\n", row[0], row[1])
	}
}
