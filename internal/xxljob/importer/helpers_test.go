package importer

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/schedule"
)

var (
	shanghai, _ = schedule.Zone("Asia/Shanghai")
	now         = time.Date(2027, 1, 1, 8, 0, 0, 0, shanghai)
)

func config(startAt time.Time) Config {
	return Config{Zone: shanghai, Group: "XXL_JOB", Now: now, StartAt: startAt}
}

func ms(at time.Time) string { return strconv.FormatInt(at.UnixMilli(), 10) }

// rows gives the jobs what the admin's form would, and IDs from 1. Groups 1 and 2 are the apps a and b.
func rows(jobs ...job) tables {
	for i := range jobs {
		j := &jobs[i]
		j.id, j.groupID, j.handler = cmp.Or(j.id, int64(i+1)), cmp.Or(j.groupID, "1"), cmp.Or(j.handler, "h"+strconv.Itoa(i+1))
		j.scheduleType, j.status, j.glueType = cmp.Or(j.scheduleType, "NONE"), cmp.Or(j.status, "0"), cmp.Or(j.glueType, "BEAN")
		j.route, j.block, j.misfire = cmp.Or(j.route, "FIRST"), cmp.Or(j.block, "SERIAL_EXECUTION"), cmp.Or(j.misfire, "DO_NOTHING")
	}
	return tables{jobs: jobs, groups: []group{{id: "1", app: "a"}, {id: "2", app: "b"}}}
}

func runningCron(expr string) job { return job{scheduleType: "CRON", scheduleConf: expr, status: "1"} }

type imported struct {
	Result
	list tasklist.List
}

func mustConvert(t *testing.T, from tables, cfg Config) imported {
	t.Helper()
	result, err := convert(from, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return imported{result, checked(t, result.List)[0]}
}

// checked does what nacron check does, but lets children be in a list that is not given if there is only one.
func checked(t *testing.T, texts ...string) (lists []tasklist.List) {
	t.Helper()
	for i, text := range texts {
		list, _ := tasklist.Parse(strconv.Itoa(i), []byte(text))
		lists = append(lists, list)
	}
	for i, list := range tasklist.Link(lists, nil) {
		for _, p := range list.Problems {
			if !p.Warning && (p.UnknownChild == "" || len(texts) > 1) {
				t.Fatalf("%v in:\n%s", p, texts[i])
			}
		}
	}
	return lists
}

// under returns the lines of the report that name the jobs of a topic.
func (r imported) under(about topic) string {
	w := &reportWriter{}
	w.item(string(about))
	_, rest, _ := strings.Cut(r.Report, w.String())
	lines, _, _ := strings.Cut(rest, "\n\n")
	return strings.TrimSpace(lines)
}

func (r imported) ids() string {
	var ids []string
	for _, t := range r.list.Tasks {
		ids = append(ids, t.ID)
	}
	return strings.Join(ids, " ")
}
