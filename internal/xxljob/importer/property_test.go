package importer

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
)

var seeds = flag.Int("seeds", 200, "how many random sets of jobs to import")

var nasty = []string{
	"\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "\t", "\n ", " \n", "\x00", "\x1b[2J", "\x7f", "\u0085", "\u00a0", "\u2028", "\u2029",
	"\u202e", "\u3000", "\ufeff", "\ufffd", "\uffff", "😀", "👩\u200d💻", "e\u0301", "结算", "（", "，", "a", "b", "word", "null", "~", "true", "No",
	"007", "1e3", ".inf", "0x1F", "2027-01-01", "#", " # x", ": ", ":", "- ", "-", "? ", ",", "[", "]", "{", "}", "{{x}}", "&a", "*a", "*", "!!str",
	"|", ">", "<<", "%d", "@", "`", "'", `"`, `\`, `\n`, "---", "...", "\n---\n", "\n  - taskId: injected\n", "\n    enabled: true",
}

type dice struct{ *rand.Rand }

func (d dice) pick(options ...string) string { return options[d.IntN(len(options))] }

func (d dice) text() (text string) {
	for range d.IntN(6) {
		text += d.pick(nasty...)
	}
	return text
}

// mostly is one of the options, or now and then rubbish.
func (d dice) mostly(options ...string) string {
	if d.IntN(12) == 0 {
		return "?" + d.text()
	}
	return d.pick(options...)
}

func (d dice) tables() tables {
	jobs := make([]job, 1+d.IntN(25))
	child := func() string { return d.mostly(strconv.Itoa(d.IntN(len(jobs)+2)), "") }
	for i := range jobs {
		j := job{
			id: int64(i + 1), groupID: d.mostly("1", "2", "3"), description: d.text(), author: d.text(), param: d.text(),
			mail: d.mostly("", "a@example.com", "o'b@example.com,a@example.com"), handler: d.mostly("h", "h", "h-2", "结算", "null", "a#b:c", "1"),
			route: d.mostly("FIRST", "ROUND", "SHARDING_BROADCAST"), block: d.mostly("SERIAL_EXECUTION", "DISCARD_LATER", "COVER_EARLY"),
			misfire: d.mostly("DO_NOTHING", "FIRE_ONCE_NOW"), timeout: d.pick("0", "30", "7"), retries: d.pick("0", "3"),
			glueType: d.mostly("BEAN"), status: d.mostly("0", "1"), children: child() + "," + child(),
			scheduleType: d.mostly("NONE", "CRON", "FIX_RATE"), scheduleConf: d.mostly("0 0 9 ? * 2", "0/5 * * * * ?"),
		}
		if j.scheduleType == "FIX_RATE" {
			j.scheduleConf = d.mostly("1", "90", "120", "86400")
		}
		jobs[i] = j
	}
	return tables{jobs: jobs, groups: []group{
		{id: "1", app: "a", title: d.text()}, {id: "2", app: d.mostly("b", "#b", "{b}"), title: d.text()},
		{id: "3", app: d.mostly("c", "a"), addressType: "1", addresses: d.mostly("http://c:9999/")},
	}}
}

var (
	movedComment = regexp.MustCompile(`(?m)^  # XXL-JOB job (\d+),`)
	leftComment  = regexp.MustCompile(`(?m)^# XXL-JOB job (\d+),`)
)

func TestAnyJobsGiveAListThatSaysWhatTheyDid(t *testing.T) {
	compared := 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			from, cfg := dice{rand.New(rand.NewPCG(seed, 0))}.tables(), config(time.Time{})
			if seed%2 == 1 {
				cfg.StartAt = now
			}
			r := mustConvert(t, from, cfg)
			if !visible(strings.ReplaceAll(r.List+r.Report, "\n", "")) {
				t.Errorf("a terminal would obey some of %q", r.List+r.Report)
			}
			moved, left := movedComment.FindAllStringSubmatch(r.List, -1), leftComment.FindAllStringSubmatch(r.List, -1)
			if len(moved) != len(r.list.Tasks) || len(moved)+len(left) != len(from.jobs) {
				t.Fatalf("%d jobs give:\n%s", len(from.jobs), r.List)
			}
			for _, m := range left {
				if !strings.Contains(r.Report, "\n    job "+m[1]+", ") {
					t.Errorf("job %s has vanished from:\n%s", m[1], r.Report)
				}
			}
			jobOf := map[string]string{}
			for i, got := range r.list.Tasks {
				jobOf[got.ID] = moved[i][1]
			}
			for _, got := range r.list.Tasks {
				id, _ := strconv.Atoi(jobOf[got.ID])
				compareWithJob(t, *got.Task(), from, from.jobs[id-1], !cfg.StartAt.IsZero())
				for _, child := range got.Children {
					if !slices.Contains(strings.Split(from.jobs[id-1].children, ","), jobOf[child]) {
						t.Errorf("job %d has gained the child %s", id, child)
					}
				}
				compared++
			}
		})
	}
	if compared < *seeds*4 {
		t.Errorf("only %d jobs moved", compared)
	}
}

func compareWithJob(t *testing.T, got task.Task, from tables, j job, cutover bool) {
	t.Helper()
	same := func(field string, got, want any) {
		if got != want {
			t.Errorf("job %d: %s is %#v, want %#v", j.id, field, got, want)
		}
	}
	var param string
	if got.Params != nil {
		same("the error of params", json.Unmarshal(got.Params, &param), nil)
	}
	same("params", param, j.param)
	same("having params", got.Params != nil, j.param != "")
	same("name", got.Name, strings.TrimSpace(j.description))
	if author := strings.TrimSpace(j.author); author != "" && author != "*" {
		same("owner", got.Owner, author)
	}
	groupID, _ := strconv.Atoi(j.groupID)
	same("executorService", got.ExecutorService, "XXL_JOB@@"+from.groups[groupID-1].app)
	same("executorMethod", got.ExecutorMethod, strings.TrimSpace(j.handler))
	same("timezone", got.Timezone, "Asia/Shanghai")
	same("timeoutMs", fmt.Sprint(got.Timeout.Seconds()), j.timeout)
	same("retryCount", fmt.Sprint(got.RetryCount), j.retries)
	same("shards", got.Shards == task.PerInstance, j.route == "SHARDING_BROADCAST")
	same("route", got.Route == task.RouteRoundRobin, j.route == "ROUND" || j.route == "SHARDING_BROADCAST")
	same("overlap skip", got.Overlap == task.OverlapSkip, j.block == "DISCARD_LATER")
	same("overlap replace", got.Overlap == task.OverlapReplace, j.block == "COVER_EARLY")
	same("misfire", got.Misfire == task.MisfireOnce, j.misfire == "FIRE_ONCE_NOW")
	fires := cutover && j.status == "1" && j.scheduleType != "NONE" && j.route[0] != '?'
	same("firing", got.Enabled && got.Scheduled(), fires)
	same("having startAt", !got.StartAt.IsZero(), fires)
	if got.Cron != "" {
		same("cron", got.Cron, j.scheduleConf)
	} else if got.Every != 0 {
		same("every", fmt.Sprint(got.Every.Seconds()), j.scheduleConf)
	}
}
