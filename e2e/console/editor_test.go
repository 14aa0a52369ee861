//go:build integration

package console

import (
	"fmt"
	"net/http"
	"strings"
)

func wantList(c *cluster, b *tab, want string) {
	b.t.Helper()
	b.sees("#toast", b.say("script.published"))
	b.sees("#edit-state", b.say("script.unchanged"))
	if got := c.list(); got != want {
		b.t.Errorf("Nacos has %q, want %q", got, want)
	}
}

func publishTheFirstList(c *cluster, b *tab) {
	b.open("list")
	b.sees("#unwritten")
	b.look("editor-empty")

	b.fill("#text", strings.Replace(taskList(), "shards: 4", "shrads: 4", 1))
	b.sees("[data-line]", "shrads", b.say("review.line", 18), b.either("unknown field", "未知字段"))
	b.await(`$("#open-publish").disabled`)
	b.press("[data-line]")
	b.await(`document.activeElement.id === "text" && $("#text").value.slice(0, $("#text").selectionStart).endsWith("shrads: 4")`)
	b.sees(`#painted .fault[data-number="18"]`, "shrads: 4")
	b.look("editor-fault")

	b.replace("shrads", "shards")
	b.sees("#problems", b.say("review.valid"), b.say("count.tasks", 59))
	b.confirm("publish")
	wantList(c, b, taskList())
}

func writeAsPeopleDo(_ *cluster, b *tab) {
	const hourly = `cron: "0 0 * * * ?"`
	b.open("list")
	last := hourly
	write := func(text string) {
		b.t.Helper()
		b.replace(last, text)
		last = text
	}
	for _, spelling := range []struct{ text, shown string }{
		{`cron: "0 7/60 * * * ?"`, ":07:00 UTC+8"},
		{`cron: "CRON_TZ=Asia/Tokyo 30 4 * * *"`, "03:30:00 UTC+8"},
		{`cron: "@every 90s"`, ":30 UTC+8"},
		{`cron: "0 0 9 * * 1-7"`, "09:00:00 UTC+8"},
	} {
		write(spelling.text)
		b.sees("#changes", "hourly_report", spelling.shown)
		b.sees("#problems", b.say("review.valid"))
	}
	write(`cron: "0 0 1 ? * 1"`)
	b.sees(".problem.is-note", b.either("1 is Sunday", "1 是周日"), `"SUN"`)
	write("every: 1d")
	b.sees(".problem", "08:00", `cron: "0 0 0 * * ?"`, b.either("local midnight", "零点"))
	b.look("editor-midnight")
	write(hourly + "\n    params: {days:\u00a07}")
	b.sees(".problem", "U+00A0", b.say("review.line", 14))
	b.await(`$("#open-publish").disabled`)
	b.look("editor-pasted")
	write(hourly + "\n    executorMethod: work#注释")
	b.sees(".problem", b.either("a comment starts", "注释要以"), b.say("review.line", 14))
	write(hourly)
	b.sees("#edit-state", b.say("script.unchanged"))
}

func misspell(c *cluster, b *tab) {
	before := c.list()
	b.replace("executorMethod: settle", "executorMethod: setle")
	b.replace("executorService: mailer", "executorService: mailler")
	b.sees(".problem", `"setle"`, b.either(`the nearest live handler is "settle"`, `最接近的在线处理函数是 "settle"`))
	b.sees(".problem", `"mailler"`, b.either(`the nearest live service is "mailer"`, `最接近的在线服务是 "mailer"`))
	b.look("editor-misspelt")
	b.press("[data-open=publish]")
	b.sees("#doubts", `"settle"`, `"mailer"`)
	b.look("dialog-misspelt")
	b.press("#publish [data-close]")
	b.fill("#text", before)
	b.sees("#edit-state", b.say("script.unchanged"))
}

// mergeEdits has two people on two dispatchers.
func mergeEdits(c *cluster, b *tab) {
	want := c.list()
	grace := newTab(b.ctx, b.t, c.withUser, b.language)
	rename := func(who *tab, from, to string) {
		who.replace(from, to)
		want = strings.Replace(want, from, to, 1)
	}
	b.open("list")
	grace.open("list")
	rename(b, "Reconcile payments", "Reconcile all payments")
	rename(grace, "owner: growth", "owner: mail")
	b.press("[data-open=publish]")
	grace.confirm("publish")
	grace.sees("#toast", b.say("script.published"))
	b.tolerate(http.StatusConflict)
	b.press(lastButton)
	wantList(c, b, want)
	b.await(`$("#text").value === %s`, want)

	// Her page is now behind, and takes his edit in while she types.
	rename(grace, "owner: mail", "owner: growth")
	grace.sees("#merged")
	grace.await(`$("#text").value === %s && $("#text").value.slice(0, $("#text").selectionStart).endsWith("owner: growth")`, want)
	grace.look("editor-merged")
	grace.press("[data-open=publish]")
	grace.await(`$$("#diff .removed").length === 1 && $("#overwrite").hidden`)
	grace.press(lastButton)
	wantList(c, grace, want)
}

func editWithCRLF(c *cluster, b *tab) {
	// It also starts with an empty line, which HTML would drop, and has one line that ends unlike the others.
	list := "\r\n" + strings.Replace(strings.ReplaceAll(c.list(), "\n", "\r\n"), "# each second\r", "# each second", 1)
	c.publish(list)
	b.open("list")
	b.sees("#edit-state", b.say("script.unchanged"))
	b.replace("Hourly sales report", "Sales report\n    timeoutMs: 5000")
	b.sees("#changes", "hourly_report", b.say("change.changed"), ":00:00 UTC+8")
	b.look("editor-changed")
	b.press("[data-open=publish]")
	b.await(`$$("#diff .removed").length === 1 && $$("#diff .added").length === 2`)
	b.look("dialog-publish")
	b.press(lastButton)
	wantList(c, b, strings.Replace(list, "Hourly sales report", "Sales report\r\n    timeoutMs: 5000", 1))
}

// In loseARace both change one task. What else the winner has changed is kept.
func loseARace(c *cluster, b *tab) {
	before := c.list()
	b.open("list")
	b.replace("Refund an order", "Refund as I would name it")
	b.press("[data-open=publish]")
	theirs := strings.NewReplacer("Refund an order", "Refund as they would name it", "Export the order book", "Export all").Replace(before)
	c.publish(theirs)

	b.tolerate(http.StatusConflict)
	b.press(lastButton)
	b.sees("#publish [data-error]")
	b.sees("#diff .removed", "as they would name it")
	b.look("dialog-conflict")
	b.press(lastButton)
	b.await(`document.activeElement.name === "overwrite"`)
	b.press("#publish [data-close]")
	b.sees("#conflict", b.say("editor.conflict"), b.say("script.bothChanged", "refund"))
	b.await(`$("#text").value.includes("as I would name it")`)
	b.look("editor-conflict")
	if c.list() != theirs {
		b.t.Fatal("their edit was replaced without the user's consent")
	}

	b.press("[data-open=publish]")
	b.tick("[name=overwrite]")
	b.press(lastButton)
	wantList(c, b, strings.Replace(theirs, "as they would", "as I would", 1))
	b.lacks("#conflict")
}

func mendABrokenList(c *cluster, b *tab) {
	good := c.list()
	above, _, _ := strings.Cut(good, "    owner: orders")
	place := fmt.Sprint(dataID, ":", strings.Count(above, "\n")+1)
	c.publish(strings.Replace(good, "    owner: orders", "\u00a0   owner: orders", 1))
	for _, page := range [][2]string{{"cluster", ".detail"}, {"", "#attention"}, {"list", "#rejected"}} {
		b.open(page[0])
		b.sees(page[1], place, "U+00A0", b.either("non-breaking space", "不换行空格"))
	}
	b.look("editor-rejected")
	b.replace("\u00a0", " ")
	b.confirm("publish")
	wantList(c, b, good)
	b.lacks("#rejected")
}
