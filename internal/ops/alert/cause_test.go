package alert

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/console"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

func TestAnAlertHasTheRootCauseAndTheTasksZone(t *testing.T) {
	c := failedAt("a", time.Date(2027, 1, 1, 0, 0, 12, 0, time.UTC), 1)
	c.Zone, c.Detail = time.FixedZone("", 8*3600), "could not settle: "+strings.Repeat("结算 wrapped: ", 300)+"Deadlock found"
	text := messageOf(&tasklist.Alerts{}, c).text(chat, anySize)
	for _, want := range []string{"Time: 2027-01-01 08:00:12 +08:00", "Cause: could not settle: ", ": Deadlock found"} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}

func TestAChineseAlertHasOurCausesInChinese(t *testing.T) {
	b := newBatch()
	for id, c := range map[string]api.Concern{
		"a": health.Obstacle(task.DefOf(task.Task{}), nil).Concern(api.Overdue),
		"b": health.DatabaseFault("the connection pool is exhausted: all of its 8 connections are in use").Concern(api.Ledger),
		"c": {Kind: api.Failed, Detail: "timeout: the handler took longer than the task's timeoutMs of 500"},
		"d": {Kind: api.Failed, Detail: "the bank did not answer"},
	} {
		c.TaskID = id
		b.add(&event{c, firing, 1})
	}
	text := newMessage(&Config{Zone: time.UTC, Chinese: console.Chinese}, &tasklist.Alerts{Language: "zh"}, b).text(chat, anySize)
	for _, want := range []string{"原因：所属服务没有在线实例", "连接池已耗尽：8 个连接全部被占用", "timeoutMs（500", "原因：the bank did not answer"} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}

func TestMailThatSomeAddressesPutOffIsKeptForThem(t *testing.T) {
	p := newPostOffice(t, "none")
	t.Setenv(variable, "smtp://"+p.addr+"?from=a@example.com")
	t.Setenv(variable+"_SECRET", "")
	m := messageOf(&tasklist.Alerts{}, late)
	first, _ := errors.AsType[*failure](sendTo(t, tasklist.Channel{Type: "mail", To: []string{"gone@example.com", "busy@example.com", "a@example.com"}}, m))
	if first == nil || first.rest == nil || len(p.mails) != 1 {
		t.Fatalf("got %#v and %d mails", first, len(p.mails))
	}
	again, _ := errors.AsType[*failure](first.rest(t.Context(), m))
	if again == nil || again.refused || !strings.Contains(again.text, "busy@") || strings.Contains(again.text, "gone@") || len(p.mails) != 1 {
		t.Errorf("the second try gave %#v and %d mails in all", again, len(p.mails))
	}
	none, _ := errors.AsType[*failure](sendTo(t, tasklist.Channel{Type: "mail", To: []string{"gone@example.com", "busy@example.com"}}, m))
	if none == nil || none.refused {
		t.Errorf("with one address that may yet take it, got %#v", none)
	}
}

func TestTheRestOfAMessageIsTriedUntilItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := make(chan time.Duration, 10)
		rest := func(context.Context, *message) error {
			if tries <- time.Since(epoch); len(tries) < 7 { // greylisting lasts for minutes
				return &failure{text: "451"}
			}
			return nil
		}
		r := newRig(t, "{channels: {ops: {type: mail, env: NACRON_ALERT_A, to: a@example.com}}}", map[string]sender{
			"NACRON_ALERT_A": func(context.Context, *message) error { return &failure{text: "451", partly: true, rest: rest} }})
		r.show(2*hour, late)
		r.stop()
		if len(tries) != 7 || <-tries != firstRetry || len(r.tries["ops"]) != 1 {
			t.Errorf("the rest had %d more tries, and the whole message %v", len(tries), r.tries)
		}
	})
}

func TestAnAlertListsWhatIsHeldUpAsFarAsItHasRoom(t *testing.T) {
	c := failedAt("orders", time.Date(2027, 1, 1, 0, 0, 12, 0, time.UTC), 1)
	c.HeldUp = []string{"reconcile", "report"}
	for language, want := range map[string]string{"en": "Holds up: reconcile, report", "zh": "受阻的下游：reconcile，report"} {
		if text := messageOf(&tasklist.Alerts{Language: language}, c).text(chat, anySize); !strings.HasSuffix(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
	c.HeldUp = slices.Repeat([]string{"reconcile"}, 100)
	if text := messageOf(&tasklist.Alerts{}, c).text(chat, anySize); !strings.HasSuffix(text, "reconcile and 82 more") {
		t.Errorf("it does not count the rest:\n%s", text)
	}
}
