package dispatcher

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func followed(url string, change func(*protocol.Trigger)) *planner.Request {
	r := &planner.Request{URL: url, Timeout: time.Minute, Trigger: &protocol.Trigger{Position: &protocol.Position{}}}
	if change != nil {
		change(r.Trigger)
	}
	return r
}

func TestOnlyTriggersForAnExecutorThatTakesBundlesShareARequest(t *testing.T) {
	takesBundles := func(url string) bool { return url != "downgraded" }
	requests := []*planner.Request{
		followed("a", nil), followed("b", nil), followed("downgraded", nil), followed("downgraded", nil), {URL: "a", Sync: &wire.Sync{}},
		followed("a", func(t *protocol.Trigger) { t.Position = nil }),
		followed("a", func(t *protocol.Trigger) { t.Wait = true }),
		followed("a", func(t *protocol.Trigger) { t.Params = make([]byte, maxBundledParams+1) }),
		followed("b", nil),
	}
	var got []string
	for _, group := range bundles(append(requests, slices.Repeat(requests[:1], wire.MaxBundleItems+1)...), takesBundles) {
		got = append(got, fmt.Sprint(group[0].URL, len(group)))
	}
	if want := "a32 b2 downgraded1 downgraded1 a1 a1 a1 a1 a2"; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABundlesRepliesAreNeverGuessed(t *testing.T) {
	for body, want := range map[string]string{
		`[{"answer": {"status": "success"}}, {"refusal": {"code": "unknown_handler"}}]`: "answer success, refusal unknown_handler",
		`{"status": "success"}`:                   "status 200, status 200",
		`[{"answer": {"status": "success"}}]`:     "status 200, status 200",
		`[{"answer": {"status": "success"}}, {}]`: "status 200, status 200",
	} {
		var sent []wire.BundleItem[json.RawMessage]
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, _ := io.ReadAll(r.Body)
			sent, _ = wire.ParseBundle(request)
			fmt.Fprint(w, body)
		}))
		traced := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}}))
		var got []string
		for _, reply := range makeTogether(t.Context(), newClient().At(server.URL), []call{{followed(server.URL, nil), t.Context()}, {followed(server.URL, nil), traced}}) {
			kind, _, _ := strings.Cut(describe(reply), ":")
			got = append(got, kind)
		}
		server.Close()
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %s", body, got, want)
		}
		if len(sent) != 2 || sent[0].Traceparent != "" || sent[1].Traceparent == "" {
			t.Errorf("the bundle was %v", sent)
		}
	}
}
