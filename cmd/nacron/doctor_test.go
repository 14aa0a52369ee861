package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/tools/doctor"
	"github.com/nacron/nacron/internal/wire"
)

// doctorArgs are for a service whose executor has the one handler, and no ledger.
func doctorArgs(t *testing.T, handler string) []string {
	t.Setenv(secretVariable, "hunter2")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != wire.InfoPath {
			http.NotFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(wire.Info{Protocol: 1, Env: "dev", Ready: true, Handlers: []string{handler}})
	}))
	t.Cleanup(server.Close)
	return []string{"doctor", "--env=dev", "--timeout=1m", "--executor=svc=" + server.URL,
		"--tasks=" + writeTaskFile(t, "tasks: [{taskId: tick, executorService: svc, executorMethod: work}]")}
}

func TestDoctorPassesWithWarnings(t *testing.T) {
	stdout, _, err := runWithInput(t, "", doctorArgs(t, "work")...)
	if err != nil || !strings.Contains(stdout, "\nok       secret       svc: accepted by 1 instance\n") ||
		!strings.Contains(stdout, "Fix: Try again") || !strings.HasSuffix(stdout, "\n4 ok, 1 warning, 0 failed\n") {
		t.Errorf("got %v after:\n%s", err, stdout)
	}
}

func TestDoctorFailsAndShowsAServersTextAsText(t *testing.T) {
	const handler = "a\x1b[2J\u202e\u009b\nok       index"
	args := doctorArgs(t, handler)
	text, _, textErr := runWithInput(t, "", args...)
	encoded, _, jsonErr := runWithInput(t, "", append(args, "--json")...)
	for output, err := range map[string]error{text: textErr, encoded: jsonErr} {
		if err == nil || err.Error() != "1 check failed" || strings.ContainsAny(output, "\x1b\u202e\u009b") ||
			strings.Contains(output, "\nok       index") || strings.Contains(output, "hunter2") {
			t.Errorf("got %v after %q", err, output)
		}
	}
	var report doctor.Report
	if err := json.Unmarshal([]byte(encoded), &report); err != nil || report.Failed != 1 || !strings.HasSuffix(report.Findings[3].Message, handler) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestDoctorRefusals(t *testing.T) {
	args := doctorArgs(t, "work")
	for arg, want := range map[string]string{
		"--timeout=0s": "--timeout must be", "--env=": "--env", "--executor=svc=http://me:hunter2@127.0.0.1": "URL 2 of the executor service",
		"--nacos=me:hunter2@127.0.0.1": "holds a login",
	} {
		stdout, _, err := runWithInput(t, "", append(args, arg)...)
		if err == nil || !strings.Contains(stdout+err.Error(), want) || strings.Contains(stdout+err.Error(), "hunter2") {
			t.Errorf("%s: got %v after %q", arg, err, stdout)
		}
	}
}
