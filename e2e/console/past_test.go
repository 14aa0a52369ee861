//go:build integration

package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testproc"
)

// TestWhyAnInstantDidNotRun acts on one dispatcher's console, and reads the record on the other's.
func TestWhyAnInstantDidNotRun(t *testing.T) {
	browser := startBrowser(t)
	for _, language := range []string{"en", "zh-CN"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			db := c.database()
			stop := c.startExecutor("archive", db, 1, "east")
			c.publish(`defaults: {executorService: billing, executorMethod: work, timezone: UTC}
tasks:
  - {taskId: tick, every: 1s}
  - {taskId: pack, every: 1s, executorService: archive}
  - {taskId: sweep, fixedDelay: 1370ms}
  - {taskId: payroll, every: 1s, calendar: {validUntil: 2020-12-31}}
`)
			grace, b := newTab(browser, t, c.withUser, language), newTab(browser, t, c.withTokens, language)
			b.tolerate(401)
			b.open("")
			b.signIn(readToken, "Ada")
			ask := func(taskID string, at time.Time) {
				b.open(taskPage(taskID))
				b.pick("[name=at]", field(at))
				b.follow("#ask button")
			}
			testproc.Eventually(t, "the archive has run", func() bool { return db.Where("task_id = 'pack'").Take(&effect{}).Error == nil })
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
			resumed, _, _ := strings.Cut(b.say("past.resumed"), "{0}")
			b.sees("#why", b.say("past.paused"), "Grace", resumed)
			b.look("run-paused")

			b.open(taskPage("sweep"))
			b.await(`$("[name=at]").value.includes(".")`) // it offers the last run, to the millisecond
			b.follow("#ask button")
			b.sees("#attempts article, #attempts .card", b.say("status.succeeded"))
			b.open(runPage(fmt.Sprint("sweep@", triggerTime(b, c.effects("sweep")[0])+1)))
			b.await(`$$("#nearest li").length === 2`)
			b.look("run-nearest")

			ask("payroll", paused)
			b.sees("#why", b.say("wait.calendar"))
			b.look("run-calendar")

			time.Sleep(time.Until(missed.Add(5 * time.Second))) // a run that is less late than this starts despite a pause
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
		})
	}
}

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
