package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// listenForAlerts sets NACRON_ALERT_HOOK to a server that takes any message but one for a DingTalk bot.
func listenForAlerts(t *testing.T) <-chan string {
	bodies := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		_, _ = io.WriteString(w, `{"errcode":310000,"errmsg":"sign not match\u001b[2J"}`)
	}))
	t.Cleanup(server.Close)
	t.Setenv("NACRON_ALERT_HOOK", server.URL)
	t.Setenv("NACRON_ALERT_UNSET", "")
	return bodies
}

const (
	hookChannel = "tasks: [{taskId: bad}]\nalerts:\n  channels:\n    hook: {type: webhook, env: NACRON_ALERT_HOOK}\n"
	badChannels = "    bot: {type: dingtalk, env: NACRON_ALERT_HOOK}\n    post: {type: mail, env: NACRON_ALERT_UNSET, to: a@example.com}\n"
)

func TestAlertsTest(t *testing.T) {
	for _, c := range []struct {
		list, args, stdout, stderr, err string
		requests                        int
	}{
		{list: hookChannel, args: "-", stdout: "sent    hook (webhook)\n", requests: 1},
		{list: hookChannel + badChannels, args: "-", err: "2 of 3 channels failed", requests: 2, stdout: "sent    hook (webhook)\n" +
			"FAILED  bot (dingtalk): error 310000: sign not match [2J\n" +
			"FAILED  post (mail): NACRON_ALERT_UNSET is not set; it should hold the channel's URL\n"},
		{list: hookChannel + badChannels, args: "--tasks - --channel hook", stdout: "sent    hook (webhook)\n", requests: 1},
		{list: hookChannel + "    odd: {type: lark}", args: "-", stdout: "sent    hook (webhook)\n", requests: 1,
			stderr: "stdin:5: alerts: channel \"odd\": env is required\n", err: "the alerts have 1 fault"},
		{list: hookChannel, args: "- --channel ops", err: `no usable channel "ops"`},
		{list: "tasks: []", args: "-", err: "no channel to try"},
		{list: "tasks: [", args: "-", err: "stdin:1: invalid YAML"},
		{args: "absent.yaml", err: "absent.yaml"},
		{args: "a --tasks b", err: "choose one"},
		{err: "give a task list"},
	} {
		bodies := listenForAlerts(t)
		stdout, stderr, err := runWithInput(t, c.list, strings.Fields("alerts test "+c.args)...)
		if stdout != c.stdout || stderr != c.stderr || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) ||
			len(bodies) != c.requests {
			t.Errorf("%s: %d requests, stdout %q, stderr %q, error %v", c.args, len(bodies), stdout, stderr, err)
		}
	}
}
