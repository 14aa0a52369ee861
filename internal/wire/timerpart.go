package wire

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A timer's part is "#timer-<digest of its key>-<16 random hexadecimal digits>". The digest lets the runs of a key be
// found when the timer is gone. When an operator gives a timer that has started a new run, ".2", ".3" and so on follow.

// ErrTimerPart refuses a trigger, a request or a retry under a timer's part. Such a run would not look at the timer's row,
// and so could commit the work of one that has been cancelled.
var ErrTimerPart = errors.New(`a part that begins with "#timer-" is a timer's, which only its own executors run; fire or retry the timer itself`)

// TimerParts returns what the part of every run of a key's timers begins with.
func TimerParts(key string) string { return KindTimer.Part(Digest(key)) + "-" }

// NewTimerPart returns the part of a timer that is being set.
func NewTimerPart(key string) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return fmt.Sprintf("%s%x", TimerParts(key), random)
}

// TimerOrigin returns the part that a timer was set with. All its runs keep their steps under that.
func TimerOrigin(part string) string {
	origin, _, _ := strings.Cut(part, ".")
	return origin
}

// NextTimerPart returns the part of the run that follows this one of the same timer.
func NextTimerPart(part string) string {
	origin, round, _ := strings.Cut(part, ".")
	n, _ := strconv.Atoi(round) // the first has no number
	return origin + "." + strconv.Itoa(max(n, 1)+1)
}
