package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestAgentNamesEachMistakeAndShowsNoSecret(t *testing.T) {
	handlers := "--handlers=" + writeTaskFile(t, "handlers: {}")
	good := handlers + " --sqlite=" + filepath.Join(t.TempDir(), "agent.db")
	for _, c := range []struct{ env, flags, want string }{
		{secretVariable + "=", good, "--allow-unsigned"},
		{"", handlers, "the agent needs one ledger: give --sqlite FILE, or set NACRON_AGENT_DSN"},
		{agentDSNVariable + "=postgres://u:hunter2@127.0.0.1:port/db", handlers, "NACRON_AGENT_DSN must be like"},
		{"", good + " --handlers=", "--handlers FILE"},
		{"", good + " --handlers=none.yaml", "none.yaml"},
		{"", good + " --handlers=" + writeTaskFile(t, "handlers:\n  a: {command: [ls], env: {A: '${NOT_SET}'}}"), ":2: handler \"a\": A takes ${NOT_SET}"},
		{"", good + " --nacos=" + closedNacos(t), "--service"},
		{"", good + " --tag=a", "KEY=VALUE"},
		{"", good + " --max-concurrent=0", "--max-concurrent"},
		{"", good + " --drain-timeout=0", "--drain-timeout"},
		{"", good + " hunter2", "flags alone"},
	} {
		if setBridgeEnv(t, agentDSNVariable+"="); c.env != "" {
			setBridgeEnv(t, c.env)
		}
		_, stderr, err := runWithInput(t, "", append([]string{"agent", "--env=prod", "--listen=127.0.0.1:0"}, strings.Fields(c.flags)...)...)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error()+stderr, "hunter2") {
			t.Errorf("%s %s: got %v, want %q", c.env, c.flags, err, c.want)
		}
	}
	_, _, err := runWithInput(t, "", append([]string{"agent", "--env=prod", "--service=ops", "--nacos=" + closedNacos(t)}, strings.Fields(good)...)...)
	if err == nil || !strings.Contains(err.Error(), "--nacos needs --listen") {
		t.Errorf("with Nacos and no address, got %v", err)
	}
	if listen := newAgentCommand().Flags().Lookup("listen").DefValue; !strings.HasPrefix(listen, "127.0.0.1:") {
		t.Errorf("it listens on %s", listen)
	}
}

func TestADispatcherRunsItsTasksOnAnAgent(t *testing.T) {
	setBridgeEnv(t, agentDSNVariable+"=")
	var keys testproc.Log
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Fprintln(&keys, r.Header.Get("Idempotency-Key")) }))
	defer server.Close()
	agent := runInBackground(t, "agent", "--env=prod", "--listen=127.0.0.1:0", "--sqlite", filepath.Join(t.TempDir(), "agent.db"), "--tag=host=db1",
		"--handlers", writeTaskFile(t, fmt.Sprintf("handlers: {warm: {http: {url: %q}}}", server.URL)))
	url := "http://" + agent.await(`address=(\S+)\n`)[1]
	checkStatus(t, url+"/healthz", http.StatusOK)
	checkStatus(t, url+"/internal/task/info", http.StatusUnauthorized)
	dispatcher := runInBackground(t, "serve", "--env=prod", "--executor=ops="+url, "--tasks",
		writeTaskFile(t, "tasks: [{taskId: cache, every: 1s, executorService: ops, executorMethod: warm, tags: {host: db1}}]"))
	testproc.Eventually(t, "the server is called", func() bool { return keys.Holds("cache@") })
	if dispatcher.stop() != nil || agent.stop() != nil {
		t.Error("one of them failed")
	}
}

// To hang up does not stop the server, so the work may be done although the run is cancelled.
func TestAJobThatWasCancelledAtWorkIsNotRepeatedUnasked(t *testing.T) {
	setBridgeEnv(t, agentDSNVariable+"=")
	var keys testproc.Log
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&keys, r.Header.Get("Idempotency-Key"))
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	agent := runInBackground(t, "agent", "--env=prod", "--listen=127.0.0.1:0", "--sqlite", filepath.Join(t.TempDir(), "agent.db"),
		"--drain-timeout=1ms", "--handlers", writeTaskFile(t, fmt.Sprintf("handlers: {pay: {http: {method: GET, url: %q}}}", server.URL)))
	dispatcher := runInBackground(t, "serve", "--env=prod", "--listen=127.0.0.1:0", "--executor=ops=http://"+agent.await(`address=(\S+)\n`)[1],
		"--tasks", writeTaskFile(t, "tasks: [{taskId: pay, every: 1s, timeoutMs: 0, executorService: ops, executorMethod: pay}]"))
	o := operator{t, "http://" + dispatcher.await(`address=(\S+)`)[1]}
	testproc.Eventually(t, "the server is called", func() bool { return keys.Holds("\n") })
	id, _, _ := strings.Cut(keys.String(), "\n")
	o.try("cancel", id).want(0)
	o.try("run", id, "--failed-shards").want(1, "is unknown", "--force confirms it")
	if backfill := o.try("run", id, "--json"); !strings.Contains(backfill.stdout, `"unknown"`) {
		t.Errorf("a backfill says %s%s", backfill.stdout, backfill.stderr)
	}
	o.try("run", id, "--failed-shards", "--force").want(0)
}

func TestCheckTakesAnAgentsHandlers(t *testing.T) {
	stdout, stderr, err := runWithInput(t, "handlers:\n  backup: {command: [./none.sh]}\n  warm: {http: {url: 'http://a/?k=hunter2', headers: {A: '${NOT_SET}'}}, idempotent: true}\n",
		"check", "--handlers", "-", writeTaskFile(t, "tasks: []"))
	for _, want := range []string{"stdin: 2 handlers, no faults", "HTTP POST, idempotent    warm", "0 tasks", `stdin:2: warning: handler "backup": there is no program`,
		`stdin:3: warning: handler "warm": A takes ${NOT_SET}`} {
		if all := stdout + stderr; err != nil || !strings.Contains(all, want) || strings.Contains(all, "hunter2") {
			t.Errorf("got %v and %s, want %s", err, all, want)
		}
	}
	stdout, stderr, err = runWithInput(t, "handlers:\n  backup: {comand: [ls]}\n", "check", "--handlers", "-")
	if err == nil || err.Error() != "stdin has 1 fault" || stdout != "" || !strings.Contains(stderr, `stdin:2: handler "backup": unknown key "comand"`) {
		t.Errorf("got %v, %q and %q", err, stdout, stderr)
	}
	if _, stderr, err = runWithInput(t, "handlers: {}", "check", "-"); err == nil || !strings.Contains(stderr, "check --handlers FILE") {
		t.Errorf("given as a list, it gets %v and %q", err, stderr)
	}
}
