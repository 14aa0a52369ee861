// Package attemptlog owns the part of an attempt's log that a ledger keeps, and when it is saved. It imports nothing of
// this module.
package attemptlog

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// A log that outgrows 32 KiB keeps this much of its start, and of its end.
	logHeadBytes = 8 << 10
	logTailBytes = 24 << 10
	saveLogAfter = time.Second
	saveTimeout  = 5 * time.Second
)

// Log holds a handler's log and saves it, a second after it has grown and when it is closed. A write never waits
// for a save. A handler that timed out may still be writing to it.
type Log struct {
	save func(context.Context, string) error
	// saving keeps the saves in order, and guards saved, the size of what the last one held.
	saving sync.Mutex
	saved  int

	mu         sync.Mutex
	head, tail []byte
	// size counts every byte that was written.
	size int
	// timer is set from when a save is due until it has ended.
	timer  *time.Timer
	closed bool
}

// New returns an empty log. Each call of save replaces what the last one stored.
func New(save func(context.Context, string) error) *Log { return &Log{save: save} }

func (k *Log) Write(line []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n := min(len(line), logHeadBytes-len(k.head))
	k.head, k.tail = append(k.head, line[:n]...), append(k.tail, line[max(n, len(line)-logTailBytes):]...)
	k.tail = k.tail[max(0, len(k.tail)-logTailBytes):]
	if k.size += len(line); k.timer == nil && !k.closed {
		k.timer = time.AfterFunc(saveLogAfter, k.saveLive)
	}
	return len(line), nil
}

// saveLive tries again after an error, which Close reports if it lasts.
func (k *Log) saveLive() {
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	saved, _ := k.flush(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer = nil; k.size > saved && !k.closed {
		k.timer = time.AfterFunc(saveLogAfter, k.saveLive)
	}
}

// Close saves what has not been saved yet.
func (k *Log) Close() error {
	k.mu.Lock()
	k.closed = true
	if k.timer != nil {
		k.timer.Stop()
	}
	empty := k.size == 0
	k.mu.Unlock()
	if empty {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	_, err := k.flush(ctx)
	return err
}

func (k *Log) flush(ctx context.Context) (saved int, err error) {
	k.saving.Lock()
	defer k.saving.Unlock()
	if text, size := k.text(); size > k.saved {
		if err = k.save(ctx, text); err == nil {
			k.saved = size
		}
	}
	return k.saved, err
}

// text cuts between lines, unless that would leave nothing of the start or the end.
func (k *Log) text() (text string, size int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	head, tail := k.head, k.tail
	if k.size == len(head)+len(tail) {
		return string(head) + string(tail), k.size
	}
	if i := bytes.LastIndexByte(head, '\n'); i >= 0 {
		head = head[:i+1]
	}
	if _, rest, _ := bytes.Cut(tail, []byte("\n")); len(rest) > 0 {
		tail = rest
	}
	start, end := strings.ToValidUTF8(string(head), ""), strings.ToValidUTF8(string(tail), "")
	return fmt.Sprintf("%s\n[%d bytes are only in the service's own log]\n%s",
		strings.TrimSuffix(start, "\n"), k.size-len(start)-len(end), end), k.size
}
