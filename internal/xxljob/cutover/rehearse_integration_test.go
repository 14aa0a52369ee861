//go:build integration

package cutover

import (
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestARehearsalTellsWhetherTheListDoesWhatTheAdminHasDone(t *testing.T) {
	t.Parallel()
	// The tables' dates are in the JVM's zone, or in another that the admin's JDBC URL names.
	zones := []*time.Location{time.FixedZone("", -(3*3600 + 1800)), shanghai}
	for i, server := range testservers.MySQLs(t) {
		t.Run(server.Name, func(t *testing.T) { rehearse(newShop(t, server, zones[i%2])) })
	}
}

func rehearse(s *shop) {
	const day = 24 * time.Hour
	hour := time.Now().Add(-3 * time.Minute).Truncate(time.Hour)
	s.exec("UPDATE xxl_job_group SET update_time = ?", s.date(hour.Add(2*time.Minute)))
	daily := fmt.Sprintf("0 0 %d * * ?", hour.In(shanghai).Hour())
	s.job(1, "hourly", running("CRON", "0 0 * * * ?", hour, hour.Add(time.Hour))+", executor_route_strategy = 'SHARDING_BROADCAST'")
	s.job(2, "daily", running("CRON", daily, hour, hour.Add(day))+", child_jobid = '4'")
	s.job(3, "rate", running("FIX_RATE", "3600", hour, hour.Add(time.Hour)))
	s.job(4, "child", "")
	s.job(5, "unused", ", glue_type = 'GLUE_SHELL'")
	s.job(6, "edited", running("CRON", daily, hour, hour.Add(day))+", update_time = '"+s.date(hour.Add(-time.Hour))+"'")
	for n := 60; n >= 0; n-- {
		at := hour.Add(-time.Duration(n) * time.Hour)
		if n != 7 { // the admin was restarted
			s.row(1, at.Add(time.Second), "Cron", ", executor_sharding_param = '0/2'")
			s.row(1, at.Add(time.Second), "Cron", ", executor_sharding_param = '1/2'")
		}
		if s.row(3, at.Add(-time.Duration(n)*time.Second), "Cron", ""); n%24 == 0 {
			s.row(2, at, "Cron", "")
			s.row(2, at.Add(time.Second), "失败重试", "")
			s.row(4, at, "父任务", "")
		}
	}
	s.row(2, hour.Add(-time.Minute), "手动", "")
	s.row(6, hour.Add(-2*time.Hour), "Cron", "")
	s.row(6, hour, "Cron", "")

	report, err := s.call(Rehearse, nil)
	s.leaves(report, err)
	got := ""
	for _, c := range report.Jobs {
		if c.JobID != 1 && c.JobID != 3 {
			got += fmt.Sprintln(c.TaskID, c.Fired, c.Would, c.Verdict)
		}
	}
	if c := report.Jobs[0]; got != "shop.daily 3 3 same\nshop.child 0 0 no schedule\nshop.edited 1 1 same\n" || c.Would < 60 || c.Fired != c.Would-1 {
		s.Errorf("%+v", report.Jobs)
	}

	s.cfg.Import.Zone = time.UTC
	report, err = s.call(Rehearse, nil)
	s.leaves(report, err, "shop.daily…--zone", "shop.edited…--zone")
	s.cfg.Import.Zone, s.cfg.Token = shanghai, "mistyped"
	report, err = s.call(Rehearse, nil)
	s.leaves(report, err, s.executor.URL+"…another token")

	s.cfg.Token = token
	s.row(2, hour.Add(-3*time.Hour), "Cron", "")
	s.row(4, hour, "API", "")
	s.row(5, hour, "父任务", "")
	s.exec("DELETE FROM xxl_job_log WHERE job_id = 1 AND HOUR(trigger_time) % 2 = 0; UPDATE xxl_job_info SET schedule_conf = '1800' WHERE id = 3")
	s.exec("UPDATE xxl_job_group SET address_list = CONCAT(address_list, ',http://me:hunter2@127.0.0.1:1/'); INSERT INTO xxl_job_group (id, app_name) VALUES (2, 'idle')")
	s.job(7, "alone", running("CRON", "0 0 0 1 1 ? 2090", time.Time{}, time.Date(2090, 1, 1, 0, 0, 0, 0, shanghai))+", job_group = 2, child_jobid = '8'")
	s.job(8, "rareChild", ", child_jobid = '9,7'")
	s.job(9, "rareScript", ", glue_type = 'GLUE_SHELL'")
	report, err = s.call(Rehearse, nil)
	s.leaves(report, err, "shop.daily…1 run that the task would not have", "shop.hourly…that the admin has not", "shop.rate…the task would have fired",
		"shop.child…API", "shop.unused…would stop", "job 9…would stop", "not shown", "idle…no executor")
	if s.with(func() { delete(s.calls, "/beat") }); len(s.calls) > 0 {
		s.Errorf("the executor has had %v", s.calls)
	}
}
