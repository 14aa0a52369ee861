package wire

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// ParseTimers reads and checks a request body.
func ParseTimers(body []byte) (Timers, error) {
	return parse(body, "the body is not a request about timers: ", (*Timers).check)
}

func (t *Timers) check() error {
	if t.Change != nil && t.Retry != nil {
		return errors.New("a request has a change or a retry, and not both")
	}
	for i, err := range []error{t.Change.check(), t.Retry.check(), t.Counts.check(), t.List.check(), t.Find.check()} {
		if err != nil {
			return fmt.Errorf("%s: %w", []string{"change", "retry", "counts", "list", "find"}[i], err)
		}
	}
	return nil
}

// CheckTimerKey reports why key cannot be a timer's.
func CheckTimerKey(key string) error {
	if key == "" || len(key) > limits.MaxTimerKeyBytes || !utf8.ValidString(key) {
		return fmt.Errorf("a timer's key must be 1 to %d bytes of UTF-8", limits.MaxTimerKeyBytes)
	}
	return nil
}

func (n *TimerName) check() error {
	if n == nil {
		return nil
	}
	return cmp.Or(task.CheckID(n.TaskID), CheckTimerKey(n.Key))
}

func (c *TimerChange) check() error {
	if c == nil {
		return nil
	}
	if err := c.TimerName.check(); err != nil {
		return err
	}
	switch id, err := protocol.ParseBatchID(c.BatchID); {
	case err != nil:
		return err
	case id.TaskID != c.TaskID || KindOf(id.Part) != KindTimer || id.Sharded:
		return fmt.Errorf("%q is not the batch ID of a timer of this task", c.BatchID)
	case c.Action != TimerFire && c.Action != TimerMove && c.Action != TimerCancel:
		return fmt.Errorf("%.40q is no action: use fire, move or cancel", c.Action)
	case c.Action == TimerMove && (c.At < 1 || c.At > limits.MaxTimerAt):
		return fmt.Errorf("at must be 1 to %d, in epoch milliseconds", limits.MaxTimerAt)
	}
	return nil
}

func (r *TimerRetry) check() error {
	switch {
	case r == nil:
		return nil
	case r.To == 0:
		return errors.New("to is required")
	}
	return cmp.Or(task.CheckID(r.TaskID), checkBounds(r.From, r.To))
}

func (q *TimerCountsQuery) check() error {
	switch {
	case q == nil:
		return nil
	case q.UpTo < 1 || q.UpTo > MaxTimerCount:
		return fmt.Errorf("upTo must be 1 to %d", MaxTimerCount)
	case q.TaskID == "":
		return checkBounds(q.From, q.To)
	}
	return cmp.Or(task.CheckID(q.TaskID), checkBounds(q.From, q.To))
}

func (q *TimerListQuery) check() error {
	switch {
	case q == nil:
		return nil
	case q.Limit < 1 || q.Limit > MaxListedTimers:
		return fmt.Errorf("limit must be 1 to %d", MaxListedTimers)
	case q.State != TimerWaiting && q.State != TimerRunning && q.State != TimerFailed:
		return fmt.Errorf("%.40q is no state: use waiting, running or failed", q.State)
	}
	if _, _, ok := ParseTimerCursor(q.After); !ok && q.After != "" {
		return fmt.Errorf("after is %.80q, and must be the next of an earlier page", q.After)
	}
	return cmp.Or(task.CheckID(q.TaskID), checkBounds(q.From, q.To))
}

// checkBounds takes a to of 0 for no bound.
func checkBounds(from, to int64) error {
	switch {
	case min(from, to) < 0 || max(from, to) > maxInstant:
		return fmt.Errorf("from and to must be 0 to %d, in epoch milliseconds", maxInstant)
	case to != 0 && from > to:
		return errors.New("from is after to")
	}
	return nil
}

// Cursor returns the [TimerListQuery.After] of the page that follows this timer: "<due>:<key>".
func (t Timer) Cursor() string { return strconv.FormatInt(t.Due, 10) + ":" + t.Key }

// ParseTimerCursor undoes [Timer.Cursor].
func ParseTimerCursor(cursor string) (due int64, key string, ok bool) {
	digits, key, _ := strings.Cut(cursor, ":")
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), key, err == nil && CheckTimerKey(key) == nil
}
