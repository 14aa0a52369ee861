package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/pkg/schedule"
)

// draft is a task, or the defaults, while it is being read.
type draft struct {
	Task
	start, end stamp
	// lines has the line of each field that was given, here or in the defaults,
	// and broken has those that could not be read.
	lines  map[string]int
	broken []string

	problems []Problem
	// ids has every readable taskId: more than one where a "-" was forgotten.
	ids []entryID
}

type entryID struct {
	id       string
	line     int
	disabled bool
}

// readEntry reads one item of "tasks". The draft is a usable task unless it is bad.
func readEntry(v value, defaults *draft) *draft {
	d := &draft{Task: defaults.Task, start: defaults.start, end: defaults.end, lines: maps.Clone(defaults.lines)}
	if v.kind != kindMap {
		d.fault(v.line, "expected a task's fields, but found %s", v.describe())
		return d
	}
	d.readFields(v)
	for _, name := range []string{"taskId", "executorService", "executorMethod"} {
		if d.lines[name] == 0 {
			d.fault(v.line, "%s is required", name)
		}
	}
	d.settleRetryDelays()
	d.settleBounds()
	if !d.bad() {
		d.warnAboutSchedule(v.line)
	}
	return d
}

func (d *draft) readFields(v value) {
	seen := map[string]int{}
	for key, val := range v.pairs {
		if key.kind == kindInvalid {
			d.fault(key.line, "%s", key.text)
			continue
		}
		name := key.text
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		switch {
		case strings.HasPrefix(name, "x-"):
		case i < 0:
			d.fault(key.line, "unknown field %s%s", quote(name), suggestField(name))
		case fields[i].read == nil:
			d.fault(key.line, "field %q is not supported in this version", name)
		default:
			first, repeated := seen[name]
			if repeated {
				d.fault(key.line, `duplicate field %q, also on line %d; remove one, or start a new task with "-"`, name, first)
			}
			seen[name], d.lines[name] = key.line, key.line
			d.readField(fields[i], key.line, val, repeated)
		}
	}
}

func (d *draft) readField(f field, line int, v value, repeated bool) {
	if err := f.read(d, v); err != nil {
		if !slices.Contains(d.broken, f.name) {
			d.broken = append(d.broken, f.name)
		}
		// A Problem is a whole sentence, and may know a better line.
		if p, ok := errors.AsType[Problem](err); ok {
			d.fault(cmp.Or(p.Line, line), "%s", p.Message)
		} else {
			d.fault(line, "%s: %v", f.name, err)
		}
		return
	}
	switch last := len(d.ids) - 1; {
	case f.name == "taskId":
		d.ids = append(d.ids, entryID{id: d.ID, line: line, disabled: last < 0 && !d.Enabled})
	case f.name == "enabled" && last >= 0:
		// Of a repeated "enabled", false wins.
		d.ids[last].disabled = !d.Enabled || (repeated && d.ids[last].disabled)
	}
}

// otherNames are what other schedulers call our fields.
var otherNames = map[string]string{
	"id": "taskId", "handler": "executorMethod", "method": "executorMethod", "service": "executorService",
	"schedule": "cron", "zone": "timezone", "tz": "timezone", "retries": "retryCount", "retryTimes": "retryCount",
	"desc": "name", "description": "name",
}

func suggestField(name string) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return suggest(name, cmp.Or(otherNames[name], nearest(name, names)))
}

// suggest completes the message about an unknown key. meant may be empty.
func suggest(key, meant string) string {
	if meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	if hint := typingHint(key); hint != "" {
		return "; " + hint
	}
	return `; start a key of your own with "x-"`
}

func (d *draft) settleRetryDelays() {
	switch line := d.lines["retryMaxDelay"]; {
	case d.RetryDelay <= d.RetryMaxDelay || slices.Contains(d.broken, "retryMaxDelay"):
	case line == 0:
		// A ceiling that nobody wrote must not shorten a delay that somebody did.
		d.RetryMaxDelay = d.RetryDelay
	default:
		d.fault(max(line, d.lines["retryDelay"]), "retryDelay (%s) is longer than retryMaxDelay (%s)",
			formatDuration(d.RetryDelay), formatDuration(d.RetryMaxDelay))
	}
}

func (d *draft) settleBounds() {
	settle := func(name string, s stamp) time.Time {
		if slices.Contains(d.broken, name) || (!s.hasOffset && slices.Contains(d.broken, "timezone")) {
			return time.Time{}
		}
		at, err := s.instant(d.zone())
		if err != nil {
			d.fault(d.lines[name], "%s: %v", name, err)
		}
		return at
	}
	d.StartAt, d.EndAt = settle("startAt", d.start), settle("endAt", d.end)
	if !d.EndAt.IsZero() && d.EndAt.Before(d.StartAt) {
		d.fault(d.lines["endAt"], "endAt is before startAt")
	}
}

func (d *draft) warnAboutSchedule(entryLine int) {
	if d.Cron == "" {
		d.warn(entryLine, "it has no cron, so nothing fires it")
		return
	}
	line := d.lines["cron"]
	s, _ := schedule.Cron(d.Cron, cmp.Or(d.zone(), time.UTC)) // Both were checked as they were read.
	for _, warning := range s.Warnings() {
		d.warn(line, "%s", warning)
	}
	if d.Timezone == "" && s.DependsOnZone() {
		d.warn(line, "cron %q will follow the dispatcher's time zone; set timezone, here or in defaults", d.Cron)
		if !d.StartAt.IsZero() || !d.EndAt.IsZero() {
			return // Whether it fires within its bounds is not known here.
		}
	}
	if s.Next(time.Time{}).IsZero() {
		d.warn(line, "cron %q can never fire: no date matches it", d.Cron)
	} else if first := s.Next(d.StartAt.Add(-1)); first.IsZero() || (!d.EndAt.IsZero() && first.After(d.EndAt)) {
		d.warn(line, "cron %q can never fire between startAt and endAt", d.Cron)
	}
}

// zone returns nil for a task that names none.
func (d *draft) zone() *time.Location {
	if d.Timezone == "" {
		return nil
	}
	zone, _ := schedule.Zone(d.Timezone)
	return zone
}

func (d *draft) bad() bool {
	return slices.ContainsFunc(d.problems, func(p Problem) bool { return !p.Warning })
}

func (d *draft) fault(line int, format string, args ...any) {
	d.problems = append(d.problems, faultAt(line, format, args...))
}

func (d *draft) warn(line int, format string, args ...any) {
	d.problems = append(d.problems, Problem{Line: line, Message: fmt.Sprintf(format, args...), Warning: true})
}
