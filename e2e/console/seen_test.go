//go:build integration

package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

const deskList = `defaults: {timezone: Asia/Shanghai, executorService: desk, executorMethod: work}
tasks:
  - {taskId: tick, every: 1s, enabled: false}
  - {taskId: moved, cron: "0/2 * * * * ?"}
  - {taskId: slow, executorMethod: wait, timeoutMs: 0, overlap: replace, every: 1h, enabled: false}
  - {taskId: transfer, executorMethod: leak, timeoutMs: 0}
  - {taskId: refund, params: {order: 1}, children: [receipt]}
  - {taskId: receipt}
  - {taskId: halves, executorMethod: half, shards: 2, timeoutMs: 0}
  - {taskId: late, executorMethod: wait, timeoutMs: 100}
  - {taskId: wordy, executorMethod: wordy}
`

// desk is a cluster with a further service, whose handlers "wait" and "leak" go on when they are told to.
type desk struct{ *cluster }

func startDesk(t *testing.T, language string) desk {
	d := desk{startCluster(t, inSpring(language, "desk")...)}
	d.startExecutor("desk", d.db, 1, "east")
	d.publish(deskList)
	return d
}

// TestActionsDoWhatTheyShowed has things change behind the user's back.
func TestActionsDoWhatTheyShowed(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	browser := startBrowser(t)
	for _, language := range []string{"en", "zh-CN"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			d := startDesk(t, language)
			b := newTab(browser, t, d.withUser, language)
			b.tolerate(http.StatusConflict)
			b.tolerate(http.StatusBadGateway)
			testproc.Eventually(t, "the schedule runs", func() bool { return len(d.effects("moved")) > 0 })
			for _, step := range []struct {
				name string
				do   func(*tab)
			}{
				{"a preview binds", d.previewBinds},
				{"force after a lost answer", d.forceAfterALostAnswer},
				{"follow and stop a backfill", d.followAndStop},
				{"a run turns partial", d.turnsPartial},
				{"params change", d.paramsChange},
				{"run an instant with its params and parent", d.runAgain},
				{"cancel", d.cancel},
				{"errors", d.errors},
				{"backfill across a change of cron", d.acrossAChange},
				{"timers", d.timers},
				{"workflows", d.workflows},
			} {
				if !t.Run(step.name, func(t *testing.T) { b.t = t; step.do(b) }) {
					break
				}
			}
		})
	}
}

// previewOf opens the dialog, and returns how many instants it would run.
func previewOf(b *tab, from, to time.Time, force bool) int {
	b.t.Helper()
	b.press("[data-open=backfill]")
	b.pick("#backfill [name=from]", field(from))
	b.pick("#backfill [name=to]", field(to))
	if force {
		b.tick("[name=force]")
	}
	b.press("[value=preview]")
	b.sees("[data-preview]")
	return value[int](b, `$$("[data-preview] li:not(.muted)").length`)
}

func (d desk) ran(b *tab, taskID string, n int) {
	b.t.Helper()
	testproc.Eventually(b.t, fmt.Sprint(n, " runs of ", taskID, " have committed"), func() bool { return len(d.effects(taskID)) == n })
}

func (d desk) previewBinds(b *tab) {
	b.open(taskPage("tick"))
	n := previewOf(b, time.Now().Add(-2*time.Second), time.Now().Add(time.Hour), false)
	shown := time.Now()
	testproc.Eventually(b.t, "another instant has passed", func() bool { return time.Since(shown) > 1100*time.Millisecond })
	d.proxy.Store(losesAnswers)
	b.press("[value=run]")
	b.sees("#backfill [data-error]", b.say("script.inDoubt", b.say("script.status", http.StatusBadGateway)))
	d.proxy.Store(passes)
	b.press("[value=run]")
	b.sees("#toast", b.say("script.requestedBefore", 0, n))
	d.ran(b, "tick", n)
	wantRuns(b, "tick", n)
}

func (d desk) forceAfterALostAnswer(b *tab) {
	before, from := len(d.effects("tick")), time.Now().Add(-time.Hour)
	previewOf(b, from, from.Add(time.Second), true)
	d.proxy.Store(losesAnswers)
	b.press("[value=run]")
	b.sees("#backfill [data-error]")
	d.proxy.Store(passes)
	d.ran(b, "tick", before+2)
	for _, want := range []int{0, 2} { // once the user has been told, forcing is a new request
		b.press("#backfill [data-close]")
		b.await(`!$("dialog[open]") && !!$("#backfill form").dataset.key === %s`, want == 0)
		if n := previewOf(b, from, from.Add(time.Second), true); n != want {
			b.t.Fatalf("it offers %d runs, want %d", n, want)
		} else if n == 0 {
			b.sees("[data-preview]", b.say("script.passedOver.requested"))
		}
	}
	b.press("[value=run]")
	d.ran(b, "tick", before+4)
}

func (d desk) followAndStop(b *tab) {
	last := time.Now().Add(-time.Hour).Truncate(time.Hour)
	b.open(taskPage("slow"))
	previewOf(b, last.Add(-4*time.Hour), last, false)
	b.press("[value=run]")
	d.proceed <- struct{}{}
	d.proceed <- struct{}{}
	d.ran(b, "slow", 2)
	b.open(taskPage("slow"))
	b.sees("#backfills", b.say("backfills.running"), b.say("backfills.tally", 2, 5), b.say("backfills.left", 3), "Grace")
	b.sees("#actions", last.In(zone).Format(time.DateTime))
	b.look("task-backfilling")
	b.press("[data-open=stop]")
	b.sees("#stop", last.In(zone).Format(time.DateTime))
	b.look("dialog-stop")
	b.press(lastButton)
	b.sees("#toast", b.say("script.stopped", 3))
	b.sees("#backfills", b.say("backfills.ended"), b.say("backfills.cancelled", 3))
	b.lacks("[data-open=stop]")
	b.look("task-backfill-stopped")
	if effects := d.effects("slow"); len(effects) != 2 || !strings.HasPrefix(effects[1].BatchID, fmt.Sprint("slow@", last.Add(-3*time.Hour).UnixMilli())) {
		b.t.Errorf("it committed %v, want the two earliest", effects)
	}
}

func (d desk) turnsPartial(b *tab) {
	b.open(taskPage("transfer"))
	b.arrives(func() { b.confirm("trigger") })
	b.shows("running")
	d.proceed <- struct{}{}
	b.shows("failed")
	b.sees("#why", b.either("part of the work may be committed", "部分工作可能已经提交，因此不再重试"), "the bank hung up")
	// This confirms before the dialog can have caught up.
	b.await(`($("[data-open=retry]").click(), $("#retry form").requestSubmit(), true)`)
	b.sees("#retry [data-error]", b.either("would repeat work", "重试会把这部分再做一遍"))
	b.sees("#retry", b.say("retry.partial"))
	b.look("dialog-retry-refused")
	b.tick("#retry [name=seen]")
	b.arrives(func() { b.press(lastButton) })
	b.shows("running")
	b.confirm("cancel")
	b.sees("#toast", b.say("script.cancelled"))
	wantRuns(b, "transfer", 2)
}

// setOrder edits the params of "refund", and waits until the page's dispatcher has them.
func (d desk) setOrder(b *tab, order int) {
	d.publish(strings.Replace(deskList, "{order: 1}", fmt.Sprintf("{order: %d}", order), 1))
	b.await(`(fetch("api/v1/task?taskId=refund").then(r => r.json()).then(t => window.order = t.definition.params.order), window.order === %s)`, order)
}

func (d desk) paramsChange(b *tab) {
	b.open(taskPage("refund"))
	d.setOrder(b, 2)
	b.press("[data-open=trigger]")
	b.await(`$("#trigger textarea").value.includes("2")`)

	d.setOrder(b, 3)
	b.press(lastButton)
	b.sees("#trigger [data-error]", b.either("params have changed", "参数在你查看之后改过了"))
	b.await(`$("#trigger textarea").value.includes("3")`)

	// An answer is lost, and the next press is for other params.
	d.proxy.Store(losesAnswers)
	b.press(lastButton)
	b.sees("#trigger [data-error]", "502")
	d.proxy.Store(passes)
	d.ran(b, "refund", 1)
	b.fill("#trigger textarea", `{"order": 4}`)
	b.press(lastButton)
	b.sees("#trigger [data-error]", b.either("nothing more was started", "没有发起新的执行"))

	// The next answer never comes.
	b.await(`(real => window.fetch = (...args) => args[1].method ? (window.fetch = real, real(...args), new Promise(() => {})) : real(...args))(window.fetch)`)
	b.press(lastButton)
	b.sees("#trigger [data-error]", b.say("script.slow"))
	d.ran(b, "refund", 2)
	b.arrives(func() { b.press(lastButton) })
	b.sees("#repeated", b.say("run.repeated"))
	if effects := d.effects("refund"); len(effects) != 2 || effects[0].Params != `{"order":3}` || effects[1].Params != `{"order":4}` {
		b.t.Errorf("it committed %v", effects)
	}
}

func (d desk) runAgain(b *tab) {
	force := func() {
		b.shows("succeeded")
		b.press("[data-open=backfill]")
		b.tick("[name=force]")
		b.press("[value=preview]")
		b.sees("[data-preview]", b.say("script.plan", 1, 0))
		b.look("dialog-run-again")
		b.arrives(func() { b.press("[value=run]") })
		b.shows("succeeded")
	}
	force()
	b.sees("#params", `"order": 4`, b.say("run.ownParams"))
	parent := value[string](b, `new URLSearchParams(location.search).get("id")`)
	b.sees("#children", b.say("status.succeeded"))
	b.follow("#children a")
	force()
	b.sees("#parent", parent)
}

func (d desk) cancel(b *tab) {
	b.open(taskPage("halves"))
	b.arrives(func() { b.confirm("trigger") })
	b.sees("#shards .is-failed")
	b.sees("#shards .is-running")
	b.confirm("cancel")
	b.sees("#toast", b.say("script.cancelledAndFailed"))

	b.open(taskPage("slow"))
	b.arrives(func() { b.confirm("trigger") })
	b.shows("running")
	d.proxy.Store(losesAnswers)
	b.confirm("cancel")
	b.sees("#cancel [data-error]", "502")
	d.proxy.Store(passes)
	b.press(lastButton)
	b.sees("#toast", b.say("script.ended.cancelled"))
}

func (d desk) errors(b *tab) {
	timeout := b.either("took longer than the task's timeoutMs of 100", "超过了任务的 timeoutMs（100 毫秒）")
	b.open(taskPage("late"))
	b.arrives(func() { b.confirm("trigger") })
	b.sees("#why", timeout)
	b.sees("#attempts", timeout)
	b.look("run-timed-out")
	b.open(taskPage("late"))
	b.sees("#history", timeout)

	const clipped = `(e => e.scrollHeight > e.clientHeight)($("#history .detail"))`
	b.open(taskPage("wordy"))
	b.arrives(func() { b.confirm("trigger") })
	b.shows("failed")
	b.open(taskPage("wordy"))
	b.await(clipped)
	b.look("task-long-error")
	b.press("#history summary")
	b.await("!" + clipped)
	b.look("task-long-error-unfolded")
	b.follow("#history details a")
	b.sees("#attempts", b.say("error.cut"))
	b.sees("#attempts .log", "the odd one out")
	b.look("run-long-error")
}

func (d desk) acrossAChange(b *tab) {
	ran := d.effects("moved")
	instants := make([]int64, len(ran))
	for i, e := range ran {
		_, _ = fmt.Sscanf(e.BatchID, "moved@%d", &instants[i]) // the preview would show one that is not read
	}
	d.publish(strings.Replace(deskList, "0/2 * *", "* * *", 1))
	b.await(`(fetch("api/v1/task?taskId=moved").then(r => r.json()).then(t => window.cron = t.schedule.cron), window.cron === "* * * * * ?")`)
	testproc.Eventually(b.t, "the new schedule runs", func() bool {
		return slices.ContainsFunc(d.effects("moved"), func(e effect) bool { return strings.ContainsAny(e.BatchID[len(e.BatchID)-4:], "13579") })
	})
	b.open(taskPage("moved"))
	// The ledger hears of the old schedule's time a moment after the change.
	testproc.Eventually(b.t, "every instant is passed over", func() bool {
		defer b.press("#backfill [data-close]")
		return previewOf(b, time.UnixMilli(instants[0]), time.UnixMilli(instants[2]), false) == 0
	})
	b.press("[data-open=backfill]")
	b.await(`$$("[data-preview] li").filter(e => e.textContent.includes(%s)).length === 2`, b.say("script.passedOver.rescheduled"))
}
