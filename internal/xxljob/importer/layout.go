package importer

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// quartzPrefix starts the tables of XXL-JOB 2.0 and earlier, in which Quartz does the scheduling.
const quartzPrefix = "XXL_JOB_QRTZ_"

// layout has the admin's tables, as this server spells them.
type layout struct {
	jobTable, groupTable, logTable string
	// triggerTable is Quartz's, and is empty from 2.1 on.
	triggerTable string
	before22     bool
}

func (l layout) quartz() bool { return l.triggerTable != "" }

// findLayout prefers the newer tables, since an upgrade leaves the old ones behind. A table that the account cannot see
// has its usual name, so that reading it tells what is wrong.
func findLayout(ctx context.Context, tx *sql.Tx) (l layout, err error) {
	var visible []string
	rows, err := tx.QueryContext(ctx, "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() "+
		"AND LOWER(table_name) LIKE 'xxl%' ORDER BY 1 LIMIT 1000")
	if err != nil {
		return l, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return l, err
		}
		visible = append(visible, name)
	}
	if err := rows.Err(); err != nil {
		return l, err
	}
	// A dump that has been through Windows, or a server with lower_case_table_names, has them in another case.
	spelt := func(usual string) string {
		if i := slices.IndexFunc(visible, func(name string) bool { return strings.EqualFold(name, usual) }); i >= 0 && !slices.Contains(visible, usual) {
			return visible[i]
		}
		return usual
	}
	l = layout{jobTable: spelt("xxl_job_info"), groupTable: spelt("xxl_job_group"), logTable: spelt("xxl_job_log")}
	if !slices.Contains(visible, l.jobTable) && slices.ContainsFunc(visible, ofQuartz) {
		return layout{spelt(quartzPrefix + "TRIGGER_INFO"), spelt(quartzPrefix + "TRIGGER_GROUP"), spelt(quartzPrefix + "TRIGGER_LOG"),
			spelt(quartzPrefix + "TRIGGERS"), true}, nil
	}
	// 2.2 has dropped the groups' order, and 2.3 has added schedule_conf. What fails here fails again when it is read.
	jobsHave, jobsErr := columnsOf(ctx, tx, l.jobTable)
	groupsHave, groupsErr := columnsOf(ctx, tx, l.groupTable)
	l.before22 = jobsErr == nil && groupsErr == nil && groupsHave("order") && !jobsHave("schedule_conf")
	return l, nil
}

func ofQuartz(table string) bool { return strings.HasPrefix(strings.ToUpper(table), quartzPrefix) }

func lacking(table string, columns []string) error {
	if ofQuartz(table) {
		return fmt.Errorf("%s is from an early XXL-JOB 1.x: it lacks %s. Bring a copy of the tables up to 2.0 and import that, "+
			"or write the task list by hand", table, strings.Join(columns, ", "))
	}
	return fmt.Errorf("%s is not that of XXL-JOB 2.1 to 3.5: it lacks %s", table, strings.Join(columns, ", "))
}

// readTriggers fills in what later versions keep with the job. A trigger is named after its job's ID, and a job that has
// been stopped has a paused one or none.
func readTriggers(ctx context.Context, tx *sql.Tx, table string, jobs []job) error {
	byName := map[string]*job{}
	for i := range jobs {
		jobs[i].status = "0"
		byName[strconv.FormatInt(jobs[i].id, 10)] = &jobs[i]
	}
	var name, state, last, next string
	columns := []column{{&name, "trigger_name"}, {&state, "trigger_state"}, {&last, "prev_fire_time"}, {&next, "next_fire_time"}}
	return readTable(ctx, tx, table, columns, func() error {
		if j := byName[name]; j != nil && slices.Contains([]string{"WAITING", "ACQUIRED", "EXECUTING", "BLOCKED"}, state) {
			j.status, j.lastTime, j.nextTime = "1", last, next
		}
		return nil
	})
}
