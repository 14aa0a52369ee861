package testproc

import (
	"strings"
	"sync"
	"testing"
	"time"
)

// Receive returns the channel's next value, or fails the test after [Patience].
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Log keeps what a logger writes. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Holds reports whether the text has this part.
func (l *Log) Holds(part string) bool { return strings.Contains(l.String(), part) }
