// The whole check takes real time: one rule alone waits for 12 s.
//go:build integration || race

package conformance_test

import (
	"testing"

	"github.com/nacron/nacron/internal/tools/conformance"
)

// The proxy makes the executor look like a port: its JSON has other fields, fewer zeros and more nulls, and its messages
// other words. The integration test has it as it is.
func TestTheGoExecutorOnSQLite(t *testing.T) {
	t.Parallel()
	db := openSQLite(t)
	url := serve(t, meddler{next: startExecutor(t, db), answer: func(fields object) {
		if fields["code"] != nil {
			fields["error"] = "拒绝"
		}
		for _, name := range []string{"durationMs", "revision", "attempts", "settled", "index", "failed", "count"} {
			if isZero(fields[name]) {
				delete(fields, name)
			}
		}
		if fields["status"] != nil && fields["outcome"] == nil {
			fields["outcome"], fields["repeated"] = nil, false
		}
		if fields["status"] != nil || fields["now"] != nil {
			fields["fromAPort"] = []int{1}
		}
	}}) + "/a%20prefix/"
	wantLevel(t, url, conformance.Full)
	wantIdle(t, db)
	if again := check(t, url, conformance.Full, "notes", "trouble.over", "report.sources"); again.Err() != nil || again.Reached != "" {
		t.Errorf("a second check of some rules reached %q: %v", again.Reached, again.Failures())
	}
}
