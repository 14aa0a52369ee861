//go:build integration

package console

import (
	"net/http"
	"strings"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/nacron/nacron/internal/testkit/testproc"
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

func signOut(c *cluster, b *tab) {
	b.follow("footer form button")
	b.signIn(writeToken, "Ada")
	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	c.check(err)
	// write names no task, so a console that admits the copy answers 404.
	write := func(console string) int {
		request, err := http.NewRequestWithContext(b.t.Context(), http.MethodPost,
			strings.Replace(console, consoleHost, "127.0.0.1", 1)+"api/v1/pause", strings.NewReader(`{"taskId": "none"}`))
		c.check(err)
		request.Header.Set("Content-Type", "application/json")
		for _, cookie := range jar.Cookies {
			request.AddCookie(&http.Cookie{Name: cookie.Name, Value: cookie.Value})
		}
		answer, err := http.DefaultClient.Do(request)
		c.check(err)
		c.check(answer.Body.Close())
		return answer.StatusCode
	}
	if first, second := write(c.withTokens), write(c.alsoWithTokens); first != http.StatusNotFound || second != http.StatusNotFound {
		b.t.Fatalf("while she is signed in, the dispatchers answer %d and %d", first, second)
	}
	b.follow("footer form button")
	if status := write(c.withTokens); status != http.StatusUnauthorized {
		b.t.Errorf("a copy of the cookie gets %d", status)
	}
	testproc.Eventually(b.t, "the other dispatcher refuses the copy", func() bool { return write(c.alsoWithTokens) == http.StatusUnauthorized })
}
