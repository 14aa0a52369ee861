// Package routing owns the choice of an instance for a run, and of dispatchers for a task. It does no I/O, and of
// this module imports only internal/task.
package routing

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/task"
)

// Target is an instance that can be picked.
type Target struct {
	URL    string
	Weight float64
}

// Pick returns the index of the target for a task's run. turn counts the task's runs. targets must not be empty.
func Pick(route task.Route, taskID string, turn uint64, targets []Target, random *rand.Rand) int {
	switch route {
	case task.RouteFirst:
		return 0
	case task.RouteLast:
		return len(targets) - 1
	case task.RouteRandom:
		return random.IntN(len(targets))
	case task.RouteWeighted:
		return weighted(targets, random)
	case task.RouteHash:
		best := 0
		for i, target := range targets {
			if Score(taskID, target.URL) > Score(taskID, targets[best].URL) {
				best = i
			}
		}
		return best
	default:
		// Tasks start at different places, or those that fire together would all go to one instance.
		return int((xxhash.Sum64String(taskID)>>1 + turn) % uint64(len(targets)))
	}
}

func weighted(targets []Target, random *rand.Rand) int {
	total := 0.0
	for _, target := range targets {
		total += target.Weight
	}
	point := random.Float64() * total
	for i, target := range targets {
		if point -= target.Weight; point < 0 {
			return i
		}
	}
	return len(targets) - 1
}

// Score is a rendezvous hash: ordered by it, the members keep their order for a key when one joins or leaves.
// Dispatchers of different releases must agree on it.
func Score(key, member string) uint64 { return xxhash.Sum64String(key + "\x00" + member) }
