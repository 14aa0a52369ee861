package api

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/ops/signout"
)

const (
	readToken  = "read-0123456789abcdef"
	writeToken = "write-0123456789abcdef"
)

var tokens = Access{ReadToken: readToken, WriteToken: writeToken}

// localRequest is never sent. Its headers are pairs, among which Host and Peer stand for the request's own fields.
func localRequest(method, target, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Host, r.RemoteAddr = "127.0.0.1:8849", "127.0.0.1:50000"
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; name {
		case "Host":
			r.Host = value
		case "Peer":
			r.RemoteAddr = value
		default:
			r.Header.Set(name, value)
		}
	}
	return r
}

// identity is who a takes the request for, or why it refuses it.
func identity(a Access, headers ...string) string {
	switch user, err := a.Identify(localRequest("GET", "/", "", headers...)); {
	case err != nil:
		return string(err.Code) + ": " + err.Message
	case user.CanWrite:
		return user.Name + " writes"
	default:
		return user.Name + " reads"
	}
}

func TestAWrongAccessIsNamedAndAdmitsNobody(t *testing.T) {
	everyone := func(*http.Request) (string, bool) { return "ann", true }
	for want, a := range map[string]Access{
		"the read token must have 16":  {ReadToken: "hunter2", WriteToken: writeToken},
		"the write token must have 16": {WriteToken: strings.Repeat("x", MaxToken+1)},
		"no space or line end":         {WriteToken: writeToken + "\n"},
		"must differ":                  {ReadToken: writeToken, WriteToken: writeToken},
		"not both":                     {WriteToken: writeToken, User: everyone},
	} {
		if err := a.Check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
		if got := identity(a, "Authorization", "Bearer "+writeToken); !strings.HasPrefix(got, "unavailable") {
			t.Errorf("%s: got %s", want, got)
		}
		if a.SignIn(httptest.NewRecorder(), localRequest("POST", "/", ""), writeToken, "") == nil {
			t.Errorf("%s: signed in", want)
		}
	}
}

func TestIdentify(t *testing.T) {
	const auth = "Authorization"
	host := Access{User: func(r *http.Request) (string, bool) { return r.Header.Get("Who"), r.Header.Get("Who") == "ann" }}
	for _, c := range []struct {
		access  Access
		headers []string
		want    string
	}{
		{tokens, []string{auth, "Bearer " + writeToken, "Peer", "192.0.2.1:1", "Host", "ops.example"}, "(write token) writes"},
		{tokens, []string{auth, "bearer " + readToken}, "(read token) reads"},
		{tokens, []string{auth, "Bearer " + writeToken, nameHeader, "%E5%BC%A0%E4%B8%89"}, "张三 (self-declared) writes"},
		{tokens, []string{auth, "Bearer " + writeToken, nameHeader, "ann%E2%80%AE"}, "invalid: your name"},
		{tokens, []string{auth, "Bearer " + writeToken, nameHeader, strings.Repeat("a", MaxName+1)}, "invalid: your name"},
		{tokens, []string{auth, "Bearer " + writeToken, nameHeader, "100%"}, "invalid: the header"},
		{tokens, nil, "unauthorized: this console needs a token"},
		{tokens, []string{auth, "Bearer " + writeToken[:20]}, "unauthorized: that is not"},
		{tokens, []string{auth, "Basic " + writeToken}, "unauthorized"},
		{Access{ReadToken: readToken}, []string{auth, "Bearer "}, "unauthorized"},

		{host, []string{"Who", "ann", nameHeader, "bob", "Peer", "192.0.2.1:1"}, "ann writes"},
		{host, []string{"Who", "bob"}, "bob reads"},
		{host, []string{nameHeader, "ann"}, "unauthorized"},

		{Access{}, nil, "(loopback) writes"},
		{Access{}, []string{"Host", "LocalHost", nameHeader, "ann"}, "ann (self-declared) writes"},
		{Access{}, []string{"Host", "[::1]:8849", "Peer", "[::1]:1"}, "(loopback) writes"},
		{Access{}, []string{"Peer", "[::ffff:127.0.0.1]:1"}, "(loopback) writes"},
		{Access{}, []string{"Peer", "192.0.2.1:1"}, "serves only its own machine"},
		{Access{}, []string{"Peer", "@"}, "serves only its own machine"},
		{Access{}, []string{"Host", "localhost.example:8849"}, "answers only as localhost"},
		{Access{}, []string{"Host", "127.0.0.1.example"}, "answers only as localhost"},
		{Access{}, []string{"Host", ""}, "answers only as localhost"},
		{Access{}, []string{"Forwarded", "for=192.0.2.1"}, "through a proxy (Forwarded); give the console a read token"},
		{Access{}, []string{"X-Forwarded-For", "127.0.0.1"}, "through a proxy"},
		{Access{}, []string{"X-Real-IP", ""}, "through a proxy"},
	} {
		if got := identity(c.access, c.headers...); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.headers, got, c.want)
		}
	}
}

func signIn(t *testing.T, a Access, token, name string, headers ...string) []*http.Cookie {
	t.Helper()
	w := httptest.NewRecorder()
	if err := a.SignIn(w, localRequest("POST", "/", "", headers...), token, name); err != nil {
		t.Fatal(err)
	}
	return w.Result().Cookies()
}

func sent(c *http.Cookie) string { return c.Name + "=" + c.Value }

func TestACookieStandsForItsTokenUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cookie := signIn(t, tokens, " "+writeToken+"\n", "张三; a.b")[0]
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure || strings.Contains(sent(cookie), writeToken) {
			t.Errorf("got %v", cookie)
		}
		time.Sleep(sessionLife - time.Second)
		if got := identity(Access{WriteToken: writeToken}, "Cookie", sent(cookie), "Authorization", "Basic cHJveHk6"); got != "张三; a.b (self-declared) writes" {
			t.Errorf("another dispatcher with the token: %s", got)
		}
		if got := identity(Access{WriteToken: writeToken + "2"}, "Cookie", sent(cookie)); !strings.HasPrefix(got, "unauthorized") {
			t.Errorf("after the token has changed: %s", got)
		}
		time.Sleep(time.Second)
		if got := identity(tokens, "Cookie", sent(cookie)); !strings.HasPrefix(got, "unauthorized") {
			t.Errorf("after it has expired: %s", got)
		}
	})
}

func TestAnEditedCookieIsRefused(t *testing.T) {
	reader, writer := signIn(t, tokens, readToken, "ann")[0], signIn(t, tokens, writeToken, "ann")[0]
	for what, cookie := range map[string]string{
		"a reader's under the writer's name": writer.Name + "=" + reader.Value,
		"a later expiry":                     reader.Name + "=9" + reader.Value,
		"another user":                       strings.Replace(sent(reader), ".YW5u.", ".Ym9i.", 1),
		"the token itself":                   writer.Name + "=" + writeToken,
	} {
		if got := identity(tokens, "Cookie", cookie); !strings.HasPrefix(got, "unauthorized") {
			t.Errorf("%s: %s", what, got)
		}
	}
}

func TestTwoConsolesOnOneHostKeepTheirCookiesApart(t *testing.T) {
	other := Access{WriteToken: "another-0123456789abcdef"}
	ours, theirs := signIn(t, tokens, writeToken, "ann")[0], signIn(t, other, other.WriteToken, "bob")[0]
	both := sent(ours) + "; " + sent(theirs)
	if a, b := identity(tokens, "Cookie", both), identity(other, "Cookie", both); ours.Name == theirs.Name || a[:3] != "ann" || b[:3] != "bob" {
		t.Errorf("%s: %s, and %s", both, a, b)
	}
	w := httptest.NewRecorder()
	tokens.SignOut(w, localRequest("POST", "/", "", "Cookie", both))
	if set := w.Result().Cookies(); len(set) != 1 || set[0].Name != ours.Name || set[0].MaxAge >= 0 {
		t.Errorf("signing out set %v", set)
	}
	if set := signIn(t, tokens, readToken, "", "Cookie", both); len(set) != 2 || set[0].Name != ours.Name || set[0].MaxAge >= 0 {
		t.Errorf("signing in as a reader left the writer's cookie: %v", set)
	}
}

func TestSignInRefusals(t *testing.T) {
	for want, try := range map[Code]func(http.ResponseWriter) *Error{
		Unauthorized: func(w http.ResponseWriter) *Error { return tokens.SignIn(w, localRequest("POST", "/", ""), "", "ann") },
		Unsupported:  func(w http.ResponseWriter) *Error { return Access{}.SignIn(w, localRequest("POST", "/", ""), "", "") },
		Invalid: func(w http.ResponseWriter) *Error {
			return tokens.SignIn(w, localRequest("POST", "/", ""), readToken, "a\nb")
		},
		Forbidden: func(w http.ResponseWriter) *Error {
			return tokens.SignIn(w, localRequest("POST", "/", "", "Sec-Fetch-Site", "cross-site"), readToken, "")
		},
	} {
		w := httptest.NewRecorder()
		if err := try(w); err == nil || err.Code != want || len(w.Result().Cookies()) > 0 {
			t.Errorf("got %v and %v, want %s", err, w.Result().Cookies(), want)
		}
	}
}

func TestTheCookieIsSecureOverHTTPS(t *testing.T) {
	w, r := httptest.NewRecorder(), localRequest("POST", "/", "")
	r.TLS = &tls.ConnectionState{}
	if err := tokens.SignIn(w, r, readToken, ""); err != nil || !w.Result().Cookies()[0].Secure {
		t.Errorf("directly: %v, %v", err, w.Result().Cookies())
	}
	if !signIn(t, tokens, readToken, "", "X-Forwarded-Proto", "https")[0].Secure {
		t.Error("not behind a proxy")
	}
}

func TestACopyOfACookieIsRefusedOnceItsUserHasSignedOutOrInAgain(t *testing.T) {
	access := tokens
	access.SignedOut = signout.Open("", nil)
	first, twin := sent(signIn(t, access, writeToken, "ann")[0]), sent(signIn(t, access, writeToken, "ann")[0])
	access.SignOut(httptest.NewRecorder(), localRequest("POST", "/", "", "Cookie", first))
	if got, other := identity(access, "Cookie", first), identity(access, "Cookie", twin); !strings.HasPrefix(got, "unauthorized") || other[:3] != "ann" {
		t.Errorf("the copy: %s; her other browser: %s", got, other)
	}
	set := signIn(t, access, writeToken, "bob", "Cookie", twin)
	if got, next := identity(access, "Cookie", twin), identity(access, "Cookie", sent(set[len(set)-1])); !strings.HasPrefix(got, "unauthorized") || next[:3] != "bob" {
		t.Errorf("the replaced cookie: %s; the new one: %s", got, next)
	}
}

func TestACookieIsNotTakenWhereItsSignOutWouldNotBeHeard(t *testing.T) {
	prod, staging := tokens, tokens
	prod.Realm, staging.Realm = "prod", "staging"
	cookie := signIn(t, prod, writeToken, "ann")[0]
	cookie.Name = signIn(t, staging, writeToken, "bob")[0].Name
	if got := identity(staging, "Cookie", sent(cookie)); !strings.HasPrefix(got, "unauthorized") {
		t.Error(got)
	}
}
