//go:build integration

package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp/kb"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// workflowList has a workflow across two ledgers that runs on request, one that runs daily at an hour, and one of 50 steps.
func workflowList(hour int) string {
	list := `defaults: {timezone: Asia/Shanghai, executorService: books, executorMethod: work}
limits: {bank: 2}
tasks:
  - {taskId: orders, name: Load orders, limit: bank}
  - {taskId: refunds, name: ` + fmt.Sprintf("%q", markup) + `, after: [orders], executorService: mailer}
  - {taskId: reconcile, name: Reconcile, after: [orders, refunds], executorMethod: charge, limit: bank, expectWithin: 2h}
  - {taskId: 日报, name: 生成并发送当日结算报表, after: [reconcile]}
  - {taskId: archive, after: [日报]}
  - {taskId: page, after: [reconcile], when: failed}
  - {taskId: close, cron: "0 0 ` + fmt.Sprint(hour) + ` * * ?", executorMethod: wait, timeoutMs: 0}
  - {taskId: audit, after: [close]}
  - {taskId: s0}
`
	var wide []string
	for i := 1; i < 50; i++ {
		after := fmt.Sprint("s", i-1) // a chain
		switch {
		case i >= 10 && i < 29: // that fans out
			after, wide = "s9", append(wide, fmt.Sprint("s", i))
		case i == 29: // and joins
			after = strings.Join(wide, ", ")
		case i >= 35: // before a mesh
			after = fmt.Sprintf("s%d, s%d, s%d", i-5, i/5*5-5+(i+2)%5, i%9)
		case i >= 30:
			after = "s29"
		}
		name := []string{"", "华东区域门店每日库存盘点与差异核对", "Reconcile the acquirer's clearing file with yesterday's card payments"}[i%3]
		list += fmt.Sprintf("  - {taskId: s%d, name: %q, after: [%s]}\n", i, name, after)
	}
	return list
}

func node(taskID string) string { return fmt.Sprintf(`.node[data-key="%s"]`, taskID) }

// isLaidOut says that no step covers another or lies outside the drawing, and that each edge is drawn.
const isLaidOut = `((boxes, all) => boxes.every((a, i) => a.left >= all.left - 1 && a.right <= all.right + 1 && a.top >= all.top - 1 && a.bottom <= all.bottom + 1 &&
		boxes.slice(0, i).every(b => a.left >= b.right || b.left >= a.right || a.top >= b.bottom || b.top >= a.bottom))
	)($$(".node").map(e => e.getBoundingClientRect()), $(".extent").getBoundingClientRect()) && $$(".edges > path").every(e => e.getTotalLength() > 10)`

// books is a desk with a Go service that has the workflows, whatever the desk's own is.
type books struct {
	desk
	ledger *gorm.DB
	// closing is the daily workflow's last instant.
	closing time.Time
}

// workflows gives each language half of the work, since every page costs the browser time.
func (d desk) workflows(b *tab) {
	s := books{d, d.database(), time.Now().In(zone).Add(-12 * time.Hour).Truncate(time.Hour)}
	d.startExecutor("books", s.ledger, 1, "east")
	d.publish(workflowList(s.closing.Hour()))
	b.open("tasks?q=reconcile&service=books")
	b.sees(`tr[data-key="reconcile"]`, b.say("state.ok"), b.say("workflow.afterSome", "orders"+b.say("workflow.comma")+"refunds"))
	if b.language == "en" {
		s.failAndResume(b)
	} else {
		s.backfill(b)
		fiftySteps(b)
	}
}

func (d books) committed(b *tab, want ...string) {
	b.t.Helper()
	testproc.Eventually(b.t, fmt.Sprint("what has committed is ", want), func() bool {
		var got []string
		return d.ledger.Model(&effect{}).Pluck("task_id", &got).Error == nil && slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func (d books) failAndResume(b *tab) {
	d.bankIsDown.Store(true)
	b.open(taskPage("orders"))
	b.press("[data-open=trigger]")
	b.sees("#trigger", "reconcile", b.say("trigger.only"))
	b.follow(lastButton)
	b.sees(node("refunds"), markup, b.say("status.succeeded"))
	b.sees(node("archive"), b.say("status.held"))
	b.sees(node("page"), b.say("status.succeeded"))
	b.sees("#troubles", "Reconcile", "503", b.say("workflow.holds", 2))
	b.await(isLaidOut)
	b.look("workflow-failed")

	b.focus(node("orders") + " a")
	b.key(kb.ArrowRight)
	b.await(`document.activeElement.closest(%s) && $$(".edges > [data-pointed]").length === 2`, node("refunds"))
	b.follow(node("archive") + " a")
	b.shows("held")
	b.sees("#between", "日报")
	b.sees("#root", "reconcile", "503")
	b.look("run-held")

	d.bankIsDown.Store(false)
	b.follow("#open-workflow")
	b.press(node("reconcile") + " button")
	b.sees("#retry", "Reconcile", b.say("retry.about"))
	b.press(lastButton)
	b.sees("#tally", b.say("status.succeeded")+" 6")
	b.await(isLaidOut)
	b.sees("#timeline .longest")
	d.committed(b, "orders", "page", "reconcile", "日报", "archive")

	b.open(taskPage("日报"))
	b.press("[data-open=trigger]")
	b.tick("[name=only]")
	b.arrives(func() { b.press(lastButton) })
	b.shows("succeeded")
	b.follow("#open-workflow")
	b.sees(node("archive"), b.say("status.none"))
	b.press("#older")
	b.sees(node("archive"), b.say("status.succeeded"))
}

func (d books) backfill(b *tab) {
	b.open("workflow?task=audit")
	b.press("[data-open=backfill]")
	b.pick("#backfill [name=from]", field(d.closing))
	b.pick("#backfill [name=to]", field(d.closing))
	b.press("[value=preview]")
	b.await(`$$("[data-preview] li:not(.muted) .mono").map(e => e.textContent).join() === "close,audit"`)
	b.look("workflow-backfill")
	b.press("[value=run]")
	b.sees("#backfills", b.say("backfill.workflow"))
	b.pick("#ask [name=at]", field(d.closing.Add(time.Hour)))
	b.follow("#ask button")
	b.sees(node("close"), b.say("status.running"))
	b.sees(node("audit"), b.say("status.upstream"))
	testproc.Eventually(b.t, "the first step is let go on", func() bool {
		select {
		case d.proceed <- struct{}{}:
		default:
		}
		return d.ledger.Where("task_id = ?", "close").Find(&[]effect{}).RowsAffected > 0
	})
	b.sees(node("audit"), b.say("status.succeeded"))
	d.committed(b, "close", "audit")
}

func fiftySteps(b *tab) {
	b.open("workflow?task=s29")
	b.await(`$$(".node").length === 50`)
	for _, s := range []screen{phone, desktop} {
		b.emulate(s, "light")
		b.await(isLaidOut+` && (r => r.top >= $(".viewport").getBoundingClientRect().top && r.left >= 0 && r.right <= innerWidth)($(%s).getBoundingClientRect())`, node("s29"))
	}
	b.press("#fit")
	b.await(isLaidOut + ` && (e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)($(".viewport"))`)
}
