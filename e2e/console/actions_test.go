//go:build integration

package console

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// wantRuns reads the history, which has a request from the moment that it is stored.
func wantRuns(b *tab, taskID string, want int) {
	b.t.Helper()
	b.open(taskPage(taskID))
	b.sees("#history tbody tr")
	if got := value[int](b, `$$("#history tbody tr").length`); got != want {
		b.t.Fatalf("%s has %d runs, want %d", taskID, got, want)
	}
}

func runNow(c *cluster, b *tab) {
	b.open(taskPage("refund"))
	b.press("[data-open=trigger]")
	b.key(kb.Escape)
	b.await(`!$("dialog[open]") && document.activeElement.dataset.open === "trigger"`)
	b.key(kb.Enter)
	b.fill("#trigger textarea", `{"order": `)
	b.press(lastButton)
	b.sees("#trigger [data-error]", "JSON")

	// A number that a script would round.
	b.fill("#trigger textarea", `{"order": 9007199254740993}`)
	b.look("dialog-run-now")
	x, y := b.centre(lastButton)
	b.arrives(func() {
		must(b, chromedp.MouseClickXY(x, y))
		must(b, chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	})
	b.shows("succeeded")
	b.sees("#params", "9007199254740993")
	b.sees("#actions", "Ada", b.say("action.run"))
	if effects := c.effects("refund"); len(effects) != 1 || !strings.Contains(effects[0].Params, "9007199254740993") {
		b.t.Errorf("the handler committed %v", effects)
	}
	wantRuns(b, "refund", 1)

	// The request arrives and its answer does not, so the user presses again.
	b.tolerate(http.StatusBadGateway)
	c.proxy.Store(losesAnswers)
	b.confirm("trigger")
	b.sees("#trigger [data-error]", "502")
	c.proxy.Store(passes)
	testproc.Eventually(b.t, "the request has run", func() bool { return len(c.effects("refund")) == 2 })
	b.arrives(func() { b.press(lastButton) })
	wantRuns(b, "refund", 2)
}

func runPastInstants(c *cluster, b *tab) {
	last := time.Now().Add(-2 * time.Hour).Truncate(time.Hour)
	preview := func(from time.Time, toRun, passedOver int) {
		b.pick("#backfill [name=from]", field(from))
		b.pick("#backfill [name=to]", field(last))
		b.await(`$("[value=run]").disabled`)
		b.press("[value=preview]")
		b.sees("[data-preview]", b.say("script.plan", toRun, passedOver), last.In(zone).Format(time.DateTime)+" UTC+8")
	}
	ran := func(n int) {
		testproc.Eventually(b.t, fmt.Sprint(n, " runs have committed"), func() bool { return len(c.effects("reconcile")) == n })
	}
	b.open(taskPage("reconcile"))
	b.press("[data-open=backfill]")
	preview(last.Add(-time.Hour), 2, 0)
	b.press("[value=run]")
	b.sees("#toast", b.say("script.requested", 2))
	ran(2)

	b.press("[data-open=backfill]")
	preview(last.Add(-2*time.Hour), 1, 2)
	b.look("dialog-backfill")
	if id := b.arrives(func() { b.press("[value=run]") }); !strings.HasPrefix(id, fmt.Sprint("reconcile@", last.Add(-2*time.Hour).UnixMilli())) {
		b.t.Errorf("it ran %s", id)
	}
	b.shows("succeeded")

	b.press("[data-open=backfill]")
	b.press("[value=preview]")
	b.sees("[data-preview]", b.say("script.plan", 0, 1))
	b.await(`$("[value=run]").disabled`)
	b.tick("[name=force]")
	b.press("[value=preview]")
	b.sees("[data-preview]", b.say("script.plan", 1, 0))
	b.arrives(func() { b.press("[value=run]") })
	ran(4)
	wantRuns(b, "reconcile", 4)
}

func pauseAndResume(c *cluster, b *tab) {
	b.open(taskPage("hourly_report"))
	b.press("[data-open=pause]")
	b.look("dialog-pause")
	b.press(lastButton)
	b.sees("#toast", b.say("script.paused"))
	b.sees(".title", b.say("state.paused"))
	if list := c.list(); strings.Count(list, "enabled: false") != 2 || !strings.Contains(list, "# each second") {
		b.t.Errorf("after a pause the list is:\n%s", list)
	}
	b.confirm("resume")
	b.sees(".title", b.say("state.ok"))
	b.sees("#actions", b.say("action.pause"), b.say("action.resume"))
}

func followAndCancel(c *cluster, b *tab) {
	grows := func() {
		b.t.Helper()
		b.await(`$(".log").textContent.length > %s`, value[int](b, `$(".log").textContent.length`))
	}
	const atEnd = `(log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2)($(".log"))`
	b.open(taskPage("export"))
	b.arrives(func() { b.confirm("trigger") })
	b.shows("running")
	b.await(atEnd)
	grows()
	b.await(atEnd)
	b.look("run-live")

	// Whoever scrolls up to read keeps their place and focus.
	b.focus(".log")
	b.await(`($(".log").scrollTop = 40, scrollTo(0, 30), scrollY === 30)`)
	grows()
	b.await(`$(".log").scrollTop === 40 && scrollY === 30 && document.activeElement === $(".log")`)

	b.await(`(getSelection().setBaseAndExtent($(".log").firstChild, 2, $(".log").firstChild, 12), true)`)
	b.sees("#pulse", b.say("script.held"))
	b.await(`getSelection().toString().length === 10 && (getSelection().removeAllRanges(), true)`)

	c.proxy.Store(isCutOff)
	b.sees("#stale", "502")
	b.look("run-cut-off")
	c.proxy.Store(passes)
	b.lacks("#stale")

	b.press("[data-open=cancel]")
	grows()
	b.press(lastButton)
	b.shows("cancelled")
	b.sees("#why", b.say("reason.requested"))
	b.sees("#actions", b.say("action.cancel"))
	b.look("run-cancelled")
}

func retryFailedShards(c *cluster, b *tab) {
	c.bankIsDown.Store(true)
	b.open(taskPage("settle"))
	failed := b.arrives(func() { b.confirm("trigger") })
	b.shows("failed")
	b.sees("#shards", b.say("run.shardsSucceeded", 3, 4))
	b.press("#shards .is-succeeded")
	b.sees("#result", "400")
	b.press("#shards .is-failed")
	b.sees("#attempts", b.say("run.shardAttempts", 2), b.say("run.attempt", 1), b.say("run.attempt", 2), "503 Service Unavailable", "accounts=412")
	b.look("run-failed")

	b.open(taskPage("settle"))
	b.sees("#attention", b.say("kind.failed"))
	b.sees("#family", "对账单")
	b.look("task-failing")
	b.open("")
	b.sees("#attention", "Settle merchant accounts", "503 Service Unavailable")
	b.look("overview-failing")

	b.follow(`#attention a[href^="run?id=settle"]`)
	c.bankIsDown.Store(false)
	b.sees("[data-open=retry]", b.say("retry.shards"))
	b.arrives(func() { b.confirm("retry") })
	b.shows("succeeded")
	if effects := c.effects("settle"); len(effects) != 4 {
		b.t.Errorf("four shards committed %v", effects)
	}
	b.sees("#retries", failed)
	b.sees("#children", "对账单", b.say("status.succeeded"))
	b.look("run-retried")
	b.follow("#children a")
	b.sees("#parent-results", "402")
	b.follow("#parent a")
	b.follow("#retries a")
	b.sees("#retried-as")
	b.lacks("[data-open=retry]")
}
