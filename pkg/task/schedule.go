package task

import (
	"time"

	"github.com/nacron/nacron/pkg/schedule"
)

// Schedule returns the task's instants, leaving aside StartAt and EndAt as bounds. zone is for a task that names none.
// The schedule never fires for a task that has none, or has a FixedDelay, whose next instant only the ledger knows.
func (t Task) Schedule(zone *time.Location) (schedule.Schedule, error) {
	if t.Cron == "" {
		return schedule.Schedule{}, nil
	}
	if t.Timezone != "" {
		var err error
		if zone, err = schedule.Zone(t.Timezone); err != nil {
			return schedule.Schedule{}, err
		}
	}
	return schedule.Cron(t.Cron, zone)
}
