package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nacron/nacron/internal/base/testknob"
	"github.com/nacron/nacron/internal/tasklist"
)

// maxLogged bounds the lines of each kind that one reload logs.
const maxLogged = 50

func (d *Dispatcher) logReload(ctx context.Context, c change) {
	source := c.of.label
	switch c.of.origin {
	case absent:
		d.log.Debug("the optional task list does not exist", "source", source)
		return
	case recalled:
		source = c.of.recalledFrom
	}
	now := testknob.Wall(time.Now())
	d.logProblems(ctx, c.list.Problems)
	d.logCalendars(c.list, now)
	d.logPastInstants(c, now)
	attrs := []any{"source", source, "tasks", len(c.list.Tasks), "checksum", c.list.Checksum,
		"added", len(c.added), "changed", len(c.changed), "removed", len(c.removed), "rejected", len(c.list.Rejected)}
	if d.self.ServesOnly {
		others := 0
		for _, t := range c.list.Tasks {
			if t.ExecutorService != d.self.Serves {
				others++
			}
		}
		attrs = append(attrs, "leftToOtherServices", others)
	}
	d.log.Info("the task list is loaded", attrs...)
}

func (d *Dispatcher) logProblems(ctx context.Context, problems []tasklist.Problem) {
	logged := map[bool]int{}
	for _, p := range problems {
		level, message := slog.LevelError, "a bad entry keeps its last good definition, if it has one"
		if p.Warning {
			level, message = slog.LevelWarn, "an entry may not do what was meant"
		}
		if logged[p.Warning]++; logged[p.Warning] <= maxLogged {
			d.log.Log(ctx, level, message, "taskId", p.TaskID, "line", p.Line, "error", p)
		}
	}
	if max(logged[true], logged[false]) > maxLogged {
		d.log.Warn("the list has more problems; nacron check shows them all", "faults", logged[false], "warnings", logged[true])
	}
}

// logCalendars names the first task of each calendar that is running out.
func (d *Dispatcher) logCalendars(list tasklist.List, now time.Time) {
	logged := map[string]bool{"": true}
	for _, t := range list.Tasks {
		if warning := t.CalendarWarning(now.In(d.cfg.Zone)); !logged[warning] && len(logged) <= maxLogged {
			logged[warning] = true
			d.log.Warn("a calendar needs more dates", "taskId", t.ID, "error", list.Warning(t.ID, errors.New(warning)))
		}
	}
}

func (d *Dispatcher) logPastInstants(c change, now time.Time) {
	edited := make(map[string]bool, len(c.added)+len(c.changed))
	for _, ids := range [][]string{c.added, c.changed} {
		for _, id := range ids {
			edited[id] = true
		}
	}
	logged := 0
	for _, t := range c.list.Tasks {
		if edited[t.ID] && t.Enabled && !t.At.IsZero() && t.At.Before(now) && t.StartAt.IsZero() && logged < maxLogged {
			logged++
			d.log.Warn("the task's instant is past, so it runs only if it was listed in time and has yet to run",
				"taskId", t.ID, "at", t.At.Format(time.RFC3339), "source", c.of.label)
		}
	}
}

// logChanges runs in the loop.
func (d *Dispatcher) logChanges(c change) {
	log := func(message string, ids []string) {
		for _, id := range ids[:min(len(ids), maxLogged)] {
			next := "never"
			if status, _ := d.planner.Task(id); !status.Next.IsZero() {
				next = status.Next.In(d.cfg.Zone).Format(time.RFC3339)
			}
			d.log.Info(message, "source", c.of.label, "taskId", id, "next", next)
		}
	}
	log("a task is added", c.added)
	log("a task is changed", c.changed)
	log("a task is removed", c.removed)
}
