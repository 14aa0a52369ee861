package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/task"
)

// setting is a field that every task has a value for, so that the commonest can go under defaults.
type setting struct {
	key   string
	value func(*task.Task) string
}

var settings = []setting{
	{"timeoutMs", func(t *task.Task) string { return strconv.FormatInt(t.Timeout.Milliseconds(), 10) }},
	{"route", func(t *task.Task) string { return string(t.Route) }},
	{"overlap", func(t *task.Task) string { return string(t.Overlap) }},
	{"misfire", func(t *task.Task) string { return string(t.Misfire) }},
}

type listWriter struct {
	*conversion
	strings.Builder
	// inherited has what a task gets for a key that it leaves out.
	inherited map[string]string
}

func (w *listWriter) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *listWriter) comment(indent, text string) {
	w.line("%s# %s", indent, strings.TrimSpace(oneLine(text)))
}

// list depends only on the tables and the flags, so two imports can be compared with diff.
func (c *conversion) list() string {
	w := &listWriter{conversion: c, inherited: map[string]string{}}
	w.comment("", "Imported from XXL-JOB, whose admin ran in the time zone "+c.Zone.String()+".")
	w.writeDefaults()
	w.writeAlerts()
	if len(c.moved) == 0 {
		w.line("\ntasks: []")
	} else {
		w.WriteString("\ntasks:")
	}
	for i, e := range c.moved {
		if i == 0 || e.app() != c.moved[i-1].app() {
			w.line("")
			w.comment("  ", "===== "+strings.TrimSpace(e.app()+" "+e.group.title)+" =====")
		}
		w.writeTask(e)
	}
	if len(c.moved) < len(c.chosen) {
		w.line("\n# Not imported:")
	}
	for _, e := range c.chosen {
		if e.left {
			w.comment("", "XXL-JOB "+e.mention()+", "+e.portrait()+": "+e.notes[0].detail)
		}
	}
	return w.String()
}

func (w *listWriter) writeDefaults() {
	w.line("\ndefaults:\n  timezone: %s", scalar(w.Zone.String()))
	w.inherited["enabled"] = strconv.FormatBool(!w.StartAt.IsZero())
	if w.StartAt.IsZero() {
		w.line("  enabled: false # XXL-JOB still runs these jobs; nacron cutover start takes them over")
	}
	if n := len(w.moved); n > 0 && w.moved[0].app() == w.moved[n-1].app() {
		w.inherited["executorService"] = scalar(w.moved[0].task.ExecutorService)
		w.line("  executorService: %s", w.inherited["executorService"])
	}
	for _, s := range settings {
		builtIn := s.value(new(task.Default()))
		counts, commonest := map[string]int{}, builtIn
		for _, e := range w.moved {
			value := s.value(&e.task)
			if counts[value]++; counts[value] > counts[commonest] {
				commonest = value
			}
		}
		if w.inherited[s.key] = commonest; commonest != builtIn {
			w.line("  %s: %s", s.key, commonest)
		}
	}
	if slices.ContainsFunc(w.moved, func(e *entry) bool { return e.task.RetryCount > 0 }) {
		w.line("  retryDelay: %s # the pace of XXL-JOB's retries\n  retryMaxDelay: %[1]s", retrySweep)
	}
}

func (w *listWriter) writeAlerts() {
	if len(w.channels) > 0 {
		w.line("\nalerts:\n  channels:")
	}
	for _, c := range w.channels {
		w.line("    %s:\n      type: %s\n      env: %s", c.Name, c.Type, c.Env)
		w.line("      kinds: %s\n      owners: %s\n      to: %s", sequence(c.Kinds), sequence(c.Owners), sequence(c.To))
	}
}

func (w *listWriter) writeTask(e *entry) {
	t := &e.task
	field := func(present bool, key, value string) {
		if present && value != w.inherited[key] {
			w.line("    %s: %s", key, value)
		}
	}
	w.line("")
	w.comment("  ", "XXL-JOB "+e.mention()+", "+e.state())
	w.line("  - taskId: %s", scalar(t.ID))
	field(t.Name != "", "name", scalar(t.Name))
	field(t.Owner != "", "owner", scalar(t.Owner))
	field(true, "enabled", strconv.FormatBool(t.Enabled))
	field(t.Cron != "", "cron", quoted(t.Cron)+weekdayHint(t.Cron))
	field(t.Every != 0, "every", interval(t.Every))
	if e.parked != "" {
		w.comment("    ", e.parked)
	}
	field(!t.StartAt.IsZero(), "startAt", w.format(t.StartAt))
	field(true, "executorService", scalar(t.ExecutorService))
	field(true, "executorMethod", scalar(t.ExecutorMethod))
	field(e.param != "", "params", verbatim(e.param, "      "))
	field(t.Shards != 0, "shards", "per-instance")
	for _, s := range settings {
		field(true, s.key, s.value(t))
	}
	field(t.RetryCount > 0, "retryCount", strconv.Itoa(t.RetryCount))
	field(len(t.Children) > 0, "children", sequence(t.Children))
}

func (e *entry) state() string {
	switch {
	case e.scheduleType == "NONE":
		return "no schedule"
	case e.parked != "":
		return "stopped, but run as a child"
	case e.running():
		return "running"
	}
	return "stopped"
}

// weekdayHint is for readers who know Unix or Spring, where 1 is Monday.
func weekdayHint(cron string) string {
	if fields := strings.Fields(cron); len(fields) > 5 && fields[5][0] >= '0' && fields[5][0] <= '9' {
		return " # weekday 1 is Sunday"
	}
	return ""
}

// interval uses the largest unit that gives a whole number.
func interval(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", d/time.Second)
}
