package nacos

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func serve(t *testing.T, handler http.HandlerFunc) servers {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return servers{{Host: "127.0.0.1", Port: web.Listener.Addr().(*net.TCPAddr).Port}}
}

// The test build of Nacos 2 has no console, so its list of namespaces is played here.
func TestNamespaceCheckOnNacos2(t *testing.T) {
	ss := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/nacos/v1/console/namespaces" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"code":200,"data":[{"namespace":"","namespaceShowName":"public"},
			{"namespace":"7f3a","namespaceShowName":"prod"},{"namespace":"9c1e","namespaceShowName":"7f3a"}]}`)
	})
	for given, want := range map[namespace]string{"": "<nil>", "7f3a": "<nil>", "Prod": `its ID, "7f3a"`, "dev": "public, 7f3a, 9c1e"} {
		if got := fmt.Sprint((&webAPI{servers: ss, client: newWebClient(nil), account: account{login: &login{}, namespace: given}}).checkNamespace(t.Context())); !strings.Contains(got, want) {
			t.Errorf("namespace %q: got %s, want %s", given, got, want)
		}
	}
}

// The test build has no login either. Some releases of Nacos 2 take the token from a parameter, and not from a header.
func TestLoginOnEarlyNacos2(t *testing.T) {
	const token = "s3cret.token"
	ss := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/nacos/v1/auth/users/login":
			fmt.Fprintf(w, `{"accessToken":%q}`, token)
		case r.URL.Path != "/nacos/v1/cs/configs":
			http.NotFound(w, r)
		case r.FormValue("accessToken") != token:
			http.Error(w, "unknown user!", http.StatusForbidden)
		case r.FormValue("group") == "BROKEN":
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, `{"totalCount":7}`)
		}
	})
	d := searcher(ss)
	d.login = &login{servers: ss, web: d.client, username: "me"}
	if count, err := d.CountConfigs(t.Context(), "G", "app."); count != 7 || err != nil {
		t.Errorf("got %d configs, %v", count, err)
	}
	if _, err := d.CountConfigs(t.Context(), "BROKEN", "app."); !errors.Is(err, ErrUnreachable) || strings.Contains(err.Error(), token) {
		t.Errorf("got %v, want an outage and no token", err)
	}
}

func TestLoginFailures(t *testing.T) {
	for status, want := range map[int]string{200: "without a token", 302: "without a token", 403: "wrong username or password", 503: "cannot reach"} {
		requests := make(chan string, 10)
		ss := serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests <- r.URL.String()
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, r.FormValue("password"))
		})
		l := &login{servers: ss, web: newWebClient(nil), username: "me", password: "hunter2"}
		for range 2 {
			_, err := l.renew(t.Context())
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") ||
				errors.Is(err, ErrUnreachable) != (status == 503) {
				t.Errorf("HTTP %d: got %v, want %q and no password", status, err, want)
			}
		}
		// A refusal is remembered, and an outage is not.
		if got := len(requests); (got == 2) != (status == 503) || <-requests != "/nacos/v1/auth/users/login" {
			t.Errorf("HTTP %d: %d requests for two logins, or not to the login route", status, got)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replies := []string{`{"accessToken":"one","tokenTtl":100}`, ``, `{"accessToken":"two","tokenTtl":100}`}
		l := &login{servers: servers{{Host: "nacos.test", Port: 8848}}, username: "me"}
		l.web = &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			fmt.Fprint(w, replies[0])
			replies = replies[1:]
			return w.Result(), nil
		})}
		if _, err := l.renew(t.Context()); err != nil {
			t.Fatal(err)
		}
		for second := range 100 {
			token := l.current()
			if token == "" || second < 80 && token != "one" || second > 90 && token != "two" {
				t.Fatalf("after %d s the token is %q", second, token)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestASlowOrEndlessServerIsDropped(t *testing.T) {
	for name, peer := range testinput.BadServers("") {
		t.Run(name, func(t *testing.T) {
			peer.Meet(t, testinput.Limits{Time: webTimeout, Bytes: maxWebReply + 1<<20}, func(t *testing.T, dial testinput.Dialer) {
				web := newWebClient(nil)
				web.Transport.(*http.Transport).DialContext = dial
				if _, _, err := fetch(t.Context(), web, "http://127.0.0.1/nacos", nil, nil); err == nil {
					t.Error("it was taken for an answer")
				}
			})
		})
	}
}
