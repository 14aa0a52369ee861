// Package testinput owns what tests of bad input share: mutants of good input, peers that are slow or endless, and a
// measure of cost that does not depend on the machine. Only tests import it, and it imports nothing from this module.
package testinput

import (
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var (
	word    = regexp.MustCompile(`"[^"\n]*"|[\pL\d_]+|(?s:.)`)
	oddText = []string{"", "0", "1", "-1", "201", "1001", "0.5", "1e99", "9223372036854775807", "null", "true", `""`, `"a"`,
		"[]", "{}", "[null]", "*", "&a ", "*a", "#", "@", "?", ",", ": ", "- ", `"`, "'", "|", "\n", "\n  ", "\n---\n", "\t",
		"\r", " ", "，", "\u2028", "\xff", "\x00", `"\ud800"`, `"` + strings.Repeat("长", 700) + `"`}
)

// Mutants returns the samples, and then n texts that are a few slips away from one of them. They are the same on every
// call, so a fuzz target that has them as seeds is a property test under plain "go test".
func Mutants(n int, samples ...string) []string {
	random, all := rand.New(rand.NewPCG(1, 2)), slices.Clone(samples)
	for i := range n {
		words := word.FindAllString(samples[i%len(samples)], -1)
		for range 1 + random.IntN(3) {
			at := random.IntN(len(words))
			switch odd := oddText[random.IntN(len(oddText))]; random.IntN(4) {
			case 0:
				words[at] = words[random.IntN(len(words))]
			case 1:
				words[at] += odd
			default:
				// Most slips replace a value, and leave the punctuation whole.
				for at < len(words)-1 && !strings.ContainsAny(words[at], `"0123456789`) {
					at++
				}
				words[at] = odd
			}
		}
		all = append(all, strings.Join(words, ""))
	}
	return all
}

// AllocatedMiB returns how much the process allocates while fn runs, so the test must not be parallel.
func AllocatedMiB(fn func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

// HeldBytes returns the size of the heap that fn's result keeps alive. The test must not be parallel.
func HeldBytes(fn func() any) int {
	result := fn()
	with := LiveBytes()
	runtime.KeepAlive(result)
	return with - LiveBytes()
}

// LiveBytes returns the size of the heap without its garbage.
func LiveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // what a sync.Pool holds outlives one collection
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
