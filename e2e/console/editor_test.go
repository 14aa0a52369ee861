//go:build integration

package console

import (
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
	b.sees("[data-line]", "shrads", b.say("review.line", 18))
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

func loseARace(c *cluster, b *tab) {
	before := c.list()
	b.open("list")
	b.replace("Refund an order", "Refund as I would name it")
	b.press("[data-open=publish]")
	theirs := strings.Replace(before, "Export the order book", "Export as they would name it", 1)
	c.publish(theirs)

	b.tolerate(http.StatusConflict)
	b.press(lastButton)
	b.sees("#publish [data-error]")
	b.sees("#diff .removed", "as they would name it")
	b.look("dialog-conflict")
	b.press(lastButton)
	b.await(`document.activeElement.name === "overwrite"`)
	b.press("#publish [data-close]")
	b.sees("#conflict", b.say("editor.conflict"))
	b.await(`$("#text").value.includes("as I would name it")`)
	b.look("editor-conflict")
	if c.list() != theirs {
		b.t.Fatal("their edit was replaced without the user's consent")
	}

	b.press("[data-open=publish]")
	b.tick("[name=overwrite]")
	b.press(lastButton)
	wantList(c, b, strings.Replace(before, "Refund an order", "Refund as I would name it", 1))
	b.lacks("#conflict")
}
