package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap grow to twice what is in use. For a dispatcher that is mostly its task lists, which never become
// garbage. So the heap grows by at most garbageBytes, or by leastGarbagePercent where that is more: a bound that stayed
// the same however much was in use would give all the CPU to the collector.
const garbageBytes, leastGarbagePercent = 24 << 20, 20

// boundGarbage sets the collector's pace after each collection, unless the user has set it. Only a program may do this:
// the library leaves its host's collector alone.
func boundGarbage() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector(100)
	}
}

func paceCollector(was int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := garbagePercent(live[0].Value.Uint64())
	if percent != was { // setting it stops the world
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}

func garbagePercent(live uint64) int {
	return max(leastGarbagePercent, int(100*garbageBytes/max(live, garbageBytes)))
}
