package tasklist

import (
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

// field is one key of a task, and how it is read. [task.Entry] writes it back.
type field struct {
	name string
	read func(*draft, value) error
}

var fields = []field{
	text("taskId", func(t *task.Task) *string { return &t.ID }, checkTaskID),
	text("name", func(t *task.Task) *string { return &t.Name }, checkLabel),
	text("owner", func(t *task.Task) *string { return &t.Owner }, checkLabel),
	scalar("cron", readCron),
	duration("every", func(t *task.Task) *time.Duration { return &t.Every }, time.Second),
	duration("fixedDelay", func(t *task.Task) *time.Duration { return &t.FixedDelay }, time.Second),
	scalar("at", readAt),
	{"calendar", readCalendarField},
	scalar("calendarDay", readCalendarDay),
	scalar("calendarShift", readCalendarShift),
	text("timezone", func(t *task.Task) *string { return &t.Timezone }, checkZone),
	text("executorService", func(t *task.Task) *string { return &t.ExecutorService }, checkService),
	text("executorMethod", func(t *task.Task) *string { return &t.ExecutorMethod }, checkName),
	{"params", func(d *draft, v value) (err error) { d.Params, err = readParams(v); return err }},
	scalar("timeoutMs", readTimeout),
	scalar("warnAfter", readWarnAfter),
	scalar("retryCount", readRetryCount),
	duration("retryDelay", func(t *task.Task) *time.Duration { return &t.RetryDelay }, 0),
	duration("retryMaxDelay", func(t *task.Task) *time.Duration { return &t.RetryMaxDelay }, 0),
	scalar("enabled", readEnabled),
	scalar("route", readRoute),
	choice("overlap", func(t *task.Task) *task.Overlap { return &t.Overlap }, task.OverlapQueue, task.OverlapSkip, task.OverlapReplace, task.OverlapAllow),
	choice("misfire", func(t *task.Task) *task.Misfire { return &t.Misfire }, task.MisfireOnce, task.MisfireSkip, task.MisfireAll),
	duration("catchUp", func(t *task.Task) *time.Duration { return &t.CatchUp }, time.Second),
	scalar("startAt", readStart),
	scalar("endAt", readEnd),
	metadata("tags", func(t *task.Task) *map[string]string { return &t.Tags }),
	metadata("prefer", func(t *task.Task) *map[string]string { return &t.Prefer }),
	scalar("shards", readShards),
	scalar("maxParallel", readMaxParallel),
	{"children", readChildren},
	scalar("mode", readMode),
	scalar("groupSize", readGroupSize),
	{"after", readAfter},
	scalar("when", readWhen),
	scalar("expectWithin", readExpectWithin),
	{"limit", readLimitField},
}

// nestedFields go inside a JSON config's object "nacron". At its top level such a key has always gone to the handler, so
// every new field belongs here.
var nestedFields = []string{"groupSize", "after", "when", "expectWithin", "limit", "calendarShift"}

func scalar(name string, read func(*draft, string) error) field {
	return field{name, func(d *draft, v value) error {
		s, err := v.scalar()
		if err != nil {
			return err
		}
		return read(d, s)
	}}
}

// text is a string field. clean checks the text and returns its usual spelling.
func text(name string, at func(*task.Task) *string, clean func(string) (string, error)) field {
	return scalar(name, func(d *draft, s string) error {
		s, err := clean(s)
		if err == nil {
			*at(&d.Task) = s
		}
		return err
	})
}

func duration(name string, at func(*task.Task) *time.Duration, least time.Duration) field {
	return scalar(name, func(d *draft, s string) (err error) {
		*at(&d.Task), err = parseDuration(s, least)
		return err
	})
}

func choice[T ~string](name string, at func(*task.Task) *T, options ...T) field {
	return scalar(name, func(d *draft, s string) error {
		return choose(at(&d.Task), s, options...)
	})
}

func choose[T ~string](into *T, s string, options ...T) error {
	i := slices.Index(options, T(strings.ToLower(s)))
	if i < 0 {
		return phrase.Errorf("%s is not one of %q", quote(s), options)
	}
	*into = options[i]
	return nil
}
