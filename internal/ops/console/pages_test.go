package console

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const inShanghai = browserZoneCookie + "=Asia/Shanghai"

func wantAsked(t *testing.T, service *fake, method string, want any) {
	t.Helper()
	if got := service.asked[method]; got != want {
		t.Errorf("%s was asked %+v, want %+v", method, got, want)
	}
}

func TestOverview(t *testing.T) {
	t.Parallel()
	service := failing("")
	a := open(t, New(service, writer), "?window=24h")
	wantAsked(t, service, "Chart", api.ChartQuery{WindowMs: day})
	a.says("attention", "Failing 1,200", "Settle accounts failed the bank said no 20 s ago billing · finance", "3 more")
	a.says("chart-outcomes", "Runs 1,232", "Success rate 97.4%", "Failed 2")
	a.says("chart-lateness", "Mean 10 ms", "Max 89 ms")
	a.says("chart-duration", "Mean 1.5 s", "Max 4 s")
	a.says("actions", "Li Wei retried settle shard 2 1 min ago")
	a.linksTo("tasks?state=failed", runPage, "list?name=schedule-tasks-prod.yaml", "./?window=7d")

	service.overview.Concerns = []api.Concern{{Kind: api.Waiting, TaskID: "mail", Cause: api.NoHandler, Detail: "sendMail"}}
	open(t, New(service, writer), "", "Accept-Language", "zh").says("attention", "没有实例注册这个处理函数 sendMail")

	service = empty()
	open(t, New(service, writer), "").says("first-task", "No tasks yet")
	service.overview.Tasks = 1
	open(t, New(service, writer), "").says("", "1 task 2027", "Nothing needs attention", "No runs in this window")
	service.chart = api.Chart{CountedFrom: now, Missing: []api.Gap{{Service: "mailer", Cause: api.Unreachable}}}
	open(t, New(service, writer), "").says("", "No trouble in what can be seen", "Those before 2027-01-05 06:30:20 UTC are left out")
	service.errors = map[string]error{"Chart": errors.New("too slow")}
	open(t, New(service, writer), "").says("trend", "cannot be drawn: too slow")
}

func TestTasks(t *testing.T) {
	t.Parallel()
	service := failing("")
	a := open(t, New(service, writer), "tasks?q=+set+&service=gone&owner=finance&state=failed&page=3", "Cookie", inShanghai)
	wantAsked(t, service, "Tasks", api.TaskQuery{Search: "set", Service: "gone", Owner: "finance", State: "failed", Offset: 100, Limit: 50})
	a.says("filters", "gone")
	a.says("tasks", "Settle accounts settle billing finance Failing", "0 30 * * * ? Asia/Shanghai", "in 59 min 2027-01-05 15:30:00 UTC+8",
		"101–102 of 100,000")
	a.linksTo("task?id=..", runPage, "tasks?owner=finance&page=4&q=+set+&service=gone&state=failed")
	if want := "Recent runs: Succeeded 1, Skipped 1, Running 1, Failed 1"; !slices.Contains(a.values("aria-label"), want) {
		t.Errorf("no label is %q: %q", want, a.values("aria-label"))
	}

	service.tasks.Now = service.tasks.Tasks[0].Recent[0].FinishedAt - 1
	open(t, New(service, writer), "tasks").says("tasks", "Failed just now")

	handler := New(empty(), writer)
	open(t, handler, "tasks").says("tasks", "No tasks yet")
	open(t, handler, "tasks?q=x").says("tasks", "No task matches")
	send(t, handler, http.MethodGet, "tasks?q=x&page=9", "").wantRedirect("tasks?q=x")
}

func TestTask(t *testing.T) {
	t.Parallel()
	service := failing("")
	handler := New(service, writer)
	a := open(t, handler, "task?id=settle&outcome=failed&from=2027-01-05T14:30&to=2027-01-05T14:30:20&before=c", "Cookie", inShanghai)
	wantAsked(t, service, "Runs", api.RunQuery{TaskID: "settle", Outcome: protocol.Failed, From: now - 20*second, To: now, Before: "c", Limit: 20})
	wantAsked(t, service, "Chart", api.ChartQuery{TaskID: "settle", WindowMs: 6 * hour})
	a.says("definition", `taskId settle name Settle accounts shards 4 params { "order": 12345678901234567890,`)
	a.says("history", "2/4 shards the bank said no Failed 12 ms 4.2 s 5", "On request Running 1 s 8 s",
		"through 2027-01-05 12:30:00 UTC+8 Nobody could deliver it in time Skipped", "1 min 30 s")
	a.says("family", "Runs after close", "Leads to 对账")
	a.says("actions", "Ada paused settle 3 h ago")
	a.linksTo("task?id="+url.QueryEscape("对账"), "list?name=schedule-tasks-prod.yaml&task=settle",
		"task?before=cursor%231&from=2027-01-05T14%3A30&id=settle&outcome=failed&to=2027-01-05T14%3A30%3A20#history")
	send(t, handler, http.MethodGet, "run?task=settle&at=2027-01-05T14:30:00", "", "Cookie", inShanghai).wantRedirect(runPage)

	service = empty()
	handler = New(service, writer)
	open(t, handler, "task?id=settle").says("", "No runs yet", "None is planned", "Nothing has been done by hand")
	open(t, handler, "task?id=settle&outcome=failed").says("history", "No run matches")
	service.runs.Next = "c"
	open(t, handler, "task?id=settle&outcome=failed").says("history", "There are older ones")
	service.runs.Missing = []api.Gap{{Service: "billing", Cause: api.Unreachable}}
	open(t, handler, "task?id=settle").says("history", "The history cannot be read")
	service.task.Enabled, service.task.State, service.errors = false, api.StatePaused, map[string]error{"Runs": errors.New("bad cursor")}
	open(t, handler, "task?id=settle").says("live", "bad cursor", "Paused", "Resume")
}

func TestRun(t *testing.T) {
	t.Parallel()
	service := failing("")
	handler := New(service, writer)
	a := open(t, handler, runPage)
	a.says("why", "The handler returned an error the bank said no")
	a.says("shards", "2 of 4 succeeded 0 1 2 3 Shard 0 the bank said no")
	a.says("attempts", "2 steps committed Attempt 2 Failed", "Attempt 1 Failed The handler ran out of time Instance 10.0.0.7:8080 "+
		"Due 2027-01-05 06:30:00 UTC Lateness 12 ms Duration 2.1 s Sent by dispatcher-a the bank said no INFO settling 40 accounts")
	a.says("params", "12345678901234567890", "Given with the request")
	a.says("family", "Parent close@", "对账 Not run")
	a.says("parent-results", "memo")
	a.linksTo(runPage + "%23shard-3")

	a = open(t, handler, runPage+"%23shard-1")
	wantAsked(t, service, "Run", service.run.BatchID+"#shard-1")
	a.says("attempts", "Attempts at shard 1 Attempt 1 Succeeded Instance 10.0.0.8:8080", "No log.")
	a.says("result", "memo")

	service.run.Shards[0].Outcome, service.run.Shards[1].Outcome = protocol.Succeeded, protocol.Failed
	open(t, handler, runPage).says("attempts", "Attempts at shard 1")
	wantAsked(t, service, "Run", service.run.BatchID+"#shard-1")
	open(t, handler, runPage+"%23shard-0").says("attempts", "Attempts at shard 0")
}

func TestARetryOfAPartlyCommittedRunWarns(t *testing.T) {
	t.Parallel()
	service := empty()
	service.run.Outcome, service.run.Shards = protocol.Failed, []wire.ShardDetail{{Outcome: protocol.Failed, Reason: protocol.ReasonPartial}}
	open(t, New(service, writer), runPage).says("retry", "does that work again", "I have looked")
	service.run.Shards[0].Reason = protocol.ReasonUnknown
	open(t, New(service, writer), runPage).says("retry", "do it twice", "I have looked")
}

func TestARunOffersWhatItsStateAllows(t *testing.T) {
	t.Parallel()
	of := func(s wire.RunSummary) wire.RunDetail { return wire.RunDetail{RunSummary: s} }
	for _, c := range []struct {
		run                     api.RunDetail
		status, offers, refresh string
	}{
		{api.RunDetail{RunDetail: of(wire.RunSummary{Running: true, Attempts: 1})}, "Running", "cancel", "1000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{RetryAt: now, Attempts: 1}), Wait: &api.Wait{Cause: api.Backoff}}, "Retrying", "cancel", "1000"},
		{api.RunDetail{RunDetail: wire.RunDetail{Request: &wire.Request{}}, Wait: &api.Wait{Cause: api.Queued}}, "Waiting", "cancel", "1000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Succeeded})}, "Succeeded", "backfill", "5000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Skipped})}, "Skipped", "backfill", "5000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Cancelled})}, "Cancelled", "backfill retry", "5000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Failed})}, "Failed", "backfill retry", "5000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Failed}), RetriedAs: "settle@1#retry-1"}, "Failed", "backfill", "5000"},
		{api.RunDetail{RunDetail: of(wire.RunSummary{Outcome: protocol.Failed}),
			SameInstant: []wire.RunSummary{{BatchID: "settle@1#rerun-1", DueAt: now, Outcome: protocol.Succeeded}}}, "Failed", "backfill", "5000"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.NoHandler}}, "Waiting", "cancel", "1000"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.Paused}}, "Not run", "backfill", "5000"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.Unreachable}}, "Unknown", "backfill", "5000"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.NotDue}, Now: now - hour}, "Not run", "", "5000"},
	} {
		service := empty()
		if service.run = c.run; c.run.Now == 0 {
			service.run.Now = now
		}
		a := open(t, New(service, writer), runPage)
		got := []string{a.text("status"), strings.Join(a.values("data-open"), " "), a.values("data-refresh")[0]}
		if want := []string{c.status, c.offers, c.refresh}; !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", c.run, got, want)
		}
	}
}

func TestARunThatHasNotHappenedSaysWhy(t *testing.T) {
	t.Parallel()
	service := empty()
	service.run.Wait = &api.Wait{Cause: api.Queued, Detail: "tier=batch", BatchID: "settle@1#manual-1", Until: now + 90*second}
	a := open(t, New(service, writer), runPage)
	a.says("why", "It is waiting its turn", "tier=batch", "2027-01-05 06:31:50 UTC (in 1 min)")
	a.linksTo("run?id=settle%401%23manual-1")
}

func TestAStuckRunDoesNotWaitForItself(t *testing.T) {
	t.Parallel()
	service := empty()
	service.run.BatchID = "settle@1"
	service.run.Wait = &api.Wait{Cause: api.HeldUp, Detail: "its handler has not returned", BatchID: "settle@1"}
	open(t, New(service, writer), runPage).says("why", "is stuck", "a restart of its executor. its handler has not returned")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	a := open(t, New(failing(""), writer), "cluster")
	a.says("executors", "billing 2 instances 12 tasks", "no instance has: refund", "http://10.0.0.7:8080 A bridge to http://10.0.0.8:9999/ Ready 2.5 zone=east settleAccounts",
		"connection refused Down", "mailer 0 instances 1 task No instance is registered")
	a.says("dispatchers", "dispatcher-a Serving this page 01234567 2027", "dispatcher-b Replica of shop fedcba98 Another version")
	a.says("lists", "Rejected edit line 4: unknown field")
	open(t, New(empty(), writer), "cluster").says("executors", "No services yet")
}

func TestEditor(t *testing.T) {
	t.Parallel()
	service := failing("")
	handler := New(service, writer)
	a := open(t, handler, "list?name=billing.yaml")
	wantAsked(t, service, "List", "billing.yaml")
	a.says("rejected", "line 4: unknown field")
	a.linksTo("list?name=billing.yaml")
	if got := a.values("data-list")[0]; got != toJSON(service.list) {
		t.Errorf("the script is given %s", got)
	}
	open(t, New(empty(), writer), "list").says("unwritten", "does not exist yet")

	a = open(t, handler, "review")
	wantAsked(t, service, "Check", api.Edit{Content: "tasks: []"})
	a.says("problems", "1 fault A list", "Fault · line 4 · settle unknown field Warning · line 2 no timezone")
	a.says("changes", "settle Changed", "2027-01-05 07:30:00 UTC", "old Removed")
	if got := a.text("diff"); got != "@@ -1 +1 @@ -old +new" {
		t.Errorf("the diff is %q", got)
	}

	service.review.Diff = "@@\n" + strings.Repeat("+line\n", shownDiffLines+6)
	service.review.Problems = append(slices.Repeat(service.review.Problems[:1], shownProblems+2), api.Problem{Message: "the one fault"})
	a = open(t, handler, "review")
	a.says("diff", "and 7 more")
	a.says("problems", "the one fault", "and 3 more")
}

func BenchmarkAFullPageOfTasks(b *testing.B) {
	service := failing("")
	task := service.tasks.Tasks[0]
	task.Recent = slices.Repeat(task.Recent, 5)
	service.tasks.Tasks = slices.Repeat([]api.Task{task}, tasksPerPage)
	handler := New(service, writer)
	r, _ := http.NewRequest(http.MethodGet, "/tasks", nil)
	for b.Loop() {
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
}
