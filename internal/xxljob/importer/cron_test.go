package importer

import (
	"strings"
	"testing"
	"time"
)

// The meanings are those that Quartz 2.3.2 gives these expressions.
func TestACronKeepsTheAdminsMeaning(t *testing.T) {
	for typed, want := range map[string]string{
		"0 0 2 * * ? * abc":            "0 0 2 * * ? *",
		"0 0 2 * * ?;":                 "0 0 2 * * ?",
		"0 0 9 ? * MONDAY":             "0 0 9 ? * MON",
		"0 0 9 ? * monday-friday":      "0 0 9 ? * MON",
		"0 0 9 ? * MON-FRIDAY":         "0 0 9 ? * MON-FRI",
		"0 0 9 ? JULY,JAN/3 MON-FRI/2": "0 0 9 ? JUL,JAN MON-FRI",
		"0 0 9，18 * * ?":               "0 0 9 * * ?",
		"0 0 9:30,,18点, * * ?":         "0 0 9,18 * * ?",
		"0/0 */0 1-5/0 ** * ?":         "0 * 1 * * ?",
		"0 0/10; 9-17/48 * * ?":        "0 0/10 9 * * ?",
		"0 99 9,L 98 * 2":              "0 * 9 ? * 2",
		"0 0 9 ? * 6-0":                "0 0 9 ? * 6-7",
		"0 0 9 ? * 2-6L":               "0 0 9 ? * 2-6",
		"0 0 9 ? * FRILAST":            "0 0 9 ? * FRIL",
		"0 0 9 ? * LW":                 "0 0 9 ? * L",
		"0 0 9 ? * 6#02,MON":           "0 0 9 ? * MON#2",
		"0 0 9 L-W * ?":                "0 0 9 LW * ?",
		"0 0 9 1 1 ? 2027-2999":        "0 0 9 1 1 ? 2027-2099",
		"0 0 9 1 1 ? 1/2,2100":         "0 0 9 1 1 ? 1971-2099/2",
	} {
		r := mustConvert(t, rows(runningCron(typed)), config(now))
		if len(r.list.Tasks) != 1 || r.list.Tasks[0].Cron != want || !strings.HasSuffix(r.under(cronMisread), " becomes "+quote(want)) {
			t.Errorf("%q, want %q:\n%s%s", typed, want, r.List, r.Report)
		}
	}
}

func TestACronThatIsWellWrittenStays(t *testing.T) {
	for _, typed := range []string{"0 0/5 22-2 L-3W * ?", "0 /5 09 ? JAN-MAR 6#3 2027/2", "0 0 9 1,L * ?", " 0  0\t9 15W * ? *", "0 */2 9 ? * 6L"} {
		r := mustConvert(t, rows(runningCron(typed)), config(now))
		if len(r.list.Tasks) != 1 || r.list.Tasks[0].Cron != strings.Join(strings.Fields(typed), " ") || r.under(cronMisread) != "" {
			t.Errorf("%q:\n%s%s", typed, r.List, r.Report)
		}
	}
}

func TestACronThatTheAdminRefusesStartsNothing(t *testing.T) {
	for _, typed := range []string{"", "0 9 * * 1", "0 0 9 * * *", "0 0 2 * * ?;;", "0 0/5; 9 * * ?", "0 */5; 9 * * ?", "0 0 9 ? * MON-",
		"0 0 9- * * ?", "0 0 , * * ?", "0 0 9 ? * 0"} {
		if r := mustConvert(t, rows(runningCron(typed)), config(now)); r.under(leftSchedule) == "" {
			t.Errorf("%q:\n%s", typed, r.List)
		}
	}
}

func TestAYearThatNeverComesGivesNoSchedule(t *testing.T) {
	r := mustConvert(t, rows(runningCron("0 0 0 1 1 ? 2100")), config(now))
	if r.list.Tasks[0].Scheduled() || r.under(cronNever) == "" {
		t.Error(r.List, r.Report)
	}
}

func TestTheAdminsFireTimesTellHowItReadsAListWithW(t *testing.T) {
	for day, want := range map[int]string{1: "0 0 9 1W * ?", 15: "0 0 9 15W,1W * ?"} {
		j := runningCron("0 0 9 15W,1W * ?")
		j.nextTime = ms(time.Date(2027, 1, day, 9, 0, 0, 0, shanghai))
		r := mustConvert(t, rows(j), config(now))
		if r.list.Tasks[0].Cron != want || r.under(cronTwoWays) == "" || r.under(zoneDoubt) != "" {
			t.Error(r.List, r.Report)
		}
	}
}
