//go:build integration

package console

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// script returns an expression in which $ and $$ find elements, and each %s is an argument as JSON.
func script(format string, args ...any) string {
	var literals []any
	for _, arg := range args {
		encoded, _ := json.Marshal(arg) // strings and numbers
		literals = append(literals, string(encoded))
	}
	return "(($, $$) => (" + fmt.Sprintf(format, literals...) + "))(s => document.querySelector(s), s => [...document.querySelectorAll(s)])"
}

func value[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return must(b, chromedp.Evaluate[T](script(format, args...)))
}

// await waits until an expression is true on a page that has loaded. An error is no answer: the page may be on its way.
func (b *tab) await(format string, args ...any) {
	b.t.Helper()
	condition := script(format, args...)
	for deadline := time.Now().Add(testproc.Patience); ; time.Sleep(50 * time.Millisecond) {
		holds, err := run(b, chromedp.Evaluate[bool](`document.readyState === "complete" && !!`+condition))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("still false: %s\nerror: %v\npage: %s", condition, err, value[string](b, `location.href + "\n" + document.body.innerText`))
		}
	}
}

// either is for the texts that the catalogue does not have by key.
func (b *tab) either(english, chinese string) string {
	return map[string]string{"en": english, "zh-CN": chinese}[b.language]
}

func (b *tab) open(page string) {
	b.t.Helper()
	must(b, chromedp.Navigate(b.base+page))
}

// sees waits until one visible element has all the texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	b.await(`$$(%s).some(e => e.checkVisibility() && %s.every(text => e.innerText.replace(/\s+/g, " ").includes(text)))`,
		selector, append([]string{}, texts...))
}

func (b *tab) lacks(selector string) {
	b.t.Helper()
	b.await(`!$$(%s).some(e => e.checkVisibility())`, selector)
}

func (b *tab) focus(selector string) {
	b.t.Helper()
	b.await(`($(%[1]s).focus(), document.activeElement === $(%[1]s))`, selector)
}

func (b *tab) key(keys string) {
	b.t.Helper()
	must(b, chromedp.KeyEvent(keys))
}

// slash presses "/" as a keyboard does: [chromedp.KeyEvent] would type it even if a script took the key.
func (b *tab) slash() {
	b.t.Helper()
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
}

// press works a link or button by the keyboard, which shows that it can be, and cannot miss when a refresh moves it.
func (b *tab) press(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.key(kb.Enter)
}

func (b *tab) tick(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.key(" ")
}

// follow presses what leads to another page, and waits for that.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.await(`window.left = true`)
	b.press(selector)
	b.await(`!window.left`)
}

func (b *tab) centre(selector string) (x, y float64) {
	b.t.Helper()
	b.sees(selector)
	at := value[[]float64](b, `($(%[1]s).scrollIntoView({block: "center"}), (r => [r.x + r.width / 2, r.y + r.height / 2])($(%[1]s).getBoundingClientRect()))`, selector)
	return at[0], at[1]
}

// fill replaces a field's text, as pasting does.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.await(`(document.activeElement.select(), true)`)
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// pick sets a menu or a time, whose own popups are not part of the page.
func (b *tab) pick(selector, value string) {
	b.t.Helper()
	b.await(`($(%[1]s).value = %[2]s, $(%[1]s).value && $(%[1]s).dispatchEvent(new Event("input", {bubbles: true})))`, selector, value)
}

// replace edits the list, in the first place that has old.
func (b *tab) replace(old, replacement string) {
	b.t.Helper()
	b.focus("#text")
	b.await(`(at => at >= 0 && ($("#text").setSelectionRange(at, at + %[1]s.length), true))($("#text").value.indexOf(%[1]s))`, old)
	call(b, input.InsertText, input.InsertTextParams{Text: replacement})
}

// confirm opens a dialog and presses its last button.
func (b *tab) confirm(dialog string) {
	b.t.Helper()
	b.press(fmt.Sprintf("[data-open=%s]", dialog))
	b.press(lastButton)
}

const lastButton = "dialog[open] .buttons > :last-child"

// arrives waits for the page of a run other than the present one's, and returns its batch ID.
func (b *tab) arrives(by func()) string {
	b.t.Helper()
	b.await(`window.left = true`)
	by()
	b.await(`!window.left && location.pathname.endsWith("/run")`)
	return value[string](b, `new URLSearchParams(location.search).get("id")`)
}

func (b *tab) signIn(token, name string) {
	b.t.Helper()
	b.fill("[name=token]", token)
	b.fill("[name=name]", name)
	b.follow("#signin button")
}

func (b *tab) shows(status string) {
	b.t.Helper()
	b.sees("#status", b.say("status."+status))
}
