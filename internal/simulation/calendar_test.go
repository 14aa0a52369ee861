package simulation

import (
	"strings"
	"testing"
	"time"
)

func TestALedgerOfVersion1HearsWhereTheCalendarEnds(t *testing.T) {
	w := newWorld(t, 1)
	w.publish(`{taskId: a, cron: "0 * * * * ?", timezone: UTC, calendar: {validUntil: 2029-12-31}}`)
	w.start("d1")
	w.start("e1")
	w.wait(5 * time.Second)
	w.kill("d1")
	stored := &w.ledger.Books["a"].Task.Periods[0].Schedule
	*stored = strings.Replace(*stored, `"validUntil":"2029-12-31"`, "", 1)
	w.start("d2")
	w.wait(3 * time.Minute)
	if len(w.commits) > 0 {
		t.Fatalf("%d runs were made on a guess", len(w.commits))
	}
	w.publish(`{taskId: a, cron: "0 * * * * ?", timezone: UTC, calendar: {validUntil: 2030-12-31}}`)
	if w.wait(10 * time.Second); len(w.commits) != 3 {
		t.Errorf("%d runs were caught up, want 3", len(w.commits))
	}
}
