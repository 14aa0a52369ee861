//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

var loggedBatchID = regexp.MustCompile(`batchId=(\S+)`)

func TestTriggerOnlyExecutorIsServedAndLeftWhenItHangs(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(s *site, first, second server) server{
		"in Nacos": func(s *site, first, second server) server {
			s.register(first.addr)
			s.register(second.addr)
			s.awaitListed(service, 2)
			return s.serve()
		},
		"at fixed URLs": func(s *site, first, second server) server {
			return s.serve("--executor=" + service + "=" + first.url() + "," + second.url())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const timeout = 3 * time.Second
			s := newSite(t, testservers.Nacos2(t))
			first, second := s.start("minimal", "127.0.0.1:0"), s.start("minimal", "127.0.0.1:0")
			if netip.MustParseAddrPort(first.addr).Compare(netip.MustParseAddrPort(second.addr)) > 0 {
				first, second = second, first
			}
			s.publish(taskList(fmt.Sprint("taskId: tick, route: first, retryCount: 1, retryDelay: 10ms, timeoutMs: ", timeout.Milliseconds())))
			dispatcher := serve(s, first, second)
			testproc.Eventually(t, "three runs are served", func() bool { return len(linesWith(first.Output(), "ran write for tick@")) >= 3 })

			first.Signal(syscall.SIGSTOP) // its port still takes connections
			failed := awaitLine(t, dispatcher.Process, "will be retried", first.url(), "no answer within the task's timeoutMs of 3000")
			id, err := protocol.ParseBatchID(loggedBatchID.FindStringSubmatch(failed)[1])
			if err != nil {
				t.Fatal(err)
			}
			second.Await("ran write for " + id.String())
			if waited := time.Since(time.UnixMilli(id.TriggerTime)); waited < timeout {
				t.Errorf("the run moved on after only %s", waited)
			}
		})
	}
}

func TestTriggerOnlyExecutorChecksAndRemembers(t *testing.T) {
	t.Parallel()
	s := &site{t: t, secret: "the secret"}
	minimal, body := s.start("minimal", "127.0.0.1:0"), triggerBody("once", "write")
	for name, header := range map[string]http.Header{
		"unsigned":       {},
		"another secret": signed("another", time.Now(), body),
		"another body":   signed(s.secret, time.Now(), body+" "),
		"too old":        signed(s.secret, time.Now().Add(-10*time.Minute), body),
	} {
		if status, answer := send(t, http.MethodPost, minimal.url()+protocol.TriggerPath, header, body); status != http.StatusUnauthorized {
			t.Errorf("%s: HTTP %d %s", name, status, answer)
		}
	}
	if status, answer := s.trigger(minimal, "{}"); status != http.StatusBadRequest {
		t.Errorf("malformed: HTTP %d %s", status, answer)
	}
	for _, want := range []string{"success", "duplicated"} {
		if _, answer := s.trigger(minimal, body); !strings.Contains(answer, want) {
			t.Errorf("the answer is %s, want %s", answer, want)
		}
	}
}
