//go:build linux

package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func call(name, url, fields, more string) string {
	return fmt.Sprintf("  %s: {http: {url: %q, %s}, %s}\n", name, url, fields, more)
}

func TestACallHasItsRunAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 2)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := []string{r.Method, r.Host, r.RequestURI, string(body)}
		for _, name := range strings.Fields("Content-Type Authorization Idempotency-Key Nacron-Task-Id Nacron-Trigger-Time Nacron-Attempt Nacron-Shard-Index Nacron-Shard-Total") {
			seen = append(seen, r.Header.Get(name))
		}
		requests <- strings.Join(seen, "|")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(map[string]string{"from": r.Header.Get("Authorization")})
	})
	s := newSite(t, call("预热", url+"/warm?k=hunter2", `headers: {Authorization: "Bearer ${JOB_TOKEN}", Host: shop}`, "")+call("get", url, "method: get", "")).start()
	run := trigger("预热")
	run.Narrow("", 1, 2)
	run.Params = json.RawMessage(shellSyntax)
	s.expect(run, "", 1, "")
	want := fmt.Sprintf("POST|shop|/warm?k=hunter2|%s|application/json|Bearer %s|%s@%d#shard-1|%[3]s|%[4]d|1|1|2", shellSyntax, token, "%E9%A2%84%E7%83%AD", run.TriggerTime)
	if got := testproc.Receive(t, "the call", requests); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	const answer = "nacron: the server answered 201 Created\n" + `{"from":"Bearer ***"}` + "\n"
	if log, result := s.logOf(run, "not kept as the result"), s.record(run).Result; !strings.HasPrefix(log, answer) || result != nil || s.log.Holds("hunter2") {
		t.Errorf("the log is %q, the result %s, and the agent's log:\n%s", log, result, &s.log)
	}
	run = trigger("get")
	if s.expect(run, "", 1, ""); string(s.record(run).Result) != `{"from":""}` {
		t.Errorf("the result is %s", s.record(run).Result)
	}
	if got := testproc.Receive(t, "the call", requests); !strings.Contains(got, "|/||||get@") {
		t.Errorf("a GET with no params is %s", got)
	}
}

func TestHowACallEnds(t *testing.T) {
	t.Parallel()
	var calls, strays atomic.Int32
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case "/fail":
			http.Error(w, "no", http.StatusInternalServerError)
		case "/gateway":
			w.WriteHeader(http.StatusGatewayTimeout)
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/endless":
			for w.Header().Set("Content-Type", "application/json"); r.Context().Err() == nil; {
				_, _ = io.WriteString(w, strings.Repeat("1", 1<<16))
			}
		}
	})
	// No port is free for sure, but this server fails the handshake, and so gets no request.
	unreachable := strings.Replace(url, "http:", "https:", 1)
	cases := []struct {
		url, more       string
		reason          protocol.Reason
		attempts, calls int
		text            string
	}{
		{url + "/redirect", "", protocol.ReasonError, 3, 3, "307 Temporary Redirect, and the agent follows no redirect"},
		{url + "/fail", "", protocol.ReasonError, 3, 3, "500 Internal Server Error"},
		{url + "/gateway", "", protocol.ReasonUnknown, 1, 1, "504"},
		{url + "/ok", "", "", 1, 1, ""},
		{url + "/drop", "", protocol.ReasonUnknown, 1, 1, "no answer"}, // where a kept connection would have it sent twice
		{url + "/drop", "idempotent: true", protocol.ReasonError, 3, 3, "no answer"},
		{url + "/endless", "", "", 1, 1, ""},
		{unreachable + "/", "", protocol.ReasonError, 3, 0, "the call was not sent"},
	}
	entries := ""
	for i, c := range cases {
		entries += call(fmt.Sprint("call", i), c.url+"?k=hunter2", "", c.more)
	}
	s := newSite(t, entries).start()
	for i, c := range cases {
		s.expect(trigger(fmt.Sprint("call", i)), c.reason, c.attempts, c.text)
		if got := int(calls.Swap(0)); got != c.calls {
			t.Errorf("%s was called %d times, want %d", c.url, got, c.calls)
		}
	}
	if strays.Load() > 0 || s.log.Holds("hunter2") {
		t.Errorf("it followed %d redirects, and logged:\n%.2000s", strays.Load(), &s.log)
	}
}

func TestACallThatTimesOutIsRepeatedOnlyIfIdempotent(t *testing.T) {
	t.Parallel()
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	s := newSite(t, call("once", url, "", "")+call("again", url, "", "idempotent: true")).start()
	again := trigger("again")
	again.TimeoutMs = 100
	s.expect(again, protocol.ReasonTimeout, 3, "timeoutMs")
	// On a busy machine the time may run out before it connects, which is a plain timeout.
	once := trigger("once")
	once.TimeoutMs, once.RetryCount = 200, 100
	if got := s.finish(once); got.Reason != protocol.ReasonUnknown || !strings.Contains(got.Error, "timeoutMs") {
		t.Errorf("got %+v", got)
	}
}
