package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

// background is a command that runs until stop is called, which returns its error.
type background struct {
	t    *testing.T
	stop func() error

	mu     sync.Mutex
	output strings.Builder
}

func runInBackground(t *testing.T, args ...string) *background {
	b, root, done := &background{t: t}, newRootCommand(), make(chan error)
	root.SetArgs(args)
	root.SetOut(b)
	root.SetErr(b)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { done <- root.ExecuteContext(ctx) }()
	b.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() {
		if err := b.stop(); t.Failed() {
			t.Logf("it returned %v after:\n%s", err, b)
		}
	})
	return b
}

func (b *background) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.Write(data)
}

func (b *background) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.String()
}

// await returns the pattern's first match in the output, and its groups.
func (b *background) await(pattern string) []string {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	testproc.Eventually(b.t, "it prints "+pattern, func() bool { return wanted.MatchString(b.String()) })
	return wanted.FindStringSubmatch(b.String())
}

func writeTaskFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tasks.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkStatus(t *testing.T, url string, want int) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Errorf("%s answers %s, want %d", url, response.Status, want)
	}
}

func closedNacos(t *testing.T) string { return fmt.Sprint("127.0.0.1:", testservers.FreeNacosPort(t)) }

func TestServeRefusals(t *testing.T) {
	file, nobody := "--tasks="+writeTaskFile(t, "tasks: []"), "--nacos="+closedNacos(t)
	t.Setenv(passwordVariable, "")
	for _, test := range []struct {
		secret, want string
		args         []string
	}{
		{"hunter2", "--env", []string{file, "--env="}},
		{"hunter2", "give --nacos ADDR or --tasks FILE", nil},
		{"", "NACRON_SECRET is not set", []string{file}},
		{"hunter2", "choose one", []string{file, "--allow-unsigned"}},
		{"hunter2", "need --nacos", []string{file, "--namespace=prod"}},
		{"hunter2", "need --nacos", []string{file, "--data-id=team.yaml"}},
		{"hunter2", "need --nacos", []string{file, "--app=shop"}},
		{"hunter2", passwordVariable, []string{nobody, "--username=nacos"}},
		{"hunter2", "cannot reach Nacos", []string{nobody}},
		{"hunter2", "SERVICE=URL", []string{file, "--executor=http://127.0.0.1:8080"}},
		{"hunter2", "SERVICE=URL", []string{file, "--executor=http://127.0.0.1:8080?key=hunter2"}},
		{"hunter2", `URL 2 of the executor service "svc"`, []string{file, "--executor=svc=http://127.0.0.1:8080,"}},
		{"hunter2", "--zone", []string{file, "--zone=CST"}},
		{"hunter2", "--log-level", []string{file, "--log-level=loud"}},
		{"hunter2", "--listen", []string{file, "--listen=8080"}},
		{"hunter2", "absent.yaml", []string{"--tasks=absent.yaml"}},
		{"hunter2", "tasks.yaml:2:", []string{"--tasks=" + writeTaskFile(t, "tasks: []\ntaks: []")}},
	} {
		t.Setenv(secretVariable, test.secret)
		stdout, _, err := runWithInput(t, "", append([]string{"serve", "--env=dev"}, test.args...)...)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") || stdout != "" {
			t.Errorf("%q: stdout %q and error %v, want an error with %q and no secret", test.args, stdout, err, test.want)
		}
	}
}

func TestServeSendsATaskFileToFixedExecutors(t *testing.T) {
	t.Setenv(secretVariable, "")
	var urls []string
	for range 3 {
		executor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == protocol.TriggerPath && r.Header.Get(protocol.SignatureHeader) == "" {
				fmt.Fprint(w, `{"status": "success"}`)
			}
		}))
		t.Cleanup(executor.Close)
		urls = append(urls, executor.URL)
	}
	file := writeTaskFile(t, "tasks: [{taskId: tick, cron: '* * * * * ?', executorService: svc, executorMethod: work}]")
	serve := runInBackground(t, "serve", "--env=dev", "--tasks="+file, "--allow-unsigned", "--zone=Asia/Kolkata", "--log-level=debug",
		"--listen=127.0.0.1:0", "--executor=svc="+urls[0]+","+urls[1], "--executor=svc="+urls[2])

	serve.await(`taskId=tick next=\S+\+05:30`)
	for _, url := range urls {
		serve.await(`the run succeeded.* instance=` + url + " ")
	}
	checkStatus(t, "http://"+serve.await(`address=(\S+)\n`)[1]+"/readyz", http.StatusOK)
	if err := serve.stop(); err != nil {
		t.Error(err)
	}
}

func TestServeStoppedWhileConnectingIsNoError(t *testing.T) {
	t.Setenv(secretVariable, "secret")
	root := newRootCommand()
	root.SetArgs([]string{"serve", "--env=dev", "--nacos=" + closedNacos(t)})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := root.ExecuteContext(ctx); err != nil {
		t.Error(err)
	}
}

func TestServeIsAliveButNotReadyWithoutAList(t *testing.T) {
	server := nacostest.New(t)
	d, err := dispatcher.New(dispatcher.Config{Env: "dev", Secret: "secret", Nacos: server.Client(t)})
	if err != nil {
		t.Fatal(err)
	}
	url := serveRoutes(t, d)
	checkStatus(t, url+"/healthz", http.StatusOK)
	checkStatus(t, url+"/readyz", http.StatusServiceUnavailable)
}

func serveRoutes(t *testing.T, d *dispatcher.Dispatcher) (url string) {
	handler, err := routes(d, newRegistry(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyTheHealthRoutesAreOpen(t *testing.T) {
	const token = "a-token-for-reading"
	d, err := dispatcher.New(dispatcher.Config{Env: "dev", Secret: "secret", Nacos: nacostest.New(t).Client(t)})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		readToken, from, bearer string
		want                    int
	}{
		{"", "127.0.0.1:1", "", http.StatusOK},
		{"", "192.0.2.1:1", "", http.StatusForbidden},
		{token, "127.0.0.1:1", "", http.StatusUnauthorized},
		{token, "192.0.2.1:1", token, http.StatusOK},
	} {
		t.Setenv(readTokenVariable, c.readToken)
		handler, err := routes(d, newRegistry(), slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range map[string]int{"/metrics": c.want, "/api/v1/cluster": c.want, "/healthz": http.StatusOK} {
			request, answer := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
			if request.RemoteAddr = c.from; c.bearer != "" {
				request.Header.Set("Authorization", "Bearer "+c.bearer)
			}
			if handler.ServeHTTP(answer, request); answer.Code != want {
				t.Errorf("%+v: %s answers %d, want %d", c, path, answer.Code, want)
			}
		}
	}
}
