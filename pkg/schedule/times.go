package schedule

import (
	"math/bits"

	"github.com/nacron/nacron/internal/base/cronfield"
)

// timesOfDay holds the first three fields, as one bit for each value. They are
// what differs between the tasks of a long list, so they are kept out of
// cronexpr, where each expression costs two kilobytes.
type timesOfDay struct {
	seconds, minutes, hours uint64
}

const (
	allMinutes = 1<<60 - 1
	allHours   = 1<<24 - 1
)

func parseTimes(second, minute, hour string) (t timesOfDay, err error) {
	if t.seconds, err = parseBits(cronfield.Second, second); err != nil {
		return t, err
	}
	if t.minutes, err = parseBits(cronfield.Minute, minute); err != nil {
		return t, err
	}
	t.hours, err = parseBits(cronfield.Hour, hour)
	return t, err
}

func parseBits(f cronfield.Field, text string) (set uint64, err error) {
	values, err := f.List(text)
	for _, v := range values {
		set |= 1 << v
	}
	return set, err
}

// first returns the earliest matching second of a day that is not before from.
func (t timesOfDay) first(from int) (int, bool) {
	for {
		h, m, s := from/3600, from/60%60, from%60
		hour, minute, second := nextBit(t.hours, h), nextBit(t.minutes, m), nextBit(t.seconds, s)
		switch {
		case hour > 23:
			return 0, false
		case hour > h:
			from = hour * 3600
		case minute > m:
			from = h*3600 + minute*60
		case second > s:
			from += second - s
		default:
			return from, true
		}
	}
}

// nextBit returns the first member of set from i upwards, or else 60, which
// carries into the next minute or hour.
func nextBit(set uint64, i int) int {
	return min(i+bits.TrailingZeros64(set>>i), 60)
}

func (t timesOfDay) everyMinute() bool { return t.minutes == allMinutes }

func (t timesOfDay) everyHour() bool { return t.hours == allHours }

func (t timesOfDay) repeatsEachQuarterHour() bool {
	return t.everyHour() && t.minutes == (t.minutes<<15|t.minutes>>45)&allMinutes
}
