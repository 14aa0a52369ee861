package routing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/nacron/nacron/internal/task"
)

var three = []Target{{"a", 1}, {"b", 2}, {"c", 5}}

func TestShares(t *testing.T) {
	const picks = 30_000
	third := 1.0 / 3
	for route, want := range map[task.Route][3]float64{
		task.RouteRoundRobin: {third, third, third}, task.RouteRandom: {third, third, third}, task.RouteHash: {third, third, third},
		task.RouteWeighted: {0.125, 0.25, 0.625}, task.RouteFirst: {1, 0, 0}, task.RouteLast: {0, 0, 1},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var got [3]float64
		for i := range picks { // each is another task's first run
			got[Pick(route, fmt.Sprint("task", i), 1, three, random)] += 1.0 / picks
		}
		for i := range got {
			if math.Abs(got[i]-want[i]) > 0.01 {
				t.Errorf("%s gives the shares %.3f, want %.3f", route, got, want)
				break
			}
		}
	}
}

func TestRoundRobinTakesTurns(t *testing.T) {
	for turn := range uint64(10) {
		this, next := Pick(task.RouteRoundRobin, "t", turn, three, nil), Pick(task.RouteRoundRobin, "t", turn+1, three, nil)
		if next != (this+1)%3 {
			t.Fatalf("turn %d goes to %d, and the next to %d", turn, this, next)
		}
	}
}

func TestHashMovesOnlyTheTasksOfAnInstanceThatLeft(t *testing.T) {
	for i := range 1000 {
		id := fmt.Sprint("task", i)
		before, after := Pick(task.RouteHash, id, 1, three, nil), Pick(task.RouteHash, id, 2, three[:2], nil)
		if before != 2 && after != before {
			t.Fatalf("%s moved from %d to %d", id, before, after)
		}
	}
}

func TestScoreNeverChanges(t *testing.T) {
	if got := Score("order_timeout_close", "host-1"); got != 17212862043142249632 {
		t.Errorf("got %d: dispatchers of two releases would rank themselves differently", got)
	}
}
