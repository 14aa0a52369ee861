//go:build integration

package console

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

func withNoList(_ *cluster, b *tab) {
	b.sees("#executors", b.say("cluster.noServices"))
	b.look("cluster-empty")
	b.follow(`nav a[href="tasks"]`)
	b.sees("#tasks", b.say("tasks.none"))
	b.look("tasks-empty")
	b.follow(`nav a[href="./"]`)
	b.sees("#first-task", b.say("tasks.none"))
	b.look("overview-empty")
	b.tolerate(http.StatusNotFound)
	b.open(taskPage("settle"))
	b.sees("h1", b.say("code.not_found"))
	b.look("not-found")
}

func browse(c *cluster, b *tab) {
	testproc.Eventually(b.t, "a task has run a few times", func() bool { return len(c.effects("close_orders")) > 2 })
	b.open("")
	b.sees("#calm", b.say("overview.calm"))
	b.key(kb.Tab + kb.Enter)
	b.await(`document.activeElement.id === "main"`)

	b.press(`#trend a[href$="window=15m"]`)
	b.sees("#trend [aria-current]", b.say("window.15m"))
	b.sees("#chart-outcomes", "100%")
	b.look("overview-healthy")
	b.focus("#chart-duration .plot")
	b.key(kb.ArrowLeft)
	b.sees("#tip", "UTC+8")
	b.key(kb.Escape)
	b.lacks("#tip")
	x, y := b.centre("#chart-outcomes .plot")
	must(b, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	b.sees("#tip", b.say("chart.none"))
	must(b, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 0, 0))

	b.open("cluster")
	b.sees(`[data-key="billing"]`, b.say("count.instances", 2), b.say("executor.ready"), "zone=east", "zone=west", "settle")
	b.await(`$$("#dispatchers tbody tr").length === 2 && !$("#dispatchers .badge:not(.is-live)")`)
	b.look("cluster-healthy")

	b.open(taskPage("refund"))
	b.sees("#history", b.say("history.none"))
	b.look("task-empty")
	b.open(taskPage("close_orders"))
	b.sees("#history tbody tr", b.say("status.succeeded"), "UTC+8")
	b.look("task-healthy")
	b.follow("#history tbody tr:last-child a")
	b.shows("succeeded")
	b.sees(".attempt .log", "working")
	b.look("run-succeeded")
}

func search(_ *cluster, b *tab) {
	b.slash()
	b.await(`document.activeElement.id === "search" && $$("tbody tr").length === 50`)
	b.sees(`tr[data-key="close_orders"]`, "Close overdue orders", b.say("state.ok"), "UTC+8")
	b.await(`$$('tr[data-key="close_orders"] .strip .is-succeeded').length > 1`)
	b.look("tasks-healthy")
	b.follow("[rel=next]")
	b.await(`$$("tbody tr").length === 9`)

	b.slash()
	b.key("SETTLE")
	b.await(`$$("tbody tr").length === 1 && document.activeElement.value === "SETTLE" && location.search === "?q=SETTLE"`)
	b.key("x")
	b.sees("#tasks", b.say("tasks.noMatch"))
	b.look("tasks-no-match")
	b.follow("#tasks a")
	b.pick("[name=owner]", "finance")
	b.await(`$$("tbody tr").length === 4`)
	b.pick("[name=service]", "billing")
	b.await(`$$("tbody tr").length === 3`)
	b.pick("[name=state]", "paused")
	b.await(`$$("tbody tr").map(row => row.dataset.key).join() === "reconcile"`)
}

func switches(_ *cluster, b *tab) {
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	b.open("cluster")
	b.emulate(desktop, "dark")
	b.await(isDark)
	b.emulate(desktop, "light")
	b.await("!(" + isDark + ")")
	b.press("#theme")
	b.await(isDark)

	b.follow("[data-language]")
	b.await(`document.documentElement.lang !== %s && `+isDark, b.language)
	b.follow("[data-language]")
	b.sees("h1", b.say("nav.cluster"))
	b.press("#theme")

	b.follow("#zone")
	b.await(`$("#dispatchers time small").textContent === "UTC"`)
	b.follow("#zone")
	b.await(`$("#dispatchers time small").textContent === "UTC+8" && !(` + isDark + `)`)
}

func markupStaysText(_ *cluster, b *tab) {
	b.open(taskPage(".."))
	b.sees("h1", markup)
	b.await(`document.title.startsWith(%s) && JSON.parse($("#trigger textarea").value).memo === %[1]s`, markup)
	b.arrives(func() { b.confirm("trigger") })
	b.shows("failed")
	b.sees("#why", markup)
	b.sees(".attempt .log", "<img src=x onerror=alert(1)>", "</pre></textarea> &amp;")
	b.await(`JSON.parse($("#params pre").textContent).memo === %s && !$("main img")`, markup)
	b.look("run-markup")
	for _, page := range []string{"", "tasks", taskPage("..")} {
		b.open(page)
		b.sees("main", markup)
		b.lacks("main img")
	}
	b.follow("#definition a")
	b.sees("#painted", "<img src=x")
	b.await(`!$("main img") && $("#text").value.slice(0, $("#text").selectionStart).split("\n").pop().includes('".."')`)
}

func askAboutAnInstant(c *cluster, b *tab) {
	ask := func(at time.Time) {
		b.open(taskPage("close_orders"))
		b.pick("[name=at]", field(at))
		b.follow("#ask button")
	}
	var first int64
	if _, err := fmt.Sscanf(c.effects("close_orders")[0].BatchID, "close_orders@%d", &first); err != nil {
		b.t.Fatal(err)
	}
	ask(time.UnixMilli(first))
	b.shows("succeeded")
	ask(time.Now().Add(time.Hour))
	b.sees("#why", b.say("wait.not_due"))
	ask(time.Now().Add(-time.Hour))
	b.sees("#why", b.say("past.unrecorded"))
	b.look("run-unrecorded")
	b.follow("#why a")
	b.sees("#history", b.say("history.noMatch"))

	testproc.Eventually(b.t, "the history has two pages", func() bool { return len(c.effects("close_orders")) > 21 })
	b.follow("#history .empty a")
	b.follow("#history [rel=next]")
	b.sees("#history [rel=first]")
	b.pick("#filters [name=to]", field(time.UnixMilli(first+1000)))
	b.await(`$$("#history tbody tr").length <= 2 && $(%s)`, fmt.Sprintf(`tr[data-key="close_orders@%d"]`, first))
	b.pick("[name=outcome]", "failed")
	b.sees("#history", b.say("history.noMatch"))
}

func withAServiceDown(c *cluster, b *tab) {
	c.stopMailer()
	c.publish(strings.Replace(c.list(), "retryCount: 1", "retryCuont: 1", 1))
	b.open("?window=15m")
	b.sees("#attention li", "Send queued mail", b.say("kind.waiting"))
	b.sees("#attention li", b.say("kind.rejected"), "retryCuont")
	b.sees("#chart-outcomes .plot")
	for _, page := range []struct{ name, address, selector, text string }{
		{"overview", "?window=15m", "#actions", "Ada"},
		{"tasks", "tasks", `tr[data-key="newsletter"]`, b.say("state.waiting")},
		{"task", taskPage("newsletter"), "#history", b.say("history.unread")},
		{"run", runPage(fmt.Sprintf("newsletter@%d000", time.Now().Unix()/5*5)), "#status", b.say("status.unknown")},
	} {
		b.open(page.address)
		b.sees("#gaps", b.say("gap.title"), "mailer")
		b.sees(page.selector, page.text)
		b.look(page.name + "-service-down")
	}
	b.open("cluster")
	b.sees(`[data-key="mailer"]`, b.say("cluster.noInstances"))
	b.look("cluster-service-down")

	b.tolerate(http.StatusServiceUnavailable)
	b.open(taskPage("newsletter"))
	b.confirm("trigger")
	b.sees("dialog[open] [data-error]", b.either(`service "mailer"`, `服务 "mailer"`))
	b.look("dialog-refused")
}
