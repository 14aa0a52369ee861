package tasklist

import (
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// cronLine is what "cron" may hold, as crontabs, Kubernetes and robfig/cron have taught people to write it. A task keeps
// each part in the field that says the same, so that nothing after the parser knows of these spellings.
type cronLine struct {
	// zone is from a leading CRON_TZ= or TZ=.
	zone string
	// It has either an expression, or the interval after @every.
	expression string
	every      time.Duration
}

var zonePrefix = pattern.Lazy(`^(?i:CRON_TZ|TZ) ?= ?["']?([^ "']*)["']? ?`)

// ParseCron reads the value of a "cron" field, into a task that has only Cron or Every, and perhaps a Timezone.
func ParseCron(text string) (task.Task, error) {
	c, err := parseCronLine(strings.TrimSpace(text))
	return task.Task{Cron: c.expression, Every: c.every, Timezone: c.zone}, err
}

func parseCronLine(text string) (c cronLine, err error) {
	if text == "" {
		return c, phrase.Errorf("it is empty; give an expression, or remove the field")
	}
	// One spelling, so that tidying a line is not a change of schedule.
	if tidy := strings.Join(strings.Fields(text), " "); tidy != text { // otherwise tasks go on sharing the text
		text = tidy
	}
	if m := zonePrefix().FindStringSubmatch(text); m != nil {
		if _, err := schedule.Zone(m[1]); err != nil {
			return c, faultAt(0, "cron: %v", err)
		}
		c.zone, text = m[1], text[len(m[0]):]
	}
	if word, interval, _ := strings.Cut(text, " "); strings.EqualFold(word, "@every") {
		if c.every, err = parseDuration(strings.ToLower(interval), time.Second); err != nil {
			return c, phrase.Errorf("after @every, %w", err)
		}
		return c, nil
	}
	if _, err := schedule.Cron(text, time.UTC); err != nil {
		return c, faultAt(0, "%v", err)
	}
	if c.expression = strings.ToUpper(text); text[0] == '@' {
		c.expression = strings.ToLower(text)
	}
	return c, nil
}

func readCron(d *draft, text string) error {
	c, err := parseCronLine(text)
	if err == nil {
		d.cron = c
	}
	return err
}

// settleCron waits for the whole entry, since its own timezone may follow, and its own schedule may replace a default cron.
func (d *draft) settleCron() {
	if d.Cron = d.cron.expression; d.cron.every != 0 {
		d.Every = d.cron.every
	}
	if d.cron.zone == "" {
		return
	}
	replacesDefault := d.own["cron"] != 0 && d.own["timezone"] == 0
	if d.Timezone != "" && d.Timezone != d.cron.zone && !replacesDefault {
		d.fault(d.ownLine("timezone", "cron"), "timezone is %q, but cron names the zone %q; remove one", d.Timezone, d.cron.zone)
	}
	d.Timezone = d.cron.zone
}
