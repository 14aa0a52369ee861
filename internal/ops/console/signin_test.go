package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
)

var tokens = api.Access{ReadToken: "read-0123456789abcdef", WriteToken: "write-0123456789abcdef"}

const formType = "application/x-www-form-urlencoded"

func (a answer) wantRedirect(want string) {
	a.t.Helper()
	if got := a.Header().Get("Location"); a.Code != http.StatusSeeOther || got != want {
		a.t.Errorf("status %d to %q, want a redirect to %q", a.Code, got, want)
	}
}

func TestSigningInLeadsBackToThePage(t *testing.T) {
	t.Parallel()
	handler := New(failing(""), tokens)
	signIn := "signin?next=" + url.QueryEscape(runPage)
	send(t, handler, http.MethodGet, runPage, "").wantRedirect(signIn)
	if text := open(t, handler, signIn).text(""); strings.Contains(text, "prod") {
		t.Errorf("the sign-in page names the environment: %s", text)
	}

	wrong := send(t, handler, http.MethodPost, signIn, "name=Ada&token=not-the-token", "Content-Type", formType)
	wrong.wantStatus(http.StatusUnauthorized).says("signin", "not one of this console's tokens")
	if strings.Contains(wrong.Body.String(), "not-the-token") {
		t.Error("the page repeats the token")
	}

	right := send(t, handler, http.MethodPost, signIn, "name=Ada&token="+tokens.WriteToken, "Content-Type", formType)
	right.wantRedirect(runPage)
	cookie, _, _ := strings.Cut(right.Header().Get("Set-Cookie"), ";")
	open(t, handler, runPage, "Cookie", cookie).says("", "Ada", "Sign out")

	send(t, handler, http.MethodPost, "signout", "", "Cookie", cookie, "Sec-Fetch-Site", "cross-site").wantStatus(http.StatusForbidden)
	out := send(t, handler, http.MethodPost, "signout", "", "Cookie", cookie)
	out.wantRedirect("signin")
	if set := out.Header().Get("Set-Cookie"); !strings.Contains(set, "Max-Age=0") {
		t.Errorf("signing out set %q", set)
	}
}

func TestSigningInNeverLeadsElsewhere(t *testing.T) {
	t.Parallel()
	handler := New(empty(), tokens)
	for next, want := range map[string]string{
		"": "./", "./?window=6h": "./?window=6h", "?window=6h": "./?window=6h", "task?id=..": "task?id=..",
		"https://example.com/": "./", "//example.com": "./", `\\example.com`: "./", "/tasks": "./", "../admin": "./",
		"javascript:alert(1)": "./", "signout": "./", "tasks?%": "./",
	} {
		send(t, handler, http.MethodPost, "signin?next="+url.QueryEscape(next), "token="+tokens.ReadToken, "Content-Type", formType).wantRedirect(want)
	}
	send(t, New(empty(), writer), http.MethodGet, "signin", "").wantRedirect("./")
}
