//go:build integration

package console

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
)

// compose shows an input method's unfinished text, until any timer that it may have started has fired.
func (b *tab) compose(text string) {
	b.t.Helper()
	call(b, input.ImeSetComposition, input.ImeSetCompositionParams{Text: text, SelectionStart: int64(len(text)), SelectionEnd: int64(len(text))})
	b.await(`(window.paused = false, setTimeout(() => window.paused = true, 500))`)
	b.await(`window.paused`)
}

func searchWithAnInputMethod(_ *cluster, b *tab) {
	b.open("tasks")
	b.slash()
	b.compose("dui'zhang")
	if query := value[string](b, `location.search`); query != "" {
		b.t.Errorf("it has searched for %s", query)
	}
	const runs = `$('tr[data-key="close_orders"] .outcome')?.href`
	b.await(runs+` !== %s`, value[string](b, runs))
	call(b, input.InsertText, input.InsertTextParams{Text: "对账"})
	b.await(`$("#search").value === "对账" && $$("tbody tr").map(row => row.dataset.key).join() === "对账单"`)
}

func editWithAnInputMethod(_ *cluster, b *tab) {
	b.open("list")
	b.sees("#problems", b.say("review.valid"))
	b.await(`(real => window.fetch = (...args) => (window.checked = true, real(...args)))(window.fetch)`)
	b.focus("#text")
	b.await(`(at => ($("#text").setSelectionRange(at, at), true))($("#text").value.indexOf("Refund an order"))`)
	b.compose("tui'kuan")
	if value[bool](b, `!!window.checked || !$("#open-publish").disabled`) {
		b.t.Error("it has checked, or would publish, a text that is not finished")
	}
	call(b, input.InsertText, input.InsertTextParams{Text: "退款"})
	b.sees("#changes", "refund")
	b.replace("退款Refund", "Refund")
	b.sees("#edit-state", b.say("script.unchanged"))
}

func keepTheKeyboardsPlace(_ *cluster, b *tab) {
	// A new entry pushes down the one that has the focus.
	b.open("")
	b.focus(`#actions a[href^="run"]`)
	link := value[string](b, `document.activeElement.href`)
	b.await(`fetch("api/v1/trigger", {method: "POST", headers: {"Content-Type": "application/json"}, body: '{"taskId": "refund", "key": "focus"}'})`)
	b.await(`$('#actions a[href^="run"]').href !== %s`, link)
	if got := value[string](b, `document.activeElement.href ?? document.activeElement.tagName`); got != link {
		b.t.Errorf("the focus has gone from %s to %s", link, got)
	}

	// The row that has the focus leaves the page. Enter must not open another run, and Tab goes on from the table.
	b.open(taskPage("close_orders"))
	b.focus("#history tbody tr:last-child a")
	b.await(`window.row = document.activeElement`)
	b.await(`!row.isConnected`)
	if got := value[string](b, `document.activeElement.tagName`); got != "TBODY" {
		b.t.Errorf("the focus has gone to %s", got)
	}
	b.key(kb.Tab)
	b.await(`document.activeElement.matches("#history a")`)
}
