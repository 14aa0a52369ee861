//go:build integration

package nacron_test

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// Yesterday and tomorrow are holidays, so the runs of both came due a moment ago.
func TestShiftedRunsAndWhatFollowsThemCommitUnderTheirOwnInstants(t *testing.T) {
	t.Parallel()
	due := time.Now().UTC().Truncate(time.Second)
	yesterday, tomorrow := due.AddDate(0, 0, -1), due.AddDate(0, 0, 1)
	const cron = "5 4 15 2 1 ? 2006"
	list := fmt.Sprintf(`
calendars: {c: {holidays: [%s, %s], workdays: [%s]}}
defaults: {executorService: bank, executorMethod: work, timezone: UTC}
tasks:
  - {taskId: pay,     cron: "%s", calendar: c, calendarShift: earlier, startAt: 2020-01-01, children: [mail]}
  - {taskId: collect, cron: "%s", calendar: c, calendarShift: later,   startAt: 2020-01-01, catchUp: 1h}
  - {taskId: book,    cron: "%[4]s", calendar: c, calendarShift: earlier, startAt: 2020-01-01, after: pay}
  - {taskId: mail}
`, yesterday.Format(time.DateOnly), tomorrow.Format(time.DateOnly), due.Format(time.DateOnly), tomorrow.Format(cron), yesterday.Format(cron))
	client, err := nacos.Connect(t.Context(), testservers.Nacos2(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	if err := client.Publish(t.Context(), "", "schedule-tasks-test.yaml", []byte(list)); err != nil {
		t.Fatal(err)
	}
	database := testservers.MySQL(t)
	db, err := gorm.Open(database.Dialector(database.Create(t)), &gorm.Config{Logger: logger.Discard})
	if err != nil || db.AutoMigrate(stepRow{}) != nil {
		t.Fatal("opening the database: ", err)
	}
	pool, _ := db.DB()
	t.Cleanup(func() { _ = pool.Close() })
	s, err := nacron.New(nacron.Config{App: "bank", Env: "test", DB: db, Nacos: client, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	s.Handle("work", func(_ context.Context, run nacron.Run, tx *gorm.DB) error {
		return tx.Create(stepRow{BatchID: run.BatchID, Task: run.TaskID, Instant: run.TriggerTime.UnixMilli()}).Error
	})
	t.Cleanup(runInBackground(s))

	want := map[string]int64{"pay": tomorrow.UnixMilli(), "book": tomorrow.UnixMilli(), "mail": tomorrow.UnixMilli(), "collect": yesterday.UnixMilli()}
	var rows []stepRow
	testproc.Eventually(t, "four runs have committed", func() bool { return db.Find(&rows).Error == nil && len(rows) >= len(want) })
	got := map[string]int64{}
	for _, row := range rows {
		got[row.Task] = row.Instant
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", rows, want)
	}
}
