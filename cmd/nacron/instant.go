package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/schedule"
)

// zoneOf is the zone in which a task's times are shown.
func zoneOf(s api.Schedule) *time.Location {
	if zone, err := schedule.Zone(s.Timezone); err == nil {
		return zone
	}
	return time.Local
}

func formatTime(ms int64, zone *time.Location) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).In(zone).Format(time.RFC3339)
}

// formatInstant keeps any milliseconds, so that it can be typed back to name the same run.
func formatInstant(ms int64, zone *time.Location) string {
	return time.UnixMilli(ms).In(zone).Format(time.RFC3339Nano)
}

// period is what a typed time stands for, both ends included: one instant, or for a date all of that day.
type period struct{ first, last int64 }

// parsePeriod reads RFC 3339, or a date with or without a time in the task's zone. It never guesses at a zone or an
// offset, since the wrong instant is another run.
func parsePeriod(flag, text string, s api.Schedule) (period, error) {
	p, err := readPeriod(strings.Replace(strings.TrimSpace(text), " ", "T", 1), s.Timezone)
	if err != nil {
		return period{}, fmt.Errorf("%s %.60q %w", flag, text, err)
	}
	if p.first <= 0 {
		return period{}, fmt.Errorf("%s %q is too early: time starts in 1970", flag, text)
	}
	return p, nil
}

func readPeriod(text, zoneName string) (period, error) {
	const example = "2027-01-31T09:00:00+08:00"
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return period{at.UnixMilli(), at.UnixMilli()}, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		wall, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if zoneName == "" {
			return period{}, fmt.Errorf("needs a time and an offset, as in %s, since the task names no timezone", example)
		}
		zone, err := schedule.Zone(zoneName)
		if err != nil {
			return period{}, fmt.Errorf("needs an offset, as in %s: %w", example, err)
		}
		if layout == time.DateOnly {
			return period{startOfDay(wall, zone), startOfDay(wall.AddDate(0, 0, 1), zone) - 1}, nil
		}
		switch instants := tasklist.Readings(wall, zone); len(instants) {
		case 0:
			return period{}, fmt.Errorf("does not exist in %s, whose clocks go forward then", zone)
		case 1:
			return period{instants[0].UnixMilli(), instants[0].UnixMilli()}, nil
		default:
			return period{}, fmt.Errorf("occurs twice in %s; write %s or %s", zone, formatInstant(instants[0].UnixMilli(), zone), formatInstant(instants[1].UnixMilli(), zone))
		}
	}
	return period{}, fmt.Errorf(`is not a time such as %s, or in the task's zone "2027-01-31 09:00" or 2027-01-31`, example)
}

// startOfDay allows for zones whose clocks skip midnight.
func startOfDay(midnight time.Time, zone *time.Location) int64 {
	for wall := midnight; ; wall = wall.Add(time.Minute) {
		if instants := tasklist.Readings(wall, zone); len(instants) > 0 {
			return instants[0].UnixMilli()
		}
	}
}

// resolveInstant reads the time of one run. A date stands for the task's only instant on that day.
func (r *remote) resolveInstant(ctx context.Context, t api.TaskDetail, flag, text string) (int64, error) {
	p, err := parsePeriod(flag, text, t.Schedule)
	if err != nil || p.first == p.last {
		return p.first, err
	}
	day, err := r.Backfill(ctx, api.Backfill{TaskID: t.ID, From: p.first, To: min(p.last, max(t.Now, p.first+1)), DryRun: true})
	switch {
	case err != nil:
		return 0, err
	case len(day.Instants) == 0:
		return 0, fmt.Errorf("%s has no past instant on %s", t.ID, text)
	case len(day.Instants) > 1:
		return 0, fmt.Errorf("%s has more than one instant on %s; give the time too, as in %s", t.ID, text,
			formatInstant(day.Instants[0].TriggerTime, zoneOf(t.Schedule)))
	}
	return day.Instants[0].TriggerTime, nil
}
