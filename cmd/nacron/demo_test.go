package main

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestDemoClosesOrdersRefusesARepeatResumesAWorkflowAndFollowsItsFile(t *testing.T) {
	t.Parallel()
	demo := runInBackground(t, "demo", "--dir", t.TempDir())
	batchID := demo.await(`executor-. +closed [1-9]\d* overdue orders in (order_timeout_close@\d+)`)[1]
	demo.await(`executor-a +refused the repeat of ` + batchID)
	demo.await(`executor-b +refused the repeat of ` + batchID)
	paid := demo.await(`took the payment for web order (\d+), and cancelled its timer`)[1]
	later, _ := strconv.Atoi(paid)
	demo.await(`executor-. +closed web order ` + strconv.Itoa(later+1) + `, whose timer fired`)
	demo.await(`(?s)ran page, after reconcile \(skipped\).*ran reconcile, after load_orders \(succeeded\) and load_refunds \(succeeded\)`)

	path := demo.await(`when you save it: (.*)\n`)[1]
	list, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	edit := func(old, replacement string) {
		if err := os.WriteFile(path, []byte(strings.Replace(string(list), old, replacement, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	edit("failFirstAttempt: false", "failFirstAttempt: true")
	retried := demo.await(`will be retried.* batchId=(\S+) .*failed on purpose`)[1]
	demo.await(`overdue orders in ` + retried + ` \(attempt 2\)`)
	edit("retryCount", "retryCuont")
	demo.await(`line=8 .*did you mean`)

	if err := demo.stop(); err != nil {
		t.Fatal(err)
	}
	if total := demo.await(`(\d+) runs made (\d+) commits`); total[1] != total[2] {
		t.Error(total[0])
	}
	if all := demo.String(); strings.Contains(all, "closed web order "+paid+",") {
		t.Errorf("web order %s was paid and closed:\n%s", paid, all)
	}
}

func TestDemoEndsByItselfAndLeavesNothing(t *testing.T) {
	t.Parallel()
	stdout, stderr, err := runWithInput(t, "", "demo", "--duration", "1s")
	if err != nil || stderr != "" || !strings.Contains(stdout, " commits and closed ") {
		t.Fatalf("stdout %q, stderr %q, error %v", stdout, stderr, err)
	}
	_, rest, _ := strings.Cut(stdout, "when you save it: ")
	if path, _, _ := strings.Cut(rest, "\n"); path == "" {
		t.Errorf("it names no task file:\n%s", stdout)
	} else if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("%s is left: %v", path, err)
	}

	if _, _, err := runWithInput(t, "", "demo", "--duration", "-1s"); err == nil || !strings.Contains(err.Error(), "--duration") {
		t.Errorf("a negative --duration gives %v", err)
	}
}
