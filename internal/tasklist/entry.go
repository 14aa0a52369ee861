package tasklist

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// draft is a task, or the defaults, while it is being read.
type draft struct {
	task.Task
	start, end, at stamp
	cron           cronLine
	// calendarName is looked up in calendars only for a task, so that a bad
	// calendar in the defaults spares the tasks that have another.
	calendarName string
	calendars    *calendars
	limits       *namedLimits
	// aliases maps further names for fields to the usual ones.
	aliases map[string]string
	// lines has the line of each field that was given, here or in the defaults,
	// own has those given here, and broken has those that could not be read.
	lines, own map[string]int
	broken     []string

	problems []Problem
	// terse: the list has so many problems that one fault is enough for an entry.
	terse bool
	// ids has every readable taskId: more than one where a "-" was forgotten.
	ids []entryID
}

type entryID struct {
	id       string
	line     int
	disabled bool
	// lines is for the faults that Link finds.
	lines  entryLines
	source string
}

// readEntry makes d one item of "tasks", which is a usable task unless it is bad. It reuses the maps that d had.
func (d *draft) readEntry(v value, defaults *draft) {
	lines, own := d.lines, d.own
	if lines == nil {
		lines, own = map[string]int{}, map[string]int{}
	}
	clear(lines)
	clear(own)
	maps.Copy(lines, defaults.lines)
	*d = *defaults
	d.lines, d.own = lines, own
	if v.kind != kindMap {
		d.fault(v.line, "expected a task's fields, but found %s", v.describe())
		return
	}
	d.readFields(v)
	for _, name := range []string{"taskId", "executorService", "executorMethod"} {
		if d.lines[name] == 0 {
			d.fault(v.line, "%s is required", d.spell(name))
		}
	}
	d.settleCron()
	d.settleRetryDelays()
	d.settleWorkflow()
	d.settleInstants()
	d.settleCalendar()
	d.settleLimit()
	d.settleSharing()
	if !d.bad() {
		d.warnAboutSchedule()
		d.warnAboutWarnAfter()
	}
}

func (d *draft) readFields(v value) {
	for key, val := range v.pairs {
		if key.kind == kindInvalid {
			d.fault(key.line, "%v", key.why)
			continue
		}
		name := cmp.Or(d.aliases[key.text], key.text)
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		switch {
		case strings.HasPrefix(name, "x-"):
		case i < 0 && d.full():
		case i < 0:
			d.fault(key.line, "unknown field %s%s", quote(name), suggestField(name))
		default:
			first, repeated := d.own[name]
			if repeated && d.aliases != nil {
				d.fault(key.line, "%q repeats the field on line %d; remove one", key.text, first)
			} else if repeated {
				d.fault(key.line, `duplicate field %q, also on line %d; remove one, or start a new task with "-"`, name, first)
			}
			d.own[name], d.lines[name] = key.line, key.line
			d.readField(fields[i], key, val, repeated)
		}
	}
	d.keepOwnSchedule()
	d.refuseRouteWithMode()
}

// spell returns a field's alias, if it has one.
func (d *draft) spell(name string) string {
	for alias, usual := range d.aliases {
		if usual == name {
			return alias
		}
	}
	return name
}

func (d *draft) readField(f field, key, v value, repeated bool) {
	line := key.line
	err := f.read(d, v)
	if isName := f.name == "executorService" || f.name == "executorMethod"; err == nil && isName && v.kind == kindPlain && meantAsComment().MatchString(v.text) {
		err = commentHint
	}
	if err != nil {
		if !slices.Contains(d.broken, f.name) {
			d.broken = append(d.broken, f.name)
		}
		if hint := separatingSpace(v); hint != nil && f.name != "params" {
			d.fault(line, "%s: %s is read as text; %v", key.text, quote(v.text), hint)
		} else if d.hasComment(f, v) {
			d.fault(line, "%s: %s has a comment run into it; %v", key.text, quote(v.text), commentHint)
		} else if p, ok := errors.AsType[Problem](err); ok { // It is a whole sentence, and may know a better line.
			d.fault(cmp.Or(p.Line, line), "%v", Cause(p))
		} else if hint := lookalikeHint(v.text); hint != nil && len(v.text) <= task.MaxIDBytes && !strings.Contains(err.Error(), hint.Error()) {
			d.fault(line, "%s: %v; %s", key.text, err, hint)
		} else {
			d.fault(line, "%s: %v", key.text, err)
		}
		return
	}
	switch last := len(d.ids) - 1; {
	case f.name == "taskId":
		d.ids = append(d.ids, entryID{id: d.ID, line: line, disabled: last < 0 && !d.Enabled})
	case f.name == "params" || f.name == "tags" || f.name == "prefer" || f.name == "owner":
		if !repeated {
			d.warnAboutTyping(f.name, v)
		}
	case f.name == "enabled" && last >= 0:
		// Of a repeated "enabled", false wins.
		d.ids[last].disabled = !d.Enabled || (repeated && d.ids[last].disabled)
	}
}

func (d *draft) settleRetryDelays() {
	switch line := d.lines["retryMaxDelay"]; {
	case d.RetryDelay <= d.RetryMaxDelay || slices.Contains(d.broken, "retryMaxDelay"):
	case line == 0:
		// A ceiling that nobody wrote must not shorten a delay that somebody did.
		d.RetryMaxDelay = d.RetryDelay
	default:
		d.fault(max(line, d.lines["retryDelay"]), "retryDelay (%s) is longer than retryMaxDelay (%s)",
			task.FormatDuration(d.RetryDelay), task.FormatDuration(d.RetryMaxDelay))
	}
}

// warnAboutWarnAfter passes over a default, which need not suit every task.
func (d *draft) warnAboutWarnAfter() {
	if line := d.own["warnAfter"]; line != 0 && d.Timeout > 0 && d.WarnAfter >= d.Timeout {
		d.warn(line, "an attempt times out after %s, so none outlasts warnAfter (%s); raise timeoutMs, or lower warnAfter",
			task.FormatDuration(d.Timeout), task.FormatDuration(d.WarnAfter))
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

// read reports whether none of the fields is broken, so that a rule about them can be judged.
func (d *draft) read(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(d.broken, name) })
}

func (d *draft) bad() bool {
	return slices.ContainsFunc(d.problems, func(p Problem) bool { return !p.Warning })
}

func (d *draft) fault(line int, format string, args ...any) {
	if !d.full() {
		d.problems = append(d.problems, faultAt(line, format, args...))
	}
}

// full reports whether further faults of the entry go untold.
func (d *draft) full() bool {
	return (d.terse || len(d.problems) >= maxEntryProblems) && d.bad()
}

func (d *draft) warn(line int, format string, args ...any) {
	p := faultAt(line, format, args...)
	p.Warning = true
	d.problems = append(d.problems, p)
}
