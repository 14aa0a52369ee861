package source

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
)

// MaxLogged bounds the lines of each kind that one reload logs.
const MaxLogged = 50

func (k *keeper) logReload(ctx context.Context, c Change) {
	source := c.Source.Label
	switch c.of.origin {
	case absent:
		k.Logger.Debug("the optional task list does not exist", "source", source)
		return
	case recalled:
		source = c.of.recalledFrom
	}
	now := k.Wall()
	k.logProblems(ctx, c.List.Problems)
	k.logCalendars(c.List, now)
	k.logPastInstants(c, now)
	attrs := []any{"source", source, "tasks", len(c.List.Tasks), "checksum", c.List.Checksum,
		"added", len(c.Added), "changed", len(c.Changed), "removed", len(c.Removed), "rejected", len(c.List.Rejected)}
	if k.OnlyService != "" {
		others := 0
		for _, t := range c.List.Tasks {
			if t.ExecutorService != k.OnlyService {
				others++
			}
		}
		attrs = append(attrs, "leftToOtherServices", others)
	}
	k.Logger.Info("the task list is loaded", attrs...)
}

func (k *keeper) logProblems(ctx context.Context, problems []tasklist.Problem) {
	logged := map[bool]int{}
	for _, p := range problems {
		level, message := slog.LevelError, "a bad entry keeps its last good definition, if it has one"
		if p.Warning {
			level, message = slog.LevelWarn, "an entry may not do what was meant"
		}
		if logged[p.Warning]++; logged[p.Warning] <= MaxLogged {
			k.Logger.Log(ctx, level, message, "taskId", p.TaskID, "line", p.Line, "error", p)
		}
	}
	if max(logged[true], logged[false]) > MaxLogged {
		k.Logger.Warn("the list has more problems; nacron check shows them all", "faults", logged[false], "warnings", logged[true])
	}
}

// logCalendars names the first task of each calendar that is running out.
func (k *keeper) logCalendars(list tasklist.List, now time.Time) {
	logged := map[string]bool{"": true}
	for _, t := range list.Tasks {
		if warning := t.Task().CalendarWarning(now.In(k.Zone)); !logged[warning] && len(logged) <= MaxLogged {
			logged[warning] = true
			k.Logger.Warn("a calendar needs more dates", "taskId", t.ID, "error", list.Warning(t.ID, errors.New(warning)))
		}
	}
}

func (k *keeper) logPastInstants(c Change, now time.Time) {
	edited := make(map[string]bool, len(c.Added)+len(c.Changed))
	for _, id := range slices.Concat(c.Added, c.Changed) {
		edited[id] = true
	}
	logged := 0
	for _, t := range c.List.Tasks {
		if edited[t.ID] && t.Enabled && !t.At.IsZero() && t.At.Before(now) && t.StartAt.IsZero() && logged < MaxLogged {
			logged++
			k.Logger.Warn("the task's instant is past, so it runs only if it was listed in time and has yet to run",
				"taskId", t.ID, "at", t.At.Format(time.RFC3339), "source", c.Source.Label)
		}
	}
}
