//go:build integration

package xxljob

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestAHandlerThatIgnoresItsKillHoldsItsTask(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.2.0", "2.5.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s, addr := newSite(t, ""), testproc.FreeAddr(t)
			bridge, e := s.bridge(addr), s.executor(version, "http://"+addr)
			s.awaitExecutors(bridge)
			deaf := func(name string) string {
				return "executor_handler = 'deaf', executor_param = '" + filepath.Join(s.dir, name) + "'"
			}
			s.adopt(deaf("returns")+", executor_timeout = 1", deaf("restarted"))

			timedOut, cancelled := s.trigger("deaf"), s.trigger("deaf-2")
			s.holding(cancelled)
			s.cli("cancel", cancelled)
			s.expect(s.ended(timedOut), "failed: timeout")
			afterTimeout, afterCancel := s.trigger("deaf"), s.trigger("deaf-2")
			eventually(t, "both tasks are stuck", func() bool {
				if n := s.printed("began deaf"); n != 2 {
					t.Fatalf("%d handlers of two tasks are at work", n)
				}
				overview, _ := s.api.Overview(t.Context())
				return len(slices.DeleteFunc(overview.Concerns, func(c api.Concern) bool { return c.Kind != api.Stuck })) == 2
			})

			s.release("returns")
			s.expect(s.ended(afterTimeout), "succeeded: ok")
			if log := s.ended(timedOut).Shards[0].Attempts[0].Log; !strings.Contains(log, "released") || !strings.Contains(log, "after this attempt had ended") {
				t.Errorf("the log of the handler that went on is %q", log)
			}
			if n := s.printed("began deaf"); n != 3 {
				t.Errorf("the handlers were called %d times", n)
			}

			e.Kill()
			s.release("restarted")
			bridge.Await("refuses connections")
			s.restart(e)
			s.expect(s.ended(afterCancel), "succeeded: ok")
		})
	}
}
