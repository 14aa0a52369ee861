package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestIDsAreUniqueAndOutlastNewJobs(t *testing.T) {
	long := strings.Repeat("结", 80)
	jobs := []job{{handler: "h", glueType: "GLUE_SHELL"}, {handler: "h-3"}, {handler: "h"}, {handler: "h"}, {handler: "x#y"},
		{handler: "x/y"}, {handler: long}, {handler: long + "2"}}
	stem := "a." + strings.Repeat("结", 32)
	want := "a.h-3 a.h-3-3 a.h-4 a.x_y a.x_y-6 " + stem + " " + stem + "-8"
	for n := 2; n <= len(jobs); n++ {
		if got := mustConvert(t, rows(jobs[:n]...), config(now)).ids(); got != strings.Join(strings.Fields(want)[:n-1], " ") {
			t.Errorf("%d jobs have the IDs %s", n, got)
		}
	}
}

func TestAStoppedChildRunsWithItsParentAndNeverOnItsOwn(t *testing.T) {
	parent := runningCron("0 0 2 * * ?")
	parent.children = "2,3"
	r := mustConvert(t, rows(parent, job{scheduleType: "CRON", scheduleConf: "* * * * * ?"}, job{scheduleType: "CRON", scheduleConf: "none"}), config(now))
	if got := r.list.Tasks[0].Children; len(got) != 2 {
		t.Fatalf("children: %v", got)
	}
	for _, child := range r.list.Tasks[1:] {
		if !child.Enabled || child.Scheduled() {
			t.Errorf("%s in:\n%s", child.ID, r.List)
		}
	}
}

func TestACycleIsCutWhereItReturnsToTheJobThatStartsIt(t *testing.T) {
	start := runningCron("0 0 2 * * ?")
	start.children = "1"
	r := mustConvert(t, rows(job{children: "2"}, job{children: "3"}, start, job{children: "4"}), config(now))
	if want := "a.h2 (job 2): it no longer starts job 3\n    a.h4 (job 4): it no longer starts job 4"; r.under(childCycle) != want {
		t.Error(r.Report)
	}
}

func TestValuesPastALimitAreCutAndReported(t *testing.T) {
	jobs := make([]job, 102)
	jobs[0] = job{description: strings.Repeat("结", 255), handler: " h "}
	for id := 2; id <= len(jobs); id++ {
		jobs[0].children += fmt.Sprint(id, ",")
	}
	r := mustConvert(t, rows(jobs...), config(now))
	got := r.list.Tasks[0]
	if got.Name != strings.Repeat("结", 170) || got.ExecutorMethod != "h" || len(got.Children) != 100 || strings.Count(r.under(valueChanged), "(job 1)") != 3 {
		t.Errorf("%+v\n%s", got, r.Report)
	}
}

func TestMailPastTheLimitsOfAlertsIsReported(t *testing.T) {
	var jobs []job
	for i := range 51 {
		jobs = append(jobs, job{author: "a", mail: fmt.Sprintf("ops@%02d.example.com", i)})
	}
	for i := range 1001 {
		jobs = append(jobs, job{author: fmt.Sprint("b", i), mail: "ops@example.com"})
	}
	for i := range 98 {
		jobs = append(jobs, job{author: fmt.Sprintf("c%02d", i), mail: fmt.Sprintf("ops@c%d.example.com", i)})
	}
	r := mustConvert(t, rows(jobs...), config(now))
	want := "a.h51 (job 51): past the limits of alerts: ops@50.example.com\n    a.h1150 (job 1150): past the limits of alerts: ops@c97.example.com"
	if len(r.list.Alerts.Channels) != 100 || r.under(mailLost) != want {
		t.Errorf("%d channels, and:\n%s", len(r.list.Alerts.Channels), r.under(mailLost))
	}
}

func TestGroupsThatShareAnAppNameOrLackAddresses(t *testing.T) {
	from := rows(job{}, job{groupID: "2"}, job{groupID: "3"})
	from.groups = []group{{id: "1", app: "a"}, {id: "2", app: "a", addressType: "1", addresses: "http://h:1"}, {id: "3", app: "c", addressType: "1"}}
	r := mustConvert(t, from, config(now))
	if r.under(groupsMerge) != "a.h1 (job 1), a.h2 (job 2)" || r.under(addressUnusable) != "c.h3 (job 3)" ||
		!strings.Contains(r.Report, "\n    --executor a=http://h:1\n") {
		t.Error(r.Report)
	}
}

func TestListsOfSeparateAppsFitTogether(t *testing.T) {
	from, cfg := rows(job{children: "2"}, job{groupID: "2", children: "1"}, job{groupID: "9"}), config(now)
	var texts []string
	for _, app := range []string{"a", "b"} {
		cfg.Apps = []string{app}
		r := mustConvert(t, from, cfg)
		if len(r.list.Tasks) != 1 || r.under(childElsewhere) == "" || r.under(leftNoGroup) == "" || !strings.Contains(r.Report, "1 further job") {
			t.Errorf("%s:\n%s%s", app, r.List, r.Report)
		}
		texts = append(texts, r.List)
	}
	if got := checked(t, texts...)[0].Tasks[0].Children; !slices.Equal(got, []string{"b.h2"}) {
		t.Errorf("children: %v", got)
	}
	cfg.Apps = []string{"c"}
	if _, err := convert(from, cfg); err == nil || !strings.Contains(err.Error(), `--app "c"`) {
		t.Errorf("an unknown app: %v", err)
	}
}

func TestAListThatNacosWouldRefuseIsReported(t *testing.T) {
	for n, want := range map[int]bool{160: false, 180: true} {
		jobs := slices.Repeat([]job{{param: strings.Repeat("<", 10_000)}}, n) // Nacos counts six bytes for each
		if got := strings.Contains(mustConvert(t, rows(jobs...), config(now)).Report, "LARGER THAN NACOS TAKES"); got != want {
			t.Errorf("with %d jobs: %v", n, got)
		}
	}
}

func TestNoJobsGiveAnEmptyList(t *testing.T) {
	if r := mustConvert(t, tables{}, config(time.Time{})); len(r.list.Tasks) != 0 || !strings.HasPrefix(r.Report, "Imported 0 of 0 jobs") {
		t.Error(r.List, r.Report)
	}
}
