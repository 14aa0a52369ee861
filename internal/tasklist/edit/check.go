package edit

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// The most that a review holds.
const (
	maxChanges   = 200
	maxProblems  = 200
	maxNotes     = 50
	maxDiffBytes = 1 << 20
	nextInstants = 5
)

// Check says what publishing the text would do to the list as its source has it now, whatever edit.Base is.
func (e *Editor) Check(ctx context.Context, edit Edit) (Review, error) {
	l, err := e.listFor(edit)
	if err != nil {
		return Review{}, err
	}
	review, v, err := e.assess(ctx, l, edit)
	if err != nil {
		return Review{}, err
	}
	now := time.Now().In(e.cfg.Zone)
	review.Problems = problems(l.Name, slices.Concat(v.faults, e.misspelt(ctx, v), v.timeWarnings(now), v.warnings), v.weekdayNotes())
	review.Changes, review.MoreChanges = []Preview{}, max(0, len(v.changes)-maxChanges)
	for _, c := range v.changes[:len(v.changes)-review.MoreChanges] {
		next := []int64{}
		if c.Kind != Removed {
			next = task.FireTimes(c.Task.Task(), e.cfg.Zone, now.UnixMilli(), nextInstants)
		}
		review.Changes = append(review.Changes,
			Preview{TaskID: c.Task.ID, Kind: c.Kind, Enabled: c.Task.Enabled, Schedule: task.ScheduleOf(c.Task.Task()), Next: next})
	}
	return review, nil
}

// assess is the part of a check that takes processor time.
func (e *Editor) assess(ctx context.Context, l *list, edit Edit) (review Review, v verdict, err error) {
	if err := takeTurn(ctx, e.checking); err != nil {
		return review, v, err
	}
	defer e.checking.Release(1)
	old, err := e.storeOf(l.Source).read(ctx)
	if err != nil {
		return review, v, failure(err)
	}
	text := edit.Content
	if canMerge(edit, old) {
		text, review.Conflicts = merge(edit.Original, edit.Content, string(old))
		review.Present, review.Merged, review.Conflicts = string(old), text, review.Conflicts[:min(len(review.Conflicts), maxChanges)]
	}
	v = e.judge(l, old, []byte(text))
	review.Name, review.Checksum, review.Diff, review.Tasks = l.Name, checksum(old), unified(l.Name, old, []byte(text)), len(v.parsed.Tasks)
	return review, v, nil
}

// misspelt is only about the tasks that change. The console's other pages tell of those that are in force.
func (e *Editor) misspelt(ctx context.Context, v verdict) (warnings []tasklist.Problem) {
	var tasks []*task.Def
	for _, c := range v.changes {
		if c.Kind != Removed {
			tasks = append(tasks, c.Task)
		}
	}
	if e.cfg.Misspelt == nil || len(tasks) == 0 {
		return nil
	}
	found := e.cfg.Misspelt(ctx, tasks)
	for _, t := range tasks {
		if warning := found[t.ID]; warning != nil {
			warnings = append(warnings, v.parsed.Warning(t.ID, warning))
		}
	}
	return warnings
}

// timeWarnings are those that the parser cannot give, since it reads no clock.
func (v verdict) timeWarnings(now time.Time) (warnings []tasklist.Problem) {
	said := map[string]bool{}
	for i := range v.parsed.Tasks {
		t := &v.parsed.Tasks[i]
		if warning := tasklist.MidnightWarning(t.Task(), now); warning != nil && len(warnings) <= maxProblems {
			warnings = append(warnings, v.parsed.Warning(t.ID, warning))
		}
		if warning := task.CalendarNotice(t.Task(), now); warning != nil && !said[warning.Error()] {
			said[warning.Error()], warnings = true, append(warnings, v.parsed.Warning(t.ID, warning))
		}
	}
	for _, c := range v.changes {
		if t := c.Task; c.Kind != Removed && t.Enabled && !t.At.IsZero() && t.At.Before(now) && t.StartAt.IsZero() {
			warnings = append(warnings, v.parsed.Warning(t.ID, phrase.New("at is in the past, so it runs only if it was listed in time and has yet to run")))
		}
	}
	return warnings
}

// weekdayNotes has those of the tasks that change first, since a long list has more than are shown.
func (v verdict) weekdayNotes() (notes []tasklist.Problem) {
	noted := map[string]bool{}
	add := func(t *task.Def) {
		if len(notes) == maxNotes || noted[t.ID] {
			return
		}
		if note := tasklist.WeekdayNote(t.Task()); note != nil {
			noted[t.ID], notes = true, append(notes, v.parsed.Warning(t.ID, note))
		}
	}
	for _, c := range v.changes {
		if c.Kind != Removed {
			add(c.Task)
		}
	}
	for i := range v.parsed.Tasks {
		add(&v.parsed.Tasks[i])
	}
	return notes
}

// problems keeps the first of all, by line. Those that are in another list have no line here, and name their place.
func problems(name string, all, notes []tasklist.Problem) []Problem {
	shown := []Problem{}
	for _, p := range all[:min(len(all), maxProblems)] {
		cause := tasklist.Cause(p)
		if p.Source != name {
			p.Line, cause = 0, phrase.New("in another list: %v", p)
		}
		shown = append(shown, Problem{Line: p.Line, TaskID: p.TaskID, Message: cause.Error(), Cause: cause, Warning: p.Warning})
	}
	slices.SortStableFunc(shown, func(a, b Problem) int { return a.Line - b.Line })
	if rest := all[len(shown):]; len(rest) > 0 {
		more := phrase.New("%d more are not shown", len(rest))
		shown = append(shown, Problem{Message: more.Error(), Cause: more, Warning: rest[0].Warning})
	}
	for _, p := range notes {
		shown = append(shown, Problem{Line: p.Line, TaskID: p.TaskID, Message: p.Message, Cause: tasklist.Cause(p), Warning: true, Note: true})
	}
	return shown
}

// unified uses a diff that aligns the lines that occur once in each text, as a task's ID does. It takes n log n steps
// however much has changed.
func unified(name string, old, text []byte) string {
	_, whole, _ := bytes.Cut(diff.Diff(name, old, name, text), []byte("\n")) // the first line is a command
	if len(whole) > maxDiffBytes {
		kept := bytes.LastIndexByte(whole[:maxDiffBytes], '\n') + 1
		whole = fmt.Appendf(whole[:kept:kept], "\\ %d more lines are not shown\n", bytes.Count(whole[kept:], []byte("\n")))
	}
	return strings.ToValidUTF8(string(whole), "\uFFFD")
}
