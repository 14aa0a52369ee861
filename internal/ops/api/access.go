package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/signout"
)

// SelfDeclared follows the name that the holder of a token has given.
const SelfDeclared = " (self-declared)"

// The limits of a token, and of the name that a caller gives itself, in characters.
const (
	MinToken = 16
	MaxToken = 512
	MaxName  = 32
)

// nameHeader holds the name that a script gives itself, percent-encoded.
const nameHeader = "Nacron-User"

// Access says who may read and who may write. With no field set, whoever is on this machine may do both, and nobody else
// anything.
type Access struct {
	// ReadToken lets its holder read, and WriteToken read and write. Either may be left out.
	ReadToken, WriteToken string
	// User names the user whom the host's own middleware has signed in. An empty name is refused.
	User func(*http.Request) (name string, canWrite bool)
	// Guard, if set, hears of each wrong token.
	Guard *Guard
	// SignedOut, if set, refuses a copy of a cookie whose user has signed out.
	SignedOut *signout.Record
	// Realm names the dispatchers that share that record. Any other would not hear of a sign-out, so it takes none of
	// their cookies, even if it has the same token.
	Realm string
}

// Check says what is wrong with a. Until that is put right, a admits nobody.
func (a Access) Check() error {
	switch {
	case a.User != nil && a.HasTokens():
		return phrase.Errorf("set tokens or a User function, not both")
	case a.ReadToken != "" && a.ReadToken == a.WriteToken:
		return phrase.Errorf("the read token and the write token must differ")
	}
	return errors.Join(checkToken(phrase.New("the read token"), a.ReadToken), checkToken(phrase.New("the write token"), a.WriteToken))
}

func checkToken(what *phrase.Phrase, token string) error {
	switch {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return phrase.Errorf("%s may hold only ASCII letters, digits and punctuation, with no space or line end", what)
	case token != "" && (len(token) < MinToken || len(token) > MaxToken):
		return phrase.Errorf("%s must have %d to %d characters; make one with: openssl rand -hex 16", what, MinToken, MaxToken)
	}
	return nil
}

// HasTokens reports whether users sign in with a token.
func (a Access) HasTokens() bool { return a.ReadToken != "" || a.WriteToken != "" }

// Identify returns who makes a request. The error's code is [Unauthorized] if credentials would help.
func (a Access) Identify(r *http.Request) (User, *Error) {
	if err := a.Check(); err != nil {
		return User{}, Errorf(Unavailable, "the console is set up wrongly: %v", err)
	}
	if a.User != nil {
		name, canWrite := a.User(r)
		if strings.TrimSpace(name) == "" {
			return User{}, Errorf(Unauthorized, "sign in to the service that hosts this console: it has named no user")
		}
		return User{Name: name, CanWrite: canWrite}, nil
	}
	if !a.HasTokens() {
		if err := requireLoopback(r); err != nil {
			return User{}, err
		}
		return declaredInHeader(r, "loopback", true)
	}

	// Another scheme is meant for a proxy in front of us, and leaves the cookie to decide.
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		g, err := a.grantOf(r, token)
		if err != nil {
			return User{}, err
		}
		return declaredInHeader(r, g.label, g.canWrite)
	}
	for _, g := range a.grants() {
		for s, name := range g.sessions(r) {
			if !a.SignedOut.Has(s) {
				return declared(name, g.label, g.canWrite)
			}
		}
	}
	return User{}, Errorf(Unauthorized, `this console needs a token: sign in, or send "Authorization: Bearer TOKEN"`)
}

// grant is a token and what it allows.
type grant struct {
	token, realm, label string
	canWrite            bool
}

// grants has the tokens that are set, the stronger first.
func (a Access) grants() (grants []grant) {
	for _, g := range []grant{{a.WriteToken, a.Realm, "write token", true}, {a.ReadToken, a.Realm, "read token", false}} {
		if g.token != "" {
			grants = append(grants, g)
		}
	}
	return grants
}

// grantOf compares hashes, so that the time it takes tells nothing of a token, not even its length.
func (a Access) grantOf(r *http.Request, token string) (grant, *Error) {
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	for _, g := range a.grants() {
		if want := sha256.Sum256([]byte(g.token)); subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
			return g, nil
		}
	}
	a.Guard.wrongToken(r)
	return grant{}, Errorf(Unauthorized, "that is not one of this console's tokens")
}

func declaredInHeader(r *http.Request, unnamed string, canWrite bool) (User, *Error) {
	name, err := url.PathUnescape(r.Header.Get(nameHeader))
	if err != nil {
		return User{}, Errorf(Invalid, "the header %s must be percent-encoded", nameHeader)
	}
	return declared(name, unnamed, canWrite)
}

// declared marks a name that nobody has verified.
func declared(name, unnamed string, canWrite bool) (User, *Error) {
	switch name = strings.TrimSpace(name); {
	case name == "":
		return User{Name: "(" + unnamed + ")", CanWrite: canWrite}, nil
	case !validName(name):
		return User{}, Errorf(Invalid, "your name may have up to %d characters, all of them printable", MaxName)
	}
	return User{Name: name + SelfDeclared, CanWrite: canWrite}, nil
}

func validName(name string) bool {
	return utf8.ValidString(name) && utf8.RuneCountInString(name) <= MaxName &&
		!strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) })
}

func requireLoopback(r *http.Request) *Error {
	fix := phrase.New("give the console a read token and a write token")
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		return Errorf(Forbidden, "this console has no tokens, so it serves only its own machine; to reach it from another, %v", fix)
	}
	// A proxy on this machine makes everyone look local.
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"} {
		if len(r.Header.Values(header)) > 0 {
			return Errorf(Forbidden, "this console has no tokens, so it refuses a request that came through a proxy (%s); %v", header, fix)
		}
	}
	// Any site can point a name of its own at 127.0.0.1, and a browser here would then let it read our answers.
	host := (&url.URL{Host: r.Host}).Hostname()
	if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return Errorf(Forbidden, "this console has no tokens, so it answers only as localhost, 127.0.0.1 or [::1]; use one of those, or %v", fix)
	}
	return nil
}
