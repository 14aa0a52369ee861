package testcompat

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"
)

const (
	// FrozenAt is when every fixture seems to have been written, in epoch milliseconds: 2020-01-01. So they are far past
	// any default retention already, and no test of them can begin to fail with age.
	FrozenAt int64 = 1_577_836_800_000
	// Instant is for the fixtures' runs, and a minute earlier.
	Instant = FrozenAt - 60_000
	// KeepAll is the retention with which to open a fixture.
	KeepAll = 200 * 365 * 24 * time.Hour
)

// WritersRetention is the retention with which to write a fixture: it reaches a week behind [FrozenAt].
func WritersRetention() time.Duration { return time.Since(time.UnixMilli(FrozenAt)) + 7*24*time.Hour }

// Fixture returns the file compat/v1/<name>. Only if that is missing, and the tests are told to add, does create make it.
func Fixture(t testing.TB, name string, create func() string) string {
	t.Helper()
	path := pathOf("v1", name)
	content, found := read(t, path)
	if found {
		return content
	}
	if !adding() {
		t.Fatalf("compat/v1/%s is missing: restore it. %s=1 would write it anew, which is right only before a format is released", name, addVariable)
	}
	if content = create(); t.Failed() {
		t.FailNow()
	}
	write(t, path, content)
	return content
}

var epochMillis = regexp.MustCompile(`\b0*[1-9]\d{12}\b`)

// Backdate moves each instant in text that a clock has given since began, so that began becomes [FrozenAt].
func Backdate(text string, began time.Time) string {
	return epochMillis.ReplaceAllStringFunc(text, func(digits string) string {
		instant, _ := strconv.ParseInt(digits, 10, 64)
		if instant > FrozenAt {
			instant += FrozenAt - began.UnixMilli()
		}
		return fmt.Sprintf("%0*d", len(digits), instant)
	})
}
