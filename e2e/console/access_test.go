//go:build integration

package console

import (
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"
)

func signIn(c *cluster, b *tab) {
	must(b, chromedp.Navigate(strings.TrimSuffix(c.withTokens, "/")))
	b.sees("h1", b.say("signin.title"))
	b.await(`!isSecureContext && !crypto.randomUUID`)
	b.look("signin")

	b.open("cluster")
	b.tolerate(http.StatusUnauthorized)
	b.signIn("not-one-of-the-tokens", "Ada")
	b.sees("[role=alert]", b.say("signin.wrong"))
	b.look("signin-refused")
	b.signIn(writeToken, "Ada")
	b.sees("h1", b.say("nav.cluster"))
	b.sees("footer", "Ada", browserZone)
}

func theHostNamesTheUser(c *cluster, b *tab) {
	must(b, chromedp.Navigate(c.withUser+taskPage("refund")))
	b.sees("footer", "Grace", browserZone)
	b.lacks("footer form")
	b.arrives(func() { b.confirm("trigger") })
	b.shows("succeeded")
	b.sees("#actions", "Grace "+b.say("action.run"))
}

func readOnly(c *cluster, b *tab) {
	// The browser keeps the session's cookie back from a link on another site, and yet the user need not sign in again.
	must(b, chromedp.Navigate(c.otherSite))
	b.press("a")
	b.sees("h1", "Settle merchant accounts")

	b.follow("footer form button")
	b.open(taskPage("settle"))
	b.signIn(readToken, "Bob")
	b.sees("footer", "Bob", b.say("nav.readOnly"))
	b.lacks("[data-open]")
	b.follow("#history tbody tr:last-child a")
	b.sees("#shards")
	b.lacks("[data-open]")
	b.open("list")
	b.await(`$("#text").readOnly && $("#text").value.includes("close_orders")`)
	b.lacks("[data-open]")
	b.look("editor-read-only")
}
