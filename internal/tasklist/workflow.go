package tasklist

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

func checkTaskID(id string) (string, error) {
	if id == limits.AfterChild {
		return "", phrase.Errorf("%q is a name of Nacron's own; choose another", id)
	}
	return id, task.CheckID(id)
}

// readAfter takes a list of IDs, or one ID.
func readAfter(d *draft, v value) error {
	d.After = nil
	items := v.items
	if v.kind == kindMap {
		return phrase.Errorf("expected a list of task IDs, such as [report], but found %s", v.describe())
	} else if v.kind != kindList {
		text, err := v.scalar()
		if text == "" {
			return err
		}
		items = []value{v}
	}
	if len(items) > limits.MaxUpstream {
		return phrase.Errorf("it has %d tasks; the limit is %d", len(items), limits.MaxUpstream)
	}
	for _, item := range items {
		id, err := item.scalar()
		if err == nil {
			err = task.CheckID(id)
		}
		switch {
		case err != nil && meantAsIDs(items) != "":
			return faultAt(item.line, `after: %s is read as one ID; write "after: [%s]", with plain commas and brackets`, quote(id), meantAsIDs(items))
		case err != nil:
			return faultAt(item.line, "after: %v", err)
		case slices.Contains(d.After, id):
			return faultAt(item.line, "after: %q is there twice; remove one", id)
		}
		d.After = append(d.After, id)
	}
	return nil
}

// meantAsIDs returns the IDs that were run together in items, as a list spells them, or "" if there is more wrong.
func meantAsIDs(items []value) string {
	const longest = 1024
	var ids []string
	for _, item := range items {
		if item.text == "" || len(item.text) > longest || strings.Contains(item.text, "#") {
			return ""
		}
		ids = append(ids, strings.FieldsFunc(item.text, func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(`,，、;；[]［］【】"'“”‘’`, r)
		})...)
	}
	if slices.ContainsFunc(ids, func(id string) bool { return task.CheckID(id) != nil }) {
		return ""
	}
	return strings.Join(ids, ", ")
}

// otherWords are what people and other schedulers call the choices of when and calendarShift.
var otherWords = map[string][]string{
	"succeeded": {"success", "succeed", "successful", "ok", "onsuccess", "allsuccess", "成功"},
	"failed":    {"failure", "fail", "error", "onfailure", "onefailed", "失败"},
	"done":      {"always", "any", "complete", "completed", "finished", "alldone", "完成"},
	"earlier":   {"before", "previous", "prev", "preceding", "early", "提前"},
	"later":     {"after", "next", "following", "late", "顺延", "推迟"},
}

// chooseWord is [choose] for a field that is kept as a number, and has its zero value without a word.
func chooseWord[T interface {
	~uint8 | ~int8
	String() string
}](into *T, s string, options ...T) error {
	if *into = 0; s == "" {
		return nil
	}
	words, word := make([]string, len(options)), ""
	for i, option := range options {
		words[i] = option.String()
	}
	err := choose(&word, s, words...)
	if err == nil {
		*into = options[slices.Index(words, word)]
		return nil
	}
	for _, word := range words {
		if slices.Contains(otherWords[word], strings.ToLower(ignorePunctuation.Replace(s))) || nearest(s, words) == word {
			return phrase.Errorf("%v; did you mean %q?", err, word)
		}
	}
	return err
}

func readWhen(d *draft, s string) error {
	return chooseWord(&d.When, s, task.WhenSucceeded, task.WhenFailed, task.WhenDone)
}

func readExpectWithin(d *draft, s string) (err error) {
	if d.ExpectWithin = 0; s != "" {
		d.ExpectWithin, err = parseDuration(s, time.Second)
	}
	return err
}

// settleWorkflow applies the rules about after that one entry can be held to. It clears what the defaults gave and the
// task has no use for, as [draft.settleSharing] does. So it comes before the rules about those fields.
func (d *draft) settleWorkflow() {
	if len(d.After) == 0 && d.When != task.WhenSucceeded {
		if d.When = task.WhenSucceeded; d.own["when"] != 0 && d.read("after") {
			d.fault(d.own["when"], `when judges the tasks in after, and this task has none; add "after: [...]", or remove it`)
		}
	}
	if (len(d.After) == 0 && d.read("after")) || d.scheduleField() != "" {
		return
	}
	for _, own := range []struct {
		name string
		set  bool
	}{
		{"calendar", d.Calendar != nil || d.calendarName != ""}, {"calendarDay", d.CalendarDay != 0}, {"calendarShift", d.CalendarShift != 0},
		{"startAt", d.start.set}, {"endAt", d.end.set},
	} {
		if own.set && d.own[own.name] != 0 {
			d.fault(d.own[own.name], "%s needs a schedule, and this task has the instants of those in after; move it to them, or give this task a cron", own.name)
		}
	}
	d.Calendar, d.calendarName, d.CalendarDay, d.CalendarShift, d.start, d.end = nil, "", 0, 0, stamp{}, stamp{}
}
