package dispatcher

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

var (
	aTrigger = planner.Request{Trigger: &protocol.Trigger{BatchID: "one@1000"}}
	aSync    = planner.Request{Sync: &wire.Sync{}}
	aProbe   = planner.Request{}
)

// ask makes one request of a server with that handler, under a path prefix.
func ask(t *testing.T, r planner.Request, handler http.HandlerFunc) planner.Reply {
	server := httptest.NewServer(handler)
	defer server.Close()
	r.URL = server.URL + "/prefix"
	return do(t, newClient(), &r)
}

const maxAnswerBytes = 1 << 20

func do(t *testing.T, c *remote.Client, r *planner.Request) planner.Reply {
	return call{r, dial.With(t.Context(), dialStub)}.make(c.At(r.URL))
}

func describe(r planner.Reply) string {
	switch {
	case r.Answer != nil:
		return "answer " + string(r.Answer.Status)
	case r.Sync != nil:
		return "sync"
	case r.Info != nil:
		return "info"
	case r.Refusal != nil:
		return "refusal " + string(r.Refusal.Code)
	case r.Unsent:
		return fmt.Sprint("unsent: ", r.Err)
	}
	return fmt.Sprintf("status %d: %v", r.Status, r.Err)
}

func TestClientUnderstands(t *testing.T) {
	for _, test := range []struct {
		request    planner.Request
		status     int
		body, want string
	}{
		{aTrigger, 200, `{"status": "success", "new": 1}`, "answer success"},
		{aTrigger, 200, `{"durationMs": 1.5, "status": "success"}`, "answer success"},
		{aTrigger, 500, `{"status": "failure", "error": {"message": "boom"}}`, "answer failure"},
		{aTrigger, 409, `{"status": "duplicated"}`, "answer duplicated"},
		{aTrigger, 200, `{"status": "success"`, "status 200"},
		{aTrigger, 200, `{"status": "ok"}`, "status 200"},
		{aTrigger, 200, "", "status 200"},
		{aTrigger, 200, "<html>Log in</html>" + strings.Repeat(" ", 5000), `status 200: HTTP 200 with the body "<html>Log in`},
		{aTrigger, 404, `{"status": 404, "error": "Not Found"}`, "status 404"},
		{aTrigger, 404, `{"code": "unknown_handler", "error": "none"}`, "refusal unknown_handler"},
		{aTrigger, 502, `{"code": "upstream"}`, "status 502"},
		{aTrigger, 200, `{"status": "success"}` + strings.Repeat(" ", maxAnswerBytes), "status 200: HTTP 200 with a body over the limit"},
		{aSync, 200, `{"now": 1}` + strings.Repeat(" ", maxAnswerBytes), "sync"},
		{aSync, 200, `{"status": "success"}`, "status 200"},
		{aSync, 500, `{"now": 1}`, "status 500"},
		{aSync, 409, `{"code": "wrong_env"}`, "refusal wrong_env"},
		{aProbe, 200, `{"protocol": 1}`, "info"},
		{aProbe, 200, `{"status": "success"}`, "status 200"},
		{aProbe, 401, `{"code": "bad_signature"}`, "refusal bad_signature"},
		{aProbe, 404, `{"code": "NOT_FOUND"}`, "status 404"},
	} {
		got := describe(ask(t, test.request, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}))
		if !strings.HasPrefix(got, test.want) || len(got) > 300 {
			t.Errorf("HTTP %d %.60s: got %s, want %s", test.status, test.body, got, test.want)
		}
	}
}

func TestClientSignsThePathWithItsPrefix(t *testing.T) {
	for path, request := range map[string]planner.Request{protocol.TriggerPath: aTrigger, wire.SyncPath: aSync, wire.InfoPath: aProbe} {
		reply := ask(t, request, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			err := protocol.Verify(r.Header.Get(protocol.SignatureHeader), []string{testSecret}, time.Now(), r.Method, r.RequestURI, body)
			fmt.Fprint(w, r.RequestURI, " ", err)
		})
		if got := describe(reply); !strings.Contains(got, "/prefix"+path+" <nil>") {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestClientFollowsNoRedirect(t *testing.T) {
	elsewhere := newStub(t, nil)
	reply := ask(t, aTrigger, http.RedirectHandler(elsewhere.url+protocol.TriggerPath, http.StatusTemporaryRedirect).ServeHTTP)
	if reply.Status != http.StatusTemporaryRedirect || len(elsewhere.triggers("")) > 0 {
		t.Errorf("got %s", describe(reply))
	}
}

func TestClientGivesUpOnAnEndlessAnswer(t *testing.T) {
	flood := ask(t, aTrigger, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	if got := describe(flood); !strings.Contains(got, "over the limit") {
		t.Errorf("a flood: got %s", got)
	}

	patient := aTrigger
	patient.Timeout = 200 * time.Millisecond
	stalled := ask(t, patient, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		fmt.Fprint(w, `{"status": `)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	if got := describe(stalled); !strings.Contains(got, "no answer within 200ms") {
		t.Errorf("a stall: got %s", got)
	}
}

func TestClientKnowsWhatWasNotSent(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for _, url := range []string{"http://" + testproc.FreeAddr(t), untrusted.URL} {
		request := aTrigger
		request.URL = url
		if reply := do(t, newClient(), &request); !reply.Unsent {
			t.Errorf("%s: got %s", url, describe(reply))
		}
	}
}

func TestClientRepeatsOnlyWhatALedgerCounts(t *testing.T) {
	for name, test := range map[string]struct {
		position *protocol.Position
		requests int32
		want     string
	}{
		"without a ledger": {nil, 2, "status 0"},
		"with one":         {&protocol.Position{}, 3, "answer success"},
	} {
		var requests atomic.Int32
		executor := newStub(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 2 {
				panic(http.ErrAbortHandler) // closes the connection, after the request was read
			}
			fmt.Fprint(w, `{"status": "success"}`)
		})
		c, request := newClient(), &planner.Request{URL: executor.url, Trigger: &protocol.Trigger{Position: test.position}}
		do(t, c, request)
		if got := describe(do(t, c, request)); !strings.HasPrefix(got, test.want) || requests.Load() != test.requests {
			t.Errorf("%s: got %s after %d requests", name, got, requests.Load())
		}
	}
}

func TestAnAnswerTakesASmallMultipleOfItsSize(t *testing.T) {
	items := strings.Repeat("{},", 4<<20/3) + "{}"
	oneTask := planner.Request{Sync: &wire.Sync{Tasks: make([]wire.TaskSync, 1)}}
	for _, c := range []struct{ list, want string }{
		{`"tasks": [%s]`, "more tasks than"},
		{`"tasks": [{"runs": [%s]}]`, "over the limit"},
		{`"trouble": [%s]`, "over the limit"},
		{`"tasks": [{"pending": [{"results": [[%s]]}]}]`, "sync"}, // a user's value stays text
	} {
		body, got := fmt.Sprintf(`{"now": 1, `+c.list+`}`, items), ""
		allocated := testinput.AllocatedMiB(func() {
			got = describe(ask(t, oneTask, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		})
		if !strings.Contains(got, c.want) || allocated > 64 {
			t.Errorf("%s: %s, with %d MiB", c.list, got, allocated)
		}
	}
}
