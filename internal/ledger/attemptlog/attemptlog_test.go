package attemptlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

// slowStore takes a while over each save, and fails some first.
type slowStore struct {
	mu       sync.Mutex
	takes    time.Duration
	failures int
	saves    []string
}

func (s *slowStore) save(_ context.Context, text string) error {
	time.Sleep(s.takes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures--; s.failures >= 0 {
		return errors.New("away")
	}
	s.saves = append(s.saves, text)
	return nil
}

func (s *slowStore) wantAfter(t *testing.T, wait time.Duration, want ...string) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.saves, want) {
		t.Fatalf("the saves are %q, want %q", s.saves, want)
	}
}

func TestALogIsSavedASecondAfterItHasGrown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{failures: 1}
		k := &Log{save: store.save}
		store.wantAfter(t, time.Minute)
		fmt.Fprint(k, "a")
		store.wantAfter(t, time.Second) // this one fails
		fmt.Fprint(k, "b")
		store.wantAfter(t, time.Second, "ab")
		store.wantAfter(t, time.Minute, "ab")
		fmt.Fprint(k, "c")
		store.wantAfter(t, time.Second-1, "ab")
		if err := k.Close(); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(k, "from a handler that timed out")
		store.wantAfter(t, time.Minute, "ab", "abc")
	})
}

func TestAHandlerDoesNotWaitForItsLogToBeSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, began := &slowStore{takes: 3 * time.Second}, time.Now()
		k := &Log{save: store.save}
		fmt.Fprint(k, "a")
		time.Sleep(2 * time.Second)
		if fmt.Fprint(k, "b"); time.Since(began) != 2*time.Second {
			t.Errorf("the write ended after %s", time.Since(began))
		}
		store.wantAfter(t, time.Minute, "a", "ab")
		if err := k.Close(); err != nil {
			t.Fatal(err)
		}
		store.wantAfter(t, time.Minute, "a", "ab")
	})
}

func TestALongLogKeepsItsStartAndItsEnd(t *testing.T) {
	const limit = logHeadBytes + logTailBytes
	for _, c := range []struct{ lines, width int }{{1, 100_000}, {5000, 10}, {3, 9000}, {100, 10}, {1, (limit - 2) / 3}, {1, limit / 3}, {1, limit/3 + 1}} {
		k, whole := &Log{closed: true}, &strings.Builder{}
		for i := range c.lines {
			line := fmt.Sprint(i, strings.Repeat("单", c.width), "\n")
			fmt.Fprint(k, line)
			whole.WriteString(line)
		}
		text, _ := k.text()
		start, rest, cut := strings.Cut(text, "\n[")
		if cut != (whole.Len() > limit) || (!cut && text != whole.String()) {
			t.Errorf("%v: kept %d bytes of %d", c, len(text), whole.Len())
		}
		if !cut {
			continue
		}
		notice, end, _ := strings.Cut(rest, "\n")
		if c.width < 100 {
			start += "\n"
		}
		if want := fmt.Sprint(whole.Len()-len(start)-len(end), " bytes are only in the service's own log]"); notice != want {
			t.Errorf("%v: the notice is %q, want %q", c, notice, want)
		}
		if !strings.HasPrefix(whole.String(), start) || !strings.HasSuffix(whole.String(), end) || !utf8.ValidString(text) ||
			len(start) < logHeadBytes-100 || len(end) < logTailBytes-100 || len(start)+len(end) > limit {
			t.Errorf("%v: kept %d bytes of the start and %d of the end", c, len(start), len(end))
		}
	}
}
