package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func onSQLite(t *testing.T) executor.Config {
	path := filepath.Join(t.TempDir(), "shop.db")
	return executor.Config{Env: "dev", Secret: secret, DB: openDB(t, sqlite.Open(path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)"))}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFileAndFixedExecutors(t *testing.T) {
	t.Parallel()
	c := onSQLite(t)
	c.Tags = map[string]string{"zone": "east"}
	_, server := startExecutor(t, c)
	list := listFor("svc", "- {taskId: b, tags: {zone: east}}", "- {taskId: off, enabled: false, executorService: gone}")
	wantLines(t, examine(t, withoutNacos(t, list, server.URL+protocol.TriggerPath, server.URL+"/")),
		"ok list .*3 tasks, 2 enabled", "ok instances svc: 1 instance", "ok secret", "ok handlers", "ok ledger", "ok index", "ok clock")

	wantLines(t, examine(t, withoutNacos(t, listFor("other"))), "failed instances other: .*--executor other=URL")
	wantLines(t, examine(t, withoutNacos(t, "tasks: []")), "warning list .*no enabled task")
	misdirected := withoutNacos(t, list, server.URL)
	misdirected.Dispatcher.Env = "prod"
	wantLines(t, examine(t, misdirected), `failed instances .*another environment.*it serves "dev"`)
	misdirected.Dispatcher.TaskFile += ".absent"
	wantLines(t, examine(t, misdirected), "failed list .*Correct --tasks")
}

func TestWhatHangsTakesOneTimeout(t *testing.T) {
	t.Parallel()
	_, server := startExecutor(t, onSQLite(t))
	urls := []string{server.URL}
	for range 30 {
		urls = append(urls, "http://"+silence(t, "127.0.0.1:0"))
	}
	wantInTime(t, withoutNacos(t, listFor("svc"), urls...), "warning instances .*30 of 31 instances.*no answer within 1s.*and 10 more", "ok index")
}

func TestAHandlerThatHoldsSQLiteLeavesTheIndexUnproven(t *testing.T) {
	t.Parallel()
	e, server := startExecutor(t, onSQLite(t))
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	e.Handle("hold", func(context.Context, executor.Run, *gorm.DB) error {
		close(entered)
		<-release
		return nil
	})
	now := time.Now().UnixMilli()
	body := fmt.Sprintf(`{"batchId": "a@%d", "taskId": "a", "executorMethod": "hold", "triggerTime": %[1]d, "timeoutMs": 0}`, now)
	go e.ServeHTTP(httptest.NewRecorder(), signed(protocol.TriggerPath, body))
	<-entered
	wantInTime(t, withoutNacos(t, listFor("svc"), server.URL), "warning index .*one write lock")
}

func signed(path, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set(protocol.SignatureHeader, protocol.Sign(secret, time.Now(), r.Method, path, []byte(body)))
	return r
}

func TestTheCheckRouteRefusesBadRequests(t *testing.T) {
	t.Parallel()
	e, _ := startExecutor(t, onSQLite(t))
	for request, want := range map[*http.Request]string{
		httptest.NewRequest(http.MethodPost, wire.CheckPath, strings.NewReader("{}")): `"unsigned"`,
		signed(wire.CheckPath, `{"env": "prod"}`):                                     `"wrong_env"`,
		signed(wire.CheckPath, `{"timeoutMs": -1}`):                                   `"malformed"`,
		signed(wire.CheckPath, `[`):                                                   `"malformed"`,
		signed(wire.CheckPath, `{"timeoutMs": 9223372036854775807}`):                  `"sound"`,
	} {
		response := httptest.NewRecorder()
		if e.ServeHTTP(response, request); !strings.Contains(response.Body.String(), want) {
			t.Errorf("got %s, want %s", response.Body, want)
		}
	}
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	e, _ := startExecutor(t, onSQLite(t))
	dateless := withoutNacos(t, listFor("svc"), serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Date"] = nil
		e.ServeHTTP(w, r)
	}))
	dateless.Now = func() time.Time { return time.Now().Add(time.Hour) }
	wantLines(t, examine(t, dateless), "failed clock svc: .*tells nothing of the secret")

	broken := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	wantLines(t, examine(t, withoutNacos(t, listFor("svc"), broken)), "failed instances .*cannot be reached.*HTTP 502")

	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	redirect := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)
	wantLines(t, examine(t, withoutNacos(t, listFor("svc"), redirect)), "warning instances .*minimal")
}

func TestOneExecutorsClockIsToldFromThisMachines(t *testing.T) {
	sent := time.UnixMilli(1798761600000)
	// answered is an instance whose clock and ledger are so far ahead, and whose answer spent this long on the way.
	answered := func(url string, ahead, ledgerAhead, delay time.Duration) *instance {
		at := sent.Add(delay / 2)
		own := at.Add(ahead).UnixMilli()
		return &instance{url: url, sent: sent, received: sent.Add(delay),
			check: &wire.CheckAnswer{ReceivedAt: own, ReadAt: own, AnsweredAt: own, Ledger: "l", Now: at.Add(ledgerAhead).UnixMilli()}}
	}
	for want, instances := range map[string][]*instance{
		"ok []":                                  {answered("a", 0, 0, time.Minute), answered("b", time.Second, 0, 0)},
		"warning [b is 30s behind this machine]": {answered("a", 0, 0, 0), answered("b", -30*time.Second, 0, 0)},
		"warning [a is 9s ahead of this machine the database of a is 9s behind this machine]": {answered("a", 9*time.Second, -9*time.Second, 0)},
	} {
		e := &exam{}
		e.checkClocks([]*service{{instances: instances}})
		if got := fmt.Sprint(e.report.Findings[0].Status, " ", e.report.Findings[0].Details); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	var entries, urls []string
	for i := range maxServices {
		entries = append(entries, fmt.Sprintf("- {taskId: t%d, executorService: z%03[1]d}", i))
	}
	base := serve(t, http.NotFound)
	for i := range maxInstances + 1 {
		urls = append(urls, fmt.Sprint(base, "/", i))
	}
	lines := examine(t, withoutNacos(t, listFor("svc", entries...), urls...))
	wantLines(t, lines[:4], "warning instances .*first 500 of 501 services", "warning instances svc: minimal.*100 of 100", "warning instances svc: only the first 100 of 101")
}

func TestNacosStopsAfterTheConnection(t *testing.T) {
	server, c := nacostest.New(t), newConfig("dev")
	c.Dispatcher.Nacos = server.Client(t)
	server.Stop()
	wantLines(t, examine(t, c), "failed list .*Check that Nacos is up", "failed dispatchers .*Check that Nacos is up")
}

func TestNacosIsDown(t *testing.T) {
	c := newConfig("dev")
	c.Nacos.Addr, c.Nacos.Logger = fmt.Sprint("127.0.0.1:", testservers.FreeNacosPort(t)), quiet
	wantLines(t, examine(t, c), "failed nacos .*nothing answers.*Start Nacos")
}
