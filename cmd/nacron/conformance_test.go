package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/tools/conformance"
)

func TestConformanceFailsAndShowsAnExecutorsTextAsText(t *testing.T) {
	t.Setenv(secretVariable, "hunter2")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "a\x1b[2J\u202e\nLevel reached: full")
	}))
	defer server.Close()
	text, _, textErr := runWithInput(t, "", "conformance", server.URL, "--level=minimal")
	encoded, _, jsonErr := runWithInput(t, "", "conformance", server.URL, "--level=minimal", "--json")
	for output, err := range map[string]error{text: textErr, encoded: jsonErr} {
		if err == nil || err.Error() != "the executor fails the minimal level, at the rule once.commit" ||
			strings.ContainsAny(output, "\x1b\u202e") || strings.Contains(output, "\nLevel reached: full") || strings.Contains(output, "hunter2") {
			t.Errorf("got %v after %q", err, output)
		}
	}
	for _, want := range []string{"\n  FAIL  once.commit ", "sent:      POST /internal/task/trigger {", `expected:  status is "success"`,
		"got:       nothing, in HTTP 200 a", "not checked", "\nThe full level\n", "\nLevel reached: none\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %q in:\n%s", want, text)
		}
	}
	var report conformance.Report
	if err := json.Unmarshal([]byte(encoded), &report); err != nil || report.Reached != conformance.None || len(report.Failures()) != 1 {
		t.Errorf("got %+v, %v", report, err)
	}

	t.Setenv(secretVariable, "")
	if _, _, err := runWithInput(t, "", "conformance", server.URL); err == nil || !strings.Contains(err.Error(), secretVariable) {
		t.Errorf("with no secret: got %v", err)
	}
}
