package simulation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// Each task has a turn about every four seconds, and so always has a scheduled run waiting.
func TestARequestedRunDoesNotWaitForAnOverloadToEnd(t *testing.T) {
	s := story{newWorld(t, 1), map[*rules.Outcome]bool{}, map[string]bool{}, nil}
	var entries []string
	for i := range 300 {
		entries = append(entries, fmt.Sprintf(`{taskId: t%d, cron: "* * * * * ?", overlap: allow, params: {ms: 1500}}`, i))
	}
	for _, line := range []string{"slots 1000", "start d1 e1", "list " + strings.Join(entries, "|"), "wait 5s", "request d1 t7 now", "wait 30s"} {
		s.step(line)
	}
	if got := s.step("show t7"); !strings.Contains(got, "succeeded on request") || strings.Contains(got, "0:20") {
		t.Errorf("want the requested run done, and the schedule far behind:\n%s", got)
	}
}
