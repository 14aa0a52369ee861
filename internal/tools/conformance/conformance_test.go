package conformance_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/tools/conformance"
)

func TestAnInterruptedCheckCleansUp(t *testing.T) {
	t.Parallel()
	db := openSQLite(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	url := serve(t, meddler{next: startExecutor(t, db), answer: func(fields object) {
		if fields["reason"] == "carried" { // by now a task is in trouble, and has a request
			interrupt()
		}
	}})
	_, err := conformance.Check(ctx, conformance.Config{URL: url, Secret: secret, Level: conformance.Full, Rules: []string{"retry.carried"}})
	if err == nil || err.Error() != "interrupted" {
		t.Errorf("got %v", err)
	}
	wantIdle(t, db)
}

func TestALedgerIsCleanedUpAfterTheMinimalLevelAlone(t *testing.T) {
	t.Parallel()
	db := openSQLite(t)
	report := check(t, serve(t, meddler{next: startExecutor(t, db), answer: drop("handlers")}), conformance.Full, "once.rollback")
	wantFailures(t, report, "info.handlers")
	wantIdle(t, db)
}

func TestWhatIsNoExecutorFailsAtTheFirstRule(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	answering := func(body string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	}
	for got, url := range map[string]string{
		"connection refused":   "http://" + testproc.FreeAddr(t),
		"HTTP 404":             serve(t, http.NotFoundHandler()),
		"HTTP 307":             serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)),
		"<html>":               answering("<html>"),
		"over the limit":       answering(strings.Repeat(" ", 5<<20)),
		`"success", in HTTP 2`: answering(`{"status": "success"}`),
	} {
		report := check(t, url, conformance.Minimal)
		wantFailures(t, report, "once.commit")
		if f := report.Results[0].Failure; report.Reached != conformance.None || !strings.Contains(f.Got, got) ||
			report.Results[1].Status != conformance.Skipped {
			t.Errorf("%s: reached %s after %v", got, report.Reached, report.Results[:2])
		}
	}
	if followed.Load() {
		t.Error("a signed request has followed a redirect")
	}
}

func TestBadConfigs(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	for want, change := range map[string]func(*conformance.Config){
		"is not like":           func(c *conformance.Config) { c.URL = strings.TrimPrefix(url, "http://") },
		"no login":              func(c *conformance.Config) { c.URL = strings.Replace(url, "//", "//me:"+secret+"@", 1) },
		"before /internal/task": func(c *conformance.Config) { c.URL += "/internal/task/trigger" },
		"secret is empty":       func(c *conformance.Config) { c.Secret = "" },
		"minimal or full":       func(c *conformance.Config) { c.Level = "none" },
		`subject "over"`:        func(c *conformance.Config) { c.Rules = []string{"overlap", "over"} },
	} {
		cfg := conformance.Config{URL: url, Secret: secret, Level: conformance.Full}
		change(&cfg)
		if _, err := conformance.Check(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, and not %q", err, want)
		}
	}
}
