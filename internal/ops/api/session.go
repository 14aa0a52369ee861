package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/signout"
)

const sessionLife = 12 * time.Hour

// SignIn gives a browser that knows a token a cookie, which stands for the token on every dispatcher that has it. The
// name may be empty.
func (a Access) SignIn(w http.ResponseWriter, r *http.Request, token, name string) *Error {
	if err := a.Check(); err != nil {
		return Errorf(Unavailable, "the console is set up wrongly: %v", err)
	}
	if !a.HasTokens() {
		return Errorf(Unsupported, "this console has no tokens to sign in with")
	}
	if err := RequireSameOrigin(r); err != nil {
		return err
	}
	g, err := a.grantOf(r, token)
	if err != nil {
		return err
	}
	if _, err := declared(name, g.label, g.canWrite); err != nil {
		return err
	}
	// The browser is about to lose its earlier cookie, and with it the means to sign that session out.
	a.SignOut(w, r)
	claim := strconv.FormatInt(time.Now().Add(sessionLife).Unix(), 10) + "." +
		base64.RawURLEncoding.EncodeToString([]byte(strings.TrimSpace(name))) + "." + rand.Text()[:16]
	g.setCookie(w, r, claim+"."+g.sign("session "+claim), int(sessionLife.Seconds()))
	return nil
}

// SignOut ends the request's sessions, and removes what [Access.SignIn] has set.
func (a Access) SignOut(w http.ResponseWriter, r *http.Request) {
	for _, g := range a.grants() {
		for s := range g.sessions(r) {
			a.SignedOut.Add(s)
		}
		// A cookie's name would let a stranger test guesses at the token, so it goes only to those who have it.
		if _, err := r.Cookie(g.cookieName()); err == nil {
			g.setCookie(w, r, "", -1)
		}
	}
}

// RequireSameOrigin refuses a write that another site's page has made a browser send.
func RequireSameOrigin(r *http.Request) *Error {
	if http.NewCrossOriginProtection().Check(r) != nil {
		return Errorf(Forbidden, "this request came from another site; if it did not, make the proxy pass the Host header on unchanged")
	}
	return nil
}

// sessions yields those of the request's cookies that the token has signed and that have not expired, with their users' names.
func (g grant) sessions(r *http.Request) iter.Seq2[signout.Session, string] {
	return func(yield func(signout.Session, string) bool) {
		for _, cookie := range r.CookiesNamed(g.cookieName()) {
			parts := strings.SplitN(cookie.Value, ".", 4)
			if len(parts) != 4 || !hmac.Equal([]byte(parts[3]), []byte(g.sign("session "+strings.Join(parts[:3], ".")))) {
				continue
			}
			s := signout.Session{CanWrite: g.canWrite, ID: parts[2]}
			s.Expires, _ = strconv.ParseInt(parts[0], 10, 64)
			if name, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && time.Now().Unix() < s.Expires && !yield(s, string(name)) {
				return
			}
		}
	}
}

// cookieName depends on the token and the realm, since browsers do not keep the cookies of a host's ports apart.
func (g grant) cookieName() string { return "nacron_" + g.sign("cookie name")[:8] }

func (g grant) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte(g.realm + "\n" + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (g grant) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
