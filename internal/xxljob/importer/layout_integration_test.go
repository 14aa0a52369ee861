//go:build integration

package importer

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// asOf22 has three jobs, of which the first is running and the second its stopped child, in the columns of 2.2.
func (a admin) asOf22() {
	a.exec(fmt.Sprintf(`GRANT SELECT ON %s.* TO %s;
		ALTER TABLE xxl_job_info DROP schedule_type, DROP misfire_strategy, CHANGE schedule_conf job_cron varchar(128) NOT NULL;
		ALTER TABLE xxl_job_group DROP update_time;
		INSERT INTO xxl_job_group (id, app_name) VALUES (1, 'a');
		INSERT INTO xxl_job_info (id, executor_handler, job_cron, child_jobid, executor_timeout, trigger_status, trigger_last_time, trigger_next_time)
		VALUES (1, 'first', '0 0 * * * ?', '2', 7, 1, %s, %s), (2, 'child', '0 0 3 * * ?', '', 0, 0, 0, 0), (3, 'off', '0 0 4 * * ?', '', 0, 0, 0, 0)`,
		a.dsn.DBName, a.dsn.User, ms(now), ms(now.Add(time.Hour))))
}

func TestOlderTablesGiveTheSameList(t *testing.T) {
	onEachServer(t, func(a admin) {
		a.asOf22()
		want := a.imports(now)
		first, off := want.list.Tasks[0], want.list.Tasks[2]
		if first.Cron != "0 0 * * * ?" || !first.Enabled || !first.StartAt.Equal(now.Add(time.Second)) || first.Misfire != "skip" ||
			len(first.Children) != 1 || off.Enabled || want.under(valueUnknown)+want.under(executorsOld) != "" {
			a.Fatal(want.List, want.Report)
		}
		same := func(version, change string, old bool) imported {
			a.Helper()
			a.exec(change)
			r := a.imports(now)
			if r.List != want.List || (r.under(executorsOld) != "") != old || r.under(valueUnknown) != "" {
				a.Errorf("%s:\n%s%s", version, r.List, r.Report)
			}
			return r
		}
		same("2.2 beside the tables of 2.0", "CREATE TABLE XXL_JOB_QRTZ_LOCKS (n int)", false)
		same("2.1", "ALTER TABLE xxl_job_group ADD `order` int", true)
		same("2.2, upgraded from 2.1", "UPDATE xxl_job_group SET address_list = 'http://10.0.0.7:9999/'", false)
		same("2.1 in capitals", "UPDATE xxl_job_group SET address_list = '10.0.0.7:9999'; RENAME TABLE xxl_job_info TO j, j TO XXL_JOB_INFO", true)
		same("2.0", `CREATE TABLE XXL_JOB_QRTZ_TRIGGERS AS SELECT CONCAT(id) AS TRIGGER_NAME, IF(id = 1, 'WAITING', 'PAUSED') AS TRIGGER_STATE,
				trigger_last_time AS PREV_FIRE_TIME, trigger_next_time AS NEXT_FIRE_TIME FROM XXL_JOB_INFO WHERE id <> 2;
			INSERT INTO XXL_JOB_QRTZ_TRIGGERS VALUES ('9', 'WAITING', -1, 0);
			ALTER TABLE XXL_JOB_INFO DROP trigger_status, DROP trigger_last_time, DROP trigger_next_time;
			RENAME TABLE XXL_JOB_INFO TO XXL_JOB_QRTZ_TRIGGER_INFO, xxl_job_group TO xxl_job_qrtz_trigger_group`, true)
		r := same("1.9", `ALTER TABLE XXL_JOB_QRTZ_TRIGGER_INFO DROP executor_fail_retry_count, ADD executor_fail_strategy varchar(50);
			UPDATE XXL_JOB_QRTZ_TRIGGER_INFO SET executor_fail_strategy = IF(id = 3, 'FAIL_RETRY', 'FAIL_ALARM')`, true)
		if r.under(retryLost) != "a.off (job 3)" {
			a.Error(r.Report)
		}
		a.exec("ALTER TABLE XXL_JOB_QRTZ_TRIGGER_INFO DROP executor_timeout")
		if r := a.imports(now); strings.Contains(r.List, "7000") {
			a.Error(r.List)
		}
		a.exec("ALTER TABLE XXL_JOB_QRTZ_TRIGGER_INFO CHANGE child_jobid child_jobkey varchar(255)")
		a.refuses("is from an early XXL-JOB 1.x: it lacks child_jobid. Bring a copy")
	})
}
