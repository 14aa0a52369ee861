//go:build integration

package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// TestWhyAnInstantDidNotRun acts on one dispatcher's console, and reads the record on the other's.
func TestWhyAnInstantDidNotRun(t *testing.T) {
	browser := startBrowser(t)
	for _, language := range []string{"en", "zh-CN"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, inSpring(language, "archive")...)
			db := c.database()
			stop := c.startExecutor("archive", db, 1, "east")
			soon := day(20)
			c.publish(`defaults: {executorService: billing, executorMethod: work, timezone: UTC}
tasks:
  - {taskId: tick, every: 1s}
  - {taskId: pack, every: 1s, executorService: archive}
  - {taskId: index, cron: "* * * * * ?", catchUp: 4s, executorService: archive}
  - {taskId: export, executorMethod: export, executorService: archive, timeoutMs: 0}
  - {taskId: sweep, fixedDelay: 1370ms}
  - {taskId: payroll, every: 1s, misfire: skip, calendar: {validUntil: 2020-12-31, workdays: [` + day(-1) + ".." + day(1) + `]}}
  - {taskId: bonus, every: 24h, calendar: {name: cn, validUntil: ` + soon + `}}
`)
			grace, b := newTab(browser, t, c.withUser, language), newTab(browser, t, c.withTokens, language)
			b.tolerate(401)
			b.open("")
			b.signIn(readToken, "Ada")
			ask := func(taskID string, at time.Time) {
				b.open(taskPage(taskID))
				b.pick("[name=at]", field(at)+at.Format(".999"))
				b.follow("#ask button")
			}
			for _, id := range []string{"pack", "index"} {
				testproc.Eventually(t, id+" has run", func() bool { return db.Where("task_id = ?", id).Take(&effect{}).Error == nil })
			}
			stop()
			missed := secondAfter(2 * time.Second)

			grace.open(taskPage("tick"))
			grace.confirm("pause")
			grace.sees(".title", b.say("state.paused"))
			paused := secondAfter(time.Second)
			ask("tick", paused)
			b.sees("#why", b.say("past.paused"), "Grace")
			grace.confirm("resume")
			grace.sees("#actions", b.say("action.resume"))
			resumed, _, _ := strings.Cut(b.say("past.resumed", "|"), "|")
			b.sees("#why", b.say("past.paused"), "Grace", resumed)
			b.look("run-paused")

			b.open(taskPage("sweep"))
			b.await(`$("[name=at]").value.includes(".")`) // it offers the last run, to the millisecond
			b.follow("#ask button")
			b.sees("#attempts article, #attempts .card", b.say("status.succeeded"))
			ask("sweep", time.UnixMilli(triggerTime(b, c.effects("sweep")[0])+1))
			b.await(`$$("#nearest li").length === 2`)
			b.look("run-nearest")

			ask("payroll", paused)
			b.sees("#why", b.say("wait.calendar"))
			b.look("run-calendar")
			grace.open("")
			grace.sees(`#attention li[data-key^=calendar][data-key$=bonus]`, b.say("kind.calendar"), soon)
			grace.look("overview-calendar")
			grace.follow(".tile[data-key=calendar]")
			grace.sees("main", b.say("tasks.matching", 2), "payroll", "bonus")
			grace.look("tasks-calendar")
			grace.open(taskPage("payroll"))
			grace.sees("#attention", b.say("kind.calendar"), "2020-12-31")
			grace.look("task-calendar")

			time.Sleep(time.Until(missed.Add(5 * time.Second))) // a run that is less late than this starts despite a pause
			grace.follow("#attention .button")
			grace.replace("2020-12-31", day(400))
			grace.replace("* * * * * ?", "0 0 3 * * ?")
			grace.sees("#changes", "payroll", "index")
			grace.confirm("publish")
			grace.sees("#toast", b.say("script.published"))
			b.shows("succeeded") // the run that has waited
			grace.open(taskPage("pack"))
			grace.confirm("pause")
			grace.sees(".title", b.say("state.paused"))
			c.startExecutor("archive", db, 1, "east")
			b.open(runPage(fmt.Sprint("pack@", missed.UnixMilli())))
			b.sees("#why", b.say("past.no_instance"), b.say("notMadeUp.disabled"))
			b.look("run-outage")
			b.open(taskPage("pack"))
			b.sees("#history", b.say("past.no_instance"))
			b.sees("#actions", "Grace", b.say("action.pause"))
			b.look("task-after-outage")
			ask("index", missed)
			b.sees("#why", b.say("past.no_instance"))

			grace.open(taskPage("export"))
			cancelled := grace.arrives(func() { grace.confirm("trigger") })
			grace.shows("running")
			grace.confirm("cancel")
			grace.sees("#actions", b.say("action.cancel"))
			c.check(db.Exec(`INSERT INTO nacron_note (env, task_id, note_key, noted_at, user_name, action, batch_id, detail)
				WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 300)
				SELECT 'prod', 'export', n, ? + n, 'Bo', 'run', CONCAT('export@', n), '' FROM later`, time.Now().UnixMilli()).Error)
			b.open(runPage(cancelled))
			b.sees("#actions", "Grace", b.say("action.cancel"))
		})
	}
}

// day is the date some days from today.
func day(days int) string { return time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }

// secondAfter returns the first whole second after a while, once that is past.
func secondAfter(while time.Duration) time.Time {
	at := time.Now().Add(while + time.Second).Truncate(time.Second)
	time.Sleep(time.Until(at))
	return at
}

func triggerTime(b *tab, e effect) (instant int64) {
	if _, err := fmt.Sscanf(e.BatchID, e.TaskID+"@%d", &instant); err != nil {
		b.t.Fatal(err)
	}
	return instant
}
