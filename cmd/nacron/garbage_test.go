package main

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	for mib, want := range map[uint64]int{0: 100, 24: 100, 48: 50, 120: 20, 4000: 20} {
		if got := garbagePercent(mib << 20); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", mib, got, want)
		}
	}
}
