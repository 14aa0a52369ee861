package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// refusal serves a request, and checks what every answer must have.
func refusal(t *testing.T, h http.Handler, r *http.Request) (e Error) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if err := json.Unmarshal(w.Body.Bytes(), &e); err != nil || e.Message == "" || w.Code != e.HTTPStatus() {
		t.Errorf("%s: status %d, body %.200s", r.URL.Path, w.Code, w.Body)
	}
	if h := w.Header(); h.Get("Cache-Control") != "no-store" || h.Get("X-Content-Type-Options") != "nosniff" ||
		!strings.HasPrefix(h.Get("Content-Type"), "application/json") || (h.Get("WWW-Authenticate") != "") != (e.Code == Unauthorized) {
		t.Errorf("%s: headers %v", r.URL.Path, h)
	}
	return e
}

func TestEveryRouteIsGuarded(t *testing.T) {
	service := new(echo)
	h := NewHandler(service, tokens, nil)
	cookie := sent(signIn(t, tokens, writeToken, "")[0])
	for name, route := range routes {
		try := func(want Code, method string, headers ...string) {
			t.Helper()
			body := map[string]string{"retry": `{"batchId":"a@1"}`, "cancel": `{"batchId":"a@1"}`, "check": "{}", "publish": "{}"}[name]
			if body == "" {
				body = `{"taskId":"a"}`
			}
			before := service.calls.Load()
			got := refusal(t, h, localRequest(method, Prefix+name, body, append([]string{"Content-Type", "application/json"}, headers...)...))
			if called := service.calls.Load() > before; got.Code != want || called != (want == Conflict) {
				t.Errorf("%s %s %q: got %v, want %s", method, name, headers, got, want)
			}
		}
		try(Unauthorized, route.method)
		if route.method == http.MethodGet {
			try(Invalid, "POST", "Cookie", cookie)
			continue
		}
		try(Conflict, "POST", "Cookie", cookie, "Sec-Fetch-Site", "same-origin")
		try(Conflict, "POST", "Cookie", cookie, "Origin", "http://127.0.0.1:8849", "Content-Type", "application/json; charset=UTF-8")
		try(Forbidden, "POST", "Authorization", "Bearer "+readToken)
		try(Forbidden, "POST", "Cookie", cookie, "Sec-Fetch-Site", "cross-site")
		try(Forbidden, "POST", "Cookie", cookie, "Sec-Fetch-Site", "same-site")
		try(Forbidden, "POST", "Cookie", cookie, "Origin", "http://127.0.0.1:8080")
		try(Invalid, "POST", "Cookie", cookie, "Content-Type", "text/plain; application/json")
		try(Invalid, "GET", "Cookie", cookie)
	}
}

func TestBadRequestsAreNamedAndReachNoService(t *testing.T) {
	service := new(echo)
	h := NewHandler(service, Access{}, nil)
	for _, c := range []struct{ target, body, want string }{
		{"nothing", "", `not_found: there is no route "/api/v1/nothing"`},
		{"tasks/", "", "not_found"},
		{"tasks?serach=a", "", `unknown parameter "serach": this route takes search, service`},
		{"cluster?a=1", "", "this route takes none"},
		{"tasks?limit=1&limit=2", "", "more than once"},
		{"tasks?limit=ten", "", `"limit" must be a whole number`},
		{"tasks?offset=-1", "", `"offset" must be a whole number`},
		{"runs?taskId=a&from=99999999999999999999", "", `"from" must be a whole number`},
		{"tasks?search=%zz", "", "the query cannot be read"},
		{"tasks?search=%B6%A9", "", "not UTF-8"},
		{"tasks?search=" + strings.Repeat("a", maxQueryBytes), "", "too_large"},
		{"task?taskId=", "", `"taskId" is required`},
		{"backfill?dryRun=true", `{"taskId":"a"}`, `unknown parameter "dryRun"`},
		{"backfill", `{"taskId":"a","dry_run":true}`, `unknown field "dry_run"`},
		{"backfill", `{"taskId":"a","from":"2027-01-01"}`, `"from" must be of type int64, not string`},
		{"trigger", `{}`, `"taskId" is required`},
		{"cancel", `{}`, `"batchId" is required`},
		{"publish", `null`, "must be a JSON object"},
		{"trigger", `{"taskId":"a"`, "unexpected EOF"},
		{"trigger", `{"taskId":"a"} {"taskId":"b"}`, "goes on after"},
		{"publish", "{\"content\":\"\xb6\xa9\"}", "not UTF-8"},
		{"trigger", `{"taskId":"a"}` + strings.Repeat(" ", maxBodyBytes), "too_large: the request is over this route's limit of 2 MiB"},
	} {
		r := localRequest("GET", Prefix+c.target, "")
		if c.body != "" {
			r = localRequest("POST", Prefix+c.target, c.body, "Content-Type", "application/json")
			r.ContentLength = -1
		}
		if e := refusal(t, h, r); !strings.Contains(string(e.Code)+": "+e.Message, c.want) || service.calls.Load() > 0 {
			t.Fatalf("%.60s %.60s: got %v, want %s", c.target, c.body, e, c.want)
		}
	}
}

func TestAnEditThatIsTooLargeIsRefusedUnread(t *testing.T) {
	r := localRequest("POST", Prefix+"check", "{}", "Content-Type", "application/json")
	r.ContentLength = MaxEditBytes + 1
	if e := refusal(t, NewHandler(new(echo), Access{}, nil), r); e.Code != TooLarge {
		t.Errorf("got %v", e)
	}
}

type outOfTime struct{ Service }

func (outOfTime) Cluster(context.Context) (Cluster, error) {
	return Cluster{}, errors.New("out of time")
}

func TestAnyOtherErrorIsUnavailable(t *testing.T) {
	if e := refusal(t, NewHandler(outOfTime{}, Access{}, nil), localRequest("GET", Prefix+"cluster", "")); e != (Error{Code: Unavailable, Message: "out of time"}) {
		t.Errorf("got %v", e)
	}
}
