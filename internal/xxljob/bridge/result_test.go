package bridge

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// callBack posts entries as they are written, and wants them acknowledged.
func (n *node) callBack(entries ...string) {
	n.s.Helper()
	if reply := n.post("/api/callback", testToken, strings.NewReader("["+strings.Join(entries, ",")+"]")); reply.Code != 200 {
		n.s.Fatalf("the callback got %+v", reply)
	}
}

func TestEachResultOfACallbackIsReadOnItsOwn(t *testing.T) {
	const ok, failed, unknown = protocol.Reason(""), protocol.ReasonError, protocol.ReasonUnknown
	cases := []struct {
		entry string
		want  protocol.Reason
		words string
	}{
		{`{"logId": #, "executeResult": {"code": 200, "msg": "done"}}`, ok, ""},
		{`{"logId": #, "executeResult": {"code": 500, "msg": "余额不足"}}`, failed, "余额不足"},
		{`{"logId": #, "executeResult": {"code": 502}}`, protocol.ReasonTimeout, ""},
		{`{"logId": #, "handleCode": 200, "executeResult": {"code": 200, "msg": null}}`, ok, ""},
		{`{"logId": #, "handleCode": null, "executeResult": {"code": 200}}`, ok, ""},
		{`{"logId": #, "handleCode": 200.0, "executeResult": null}`, ok, ""},
		{`{"logId": "#", "handleCode": 200}`, ok, ""},
		{`{"logId": #, "handleCode": 500, "handleMsg": {"order": 7}}`, failed, `{"order": 7}`},
		{`{"logId": #}`, unknown, "no code"},
		{`{"logId": #, "handleCode": null, "handleMsg": "paid"}`, unknown, `"handleMsg": "paid"`},
		{`{"logId": #, "executeResult": {"msg": "paid"}}`, unknown, "no code"},
		{`{"logId": #, "executeResult": "SUCCESS"}`, unknown, "SUCCESS"},
		{`{"logId": #, "handleCode": 500, "executeResult": true}`, unknown, "executeResult"},
		{`{"logId": #, "handleCode": "200"}`, unknown, `the code "200"`},
		{`{"logId": #, "executeResult": {"code": 0}}`, unknown, "the code 0"},
		{`{"logId": #, "handleMsg": "` + strings.Repeat("单", 50_000) + `", "handleCode": 201}`, unknown, "the code 201"},
		{`{"logId": #, "handleCode": 200, "executeResult": {"code": 500}}`, unknown, "200 and 500"},
		{`{"logId": #, "handleCode": 200, "handleCode": 500}`, unknown, "200 and 500"},
	}
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		n := s.start(m)
		var runs []protocol.Trigger
		var answers []func() protocol.Answer
		entries := []string{`null`, `7`, `[]`, `{"logId": true, "handleCode": 200}`}
		for i, c := range cases {
			run := runOf(fmt.Sprint("case", i), 0)
			run.RetryCount = 2
			runs, answers = append(runs, run), append(answers, n.send(run))
			entries = append(entries, strings.Replace(c.entry, "#", fmt.Sprint(m.await(i+1).LogID), 1))
		}
		n.callBack(entries...)
		for i, c := range cases {
			a, outcome := answers[i](), map[protocol.Reason]protocol.Outcome{ok: protocol.Succeeded, unknown: protocol.Failed}[c.want]
			if got := n.attempts(runs[i]); a.Outcome != outcome || len(got) != 1 || got[0].Failure != c.want || !strings.Contains(a.Error, c.words) {
				s.Errorf("%.100s: the answer is %+v, want %q, %q and %q", c.entry, a, outcome, c.want, c.words)
			}
		}
		if !strings.Contains(s.logged(), "has no logId") {
			s.Error("the entries that name no job were not logged")
		}
	})
}

func TestAResultThatIsNotUnderstoodIsNotRetriedByTheNextBridge(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		first, run := s.start(m), runOf("report", 0)
		run.RetryCount = 2
		first.send(run)
		j := m.await(1)
		first.watch.letGo() // so it does no more than store it
		first.callBack(fmt.Sprintf(`{"logId": %d, "executeResult": {"code": 0, "msg": "paid"}}`, j.LogID))
		// Version 1 takes any other code than these for a failure, and retries it as the row's trigger says.
		if row := must(first.store.load(s.Context(), j.LogID))[j.LogID]; row.code == 0 || row.code == codeSuccess || row.trigger.RetryCount != 0 {
			s.Fatalf("a bridge of version 1 would misread %+v", row)
		}
		first.stop()

		second := s.start(m)
		a := second.drive(run)()
		if second.expect(run, a, protocol.Failed, protocol.ReasonUnknown); !strings.Contains(a.Error, `"msg": "paid"`) || len(m.taken()) != 1 {
			s.Errorf("the error is %q, and %d jobs were sent", a.Error, len(m.taken()))
		}
	})
}

func TestOnlyAFailureCodeSaysThatAJobWasNotTaken(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{`{"code": 202}`, `{"code": -1}`, `{"code": "200"}`, `{"code": null}`, `{}`} {
		t.Run(reply, func(t *testing.T) {
			s, m := newSite(t, inSQLite), newMock(t)
			m.runReply = reply
			n, run := s.start(m), runOf("report", 0)
			answer := n.drive(run)
			j := m.await(1)
			m.with(func() { m.logs[j.LogID] = []string{"begun\n"} })
			eventually(t, "the job is followed, or given up", func() bool { a := n.attempts(run)[0]; return a.Log != "" || a.Failure != "" })
			m.end(n, j, 200, "")
			n.expect(run, answer(), protocol.Succeeded, "")
		})
	}
}

func TestAJobIsNotGivenUpForAnIdleBeatThatIsNotUnderstood(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	s.cfg.pace.patience = map[jobState]time.Duration{jobSilent: 0}
	var looks atomic.Int32
	m.before = func(route string, w http.ResponseWriter) bool {
		if route == "idleBeat" {
			_, _ = io.WriteString(w, []string{`{"code": 404}`, `{}`, `no such page`}[looks.Add(1)%3])
		}
		return route == "idleBeat"
	}
	n, run := s.start(m), runOf("report", 0)
	answer, j := n.drive(run), m.await(1)
	eventually(t, "the job has been looked at, or given up", func() bool { return looks.Load() > 3 || n.attempts(run)[0].Failure != "" })
	m.end(n, j, 200, "")
	n.expect(run, answer(), protocol.Succeeded, "")
}

func TestAReplysPayloadIsFoundBesideOddFields(t *testing.T) {
	m := newMock(t)
	m.before = func(_ string, w http.ResponseWriter) bool {
		_, _ = io.WriteString(w, `{"code": 200, "msg": {}, "data": null, "content": {"toLineNum": 1, "logContent": "begun"}}`)
		return true
	}
	if page, err := newClient(testToken, time.Minute).log(t.Context(), m.url, 1, 1, 1); err != nil || page.Text != "begun" {
		t.Errorf("got %+v and %v", page, err)
	}
}

func TestATimeoutThatTheHandlerReportsIsNotBlamedOnTheTask(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n, run := s.start(m), runOf("report", 0)
	run.TimeoutMs = time.Hour.Milliseconds()
	answer := n.drive(run)
	m.end(n, m.await(1), 502, "the bank is slow")
	if a := answer(); a.Reason != protocol.ReasonTimeout || a.Error != "timeout: the handler reported a timeout of its own: the bank is slow" {
		t.Errorf("the answer is %+v", a)
	}
}
