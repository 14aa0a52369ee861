package task

import (
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
)

// field is one key of a task: how it is read, and how it is written back.
type field struct {
	name string
	read func(*draft, value) error
	// write returns the value for JSON, or nil to leave the field out.
	write func(*Task) any
}

var fields = []field{
	text("taskId", func(t *Task) *string { return &t.ID }, func(s string) (string, error) { return s, CheckID(s) }),
	text("name", func(t *Task) *string { return &t.Name }, checkLabel),
	text("owner", func(t *Task) *string { return &t.Owner }, checkLabel),
	scalar("cron", readCron, func(t *Task) any { return unlessZero(t.Cron) }),
	interval("every", func(t *Task) *time.Duration { return &t.Every }),
	interval("fixedDelay", func(t *Task) *time.Duration { return &t.FixedDelay }),
	scalar("at", readAt, func(t *Task) any { return writeInstant(t.At) }),
	{"calendar", readCalendarField, writeCalendar},
	scalar("calendarDay", readCalendarDay, func(t *Task) any { return unlessZero(t.CalendarDay) }),
	text("timezone", func(t *Task) *string { return &t.Timezone }, checkZone),
	text("executorService", func(t *Task) *string { return &t.ExecutorService }, checkService),
	text("executorMethod", func(t *Task) *string { return &t.ExecutorMethod }, checkName),
	{"params", func(d *draft, v value) (err error) { d.Params, err = readParams(v); return err }, writeParams},
	scalar("timeoutMs", readTimeout, func(t *Task) any { return t.Timeout.Milliseconds() }),
	scalar("warnAfter", readWarnAfter, writeWarnAfter),
	scalar("retryCount", readRetryCount, func(t *Task) any { return t.RetryCount }),
	duration("retryDelay", func(t *Task) *time.Duration { return &t.RetryDelay }, 0),
	duration("retryMaxDelay", func(t *Task) *time.Duration { return &t.RetryMaxDelay }, 0),
	scalar("enabled", readEnabled, func(t *Task) any { return t.Enabled }),
	scalar("route", readRoute, writeRoute),
	choice("overlap", func(t *Task) *Overlap { return &t.Overlap }, OverlapQueue, OverlapSkip, OverlapReplace, OverlapAllow),
	choice("misfire", func(t *Task) *Misfire { return &t.Misfire }, MisfireOnce, MisfireSkip, MisfireAll),
	duration("catchUp", func(t *Task) *time.Duration { return &t.CatchUp }, time.Second),
	scalar("startAt", readStart, func(t *Task) any { return writeInstant(t.StartAt) }),
	scalar("endAt", readEnd, func(t *Task) any { return writeInstant(t.EndAt) }),
	metadata("tags", func(t *Task) *map[string]string { return &t.Tags }),
	metadata("prefer", func(t *Task) *map[string]string { return &t.Prefer }),
	scalar("shards", readShards, writeShards),
	scalar("maxParallel", readMaxParallel, func(t *Task) any { return unlessZero(t.MaxParallel) }),
	{"children", readChildren, writeChildren},
	scalar("mode", readMode, func(t *Task) any { return unlessZero(t.Mode) }),
}

func scalar(name string, read func(*draft, string) error, write func(*Task) any) field {
	return field{name, func(d *draft, v value) error {
		s, err := v.scalar()
		if err != nil {
			return err
		}
		return read(d, s)
	}, write}
}

// text is a string field. clean checks the text and returns its usual spelling.
func text(name string, at func(*Task) *string, clean func(string) (string, error)) field {
	return scalar(name, func(d *draft, s string) error {
		s, err := clean(s)
		if err == nil {
			*at(&d.Task) = s
		}
		return err
	}, func(t *Task) any { return unlessZero(*at(t)) })
}

func duration(name string, at func(*Task) *time.Duration, least time.Duration) field {
	return scalar(name, func(d *draft, s string) (err error) {
		*at(&d.Task), err = parseDuration(s, least)
		return err
	}, func(t *Task) any { return formatDuration(*at(t)) })
}

// interval is a duration that a task need not have.
func interval(name string, at func(*Task) *time.Duration) field {
	f := duration(name, at, time.Second)
	f.write = func(t *Task) any {
		if *at(t) == 0 {
			return nil
		}
		return formatDuration(*at(t))
	}
	return f
}

func choice[T ~string](name string, at func(*Task) *T, options ...T) field {
	return scalar(name, func(d *draft, s string) error {
		return choose(at(&d.Task), s, options...)
	}, func(t *Task) any { return *at(t) })
}

func choose[T ~string](into *T, s string, options ...T) error {
	i := slices.Index(options, T(strings.ToLower(s)))
	if i < 0 {
		return phrase.Errorf("%s is not one of %q", quote(s), options)
	}
	*into = options[i]
	return nil
}

func unlessZero[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

func writeWarnAfter(t *Task) any {
	if t.WarnAfter == 0 {
		return nil
	}
	return formatDuration(t.WarnAfter)
}

func writeParams(t *Task) any {
	if len(t.Params) == 0 {
		return nil
	}
	return t.Params
}

func writeInstant(at time.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.UTC()
}
