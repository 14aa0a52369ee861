//go:build linux

package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const shellSyntax = `{"a":"$(touch owned) ` + "`touch owned`" + `; touch owned | > owned ' \" ${JOB_TOKEN}","command":["touch","owned"],"url":"/owned"}`

func TestACommandGetsItsRunAndNothingElse(t *testing.T) {
	t.Parallel()
	const job = `cat > input; env > env; echo $# > count; cp "$NACRON_PARENT_FILE" "$NACRON_UPSTREAM_FILE" .
echo out; echo err >&2; printf '\357\273\277{"rows": 3}\r\n' > "$NACRON_RESULT_FILE"`
	s := newSite(t, script("job", job, "dir: work", `env: {TARGET: "$${x} y", TZ: UTC}`))
	s.write("work/input", "")
	run, parent := trigger("job"), "load@1798761600000"
	run.Narrow("", 2, 3)
	run.Params, run.Parent = json.RawMessage(shellSyntax), &protocol.Parent{BatchID: parent, Results: []json.RawMessage{[]byte(`"<$(id)>"`)}}
	run.Upstream = []protocol.Upstream{{TaskID: "load", BatchID: parent, Outcome: protocol.Succeeded, Results: []json.RawMessage{[]byte("7")}}}
	s.start().expect(run, "", 1, "")
	s.expect(run, "", 1, "")

	for name, want := range map[string]string{"input": shellSyntax, "count": "0\n",
		"parent.json":   `{"batchId":"load@1798761600000","results":["<$(id)>"]}`,
		"upstream.json": `{"load":{"taskId":"load","batchId":"load@1798761600000","outcome":"succeeded","results":[7]}}`} {
		if got := s.read("work/" + name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	env := s.read("work/env")
	for _, want := range []string{"NACRON_BATCH_ID=" + run.BatchID, "NACRON_TASK_ID=job", fmt.Sprint("NACRON_TRIGGER_TIME=", run.TriggerTime),
		"NACRON_ATTEMPT=1", "NACRON_SHARD_INDEX=2", "NACRON_SHARD_TOTAL=3", "TARGET=${x} y", "TZ=UTC", "LC_PAPER=C", "PATH=" + os.Getenv("PATH")} {
		if !slices.Contains(strings.Split(env, "\n"), want) {
			t.Errorf("the command lacks %s", want)
		}
	}
	if _, err := os.Stat(s.path("work/owned")); err == nil || strings.Contains(env, "owned") || strings.Contains(env, "hunter2") {
		t.Errorf("the params were run, or the environment has them or a secret:\n%s", env)
	}
	if log, result := s.logOf(run, "err\n"), s.record(run).Result; log != "out\nerr\n" || string(result) != `{"rows":3}` {
		t.Errorf("the log is %q, and the result %s", log, result)
	}
}

func TestOnlyTheFileSaysWhatRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, script("job", "true")).start()
	for _, method := range []string{"/bin/true", "true", "job; true", "../job", "*"} {
		run := trigger("job")
		run.ExecutorMethod = method
		if answer, err := s.agent.Trigger(t.Context(), run); err == nil || wire.AsRefusal(err).Code != protocol.CodeUnknownHandler {
			t.Errorf("%s: got %+v, %v", method, answer, err)
		}
	}
}

func TestHowACommandEnds(t *testing.T) {
	t.Parallel()
	const result = ` > "$NACRON_RESULT_FILE"`
	direct := func(name, fields string) string { return "  " + name + ": {" + fields + "}\n" }
	cases := []struct {
		entry    string
		reason   protocol.Reason
		attempts int
		text     string
	}{
		{script("status", "echo first; echo 'no space left' >&2; echo; exit 3"), protocol.ReasonError, 3, "the command exited with status 3: no space left"},
		{script("second", `[ $NACRON_ATTEMPT = 2 ]`), "", 2, ""},
		{script("signal", "kill -9 $$"), protocol.ReasonError, 3, "by a signal (killed)"},
		{script("empty", ":"+result), "", 1, ""},
		{script("text", "echo done"+result), protocol.ReasonPartial, 1, "it is not JSON"},
		{script("again", "echo done"+result, "idempotent: true"), protocol.ReasonError, 3, "it is not JSON"},
		{script("large", `printf '"%05000d"' 1`+result), protocol.ReasonPartial, 1, "the limit for this run is 4096"},
		{script("pipe", `mkfifo "$NACRON_RESULT_FILE"`), protocol.ReasonPartial, 1, "not a plain file"},
		{direct("unread", `command: "true"`), "", 1, ""},
		{direct("missing", "command: [./none.sh --full]"), protocol.ReasonError, 3, "put a comma"},
		{direct("bare", "command: [plain.sh]"), protocol.ReasonError, 3, "write ./plain.sh"},
		{direct("plain", "command: [./plain.sh]"), protocol.ReasonError, 3, "chmod +x"},
		{direct("crlf", "command: [crlf.sh], env: {PATH: bin}"), protocol.ReasonError, 3, "Windows line ends"},
		{direct("bom", "command: [bin/bom.sh]"), protocol.ReasonError, 3, "byte-order mark"},
		{direct("folder", "command: [ls], dir: nowhere"), protocol.ReasonError, 3, "there is no folder"},
	}
	entries := ""
	for _, c := range cases {
		entries += c.entry
	}
	s := newSite(t, entries)
	s.write("plain.sh", "#!/bin/sh\n")
	for name, text := range map[string]string{"bin/crlf.sh": "#!/bin/sh\r\n", "bin/bom.sh": "\ufeff#!/bin/sh\n"} {
		s.write(name, text)
		must(t, os.Chmod(s.path(name), 0o700))
	}
	s.start()
	for _, c := range cases {
		name, _, _ := strings.Cut(strings.TrimSpace(c.entry), ":")
		run := trigger(name)
		run.Params = json.RawMessage(`"` + strings.Repeat("x", limits.MaxParamsBytes-2) + `"`) // which none of them reads
		s.expect(run, c.reason, c.attempts, c.text)
	}
}

func TestEndlessOutputFillsNoLog(t *testing.T) {
	t.Parallel()
	// It goes on for ever, but slows down once it has written enough, which spares the test's CPU.
	const endless = `echo begin; yes | head -c 3000000; head -c 3000000 /dev/zero; printf '\377\n'; echo > started; while :; do echo more; sleep 0.05; done`
	s, run := newSite(t, script("job", endless)).start(), trigger("job")
	s.begin(run)
	s.logOf(run, "more\n") // while it runs
	_, err := s.agent.Cancel(t.Context(), wire.Cancel{BatchID: run.BatchID})
	must(t, err)
	log := s.logOf(run, "which has only its start")
	if !strings.HasPrefix(log, "begin\ny\n") || len(log) > 33<<10 || strings.ContainsRune(log, 0) {
		t.Errorf("the run's log has %d bytes, and starts with %.20q", len(log), log)
	}
	if lines := strings.Count(s.log.String(), "msg=output"); lines != maxCopiedLines {
		t.Errorf("the agent's own log has %d lines of it", lines)
	}
}

func TestASecretReachesNoLogErrorOrResult(t *testing.T) {
	t.Parallel()
	const job = `set -x; printf %s "$KEY" > got; printf '"%s"' "$(cat leaked)" > "$NACRON_RESULT_FILE"; echo "as $KEY"; [ $NACRON_ATTEMPT = 2 ] || cat leaked none`
	s, run := newSite(t, script("job", job, `env: {KEY: "${JOB_TOKEN}"}`)), trigger("job")
	s.write("leaked", secret)
	s.start().expect(run, protocol.ReasonPartial, 2, "a value from the agent's environment")
	s.logOf(run, "as ***\n")
	record, _ := json.Marshal(s.record(run))
	if all := string(record) + s.log.String(); s.read("got") != token || strings.Contains(all, "hunter2") {
		t.Errorf("the command got %q, and the records have:\n%s", s.read("got"), all)
	}
}

func TestABroadcastRunsAndRepeatsNothingThatIsDone(t *testing.T) {
	t.Parallel()
	s := newSite(t, script("job", `echo >> starts; echo spoilt | tee "$NACRON_RESULT_FILE"`)).start()
	testproc.Eventually(t, "it is started", func() bool {
		run := trigger("job")
		run.Broadcast, run.TriggerTime = true, run.TriggerTime+1000
		run.Narrow("", 0, 1)
		answer, err := s.agent.Trigger(t.Context(), run)
		return err == nil && answer.Status == protocol.StatusRunning
	})
	testproc.Eventually(t, "it has ended", func() bool { return s.log.Holds("the broadcast failed") })
	if s.wantStarts(1); !s.log.Holds("line=spoilt") {
		t.Errorf("the agent's log lacks the output:\n%s", &s.log)
	}
}

func TestTheFileIsReadAgainHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	s, run := newSite(t, script("first", "echo > started; until [ -e go ]; do sleep 0.05; done")).start(), trigger("first")
	has := func(name string) bool {
		info, err := s.agent.Info(t.Context())
		return err == nil && slices.Equal(info.Handlers, []string{name})
	}
	await := func(name string) {
		testproc.Eventually(t, "the only handler is "+name, func() bool { return has(name) })
	}
	file := func(name string) string { return "handlers:\n" + script(name, "true") }
	link := func(target, name string) {
		must(t, os.Symlink(target, s.path("link")))
		must(t, os.Rename(s.path("link"), s.path(name)))
	}
	s.begin(run)
	s.write("handlers.yaml", file("inPlace"))
	await("inPlace")
	s.write("go", "")
	testproc.Eventually(t, "the run of a handler that was removed succeeds", func() bool { return s.record(run).Outcome == protocol.Succeeded })

	s.write("saving", file("renamed"))
	must(t, os.Rename(s.path("saving"), s.path("handlers.yaml")))
	await("renamed")
	for _, version := range []string{"mounted", "swapped"} { // as Kubernetes does
		s.write(version+"/handlers.yaml", file(version))
		if link(version, "..data"); version == "mounted" {
			link("..data/handlers.yaml", "handlers.yaml")
		}
		await(version)
	}

	stays := func(complaint string) {
		testproc.Eventually(t, "it logs "+complaint, func() bool { return s.log.Holds(complaint) })
		if !has("swapped") {
			t.Errorf("after %s it has lost the last good version", complaint)
		}
	}
	s.write("handlers.yaml", file("good")+"  bad: {comand: [ls]}\n")
	stays("handlers.yaml:3: handler")
	s.write("handlers.yaml", "handlers:\n"+script("a", "true", `env: {A: "${NOT_SET}"}`))
	stays("${NOT_SET}, which is not set")
	must(t, os.Remove(s.path("handlers.yaml")))
	stays("no such file")
	s.write("handlers.yaml", file("mended"))
	await("mended")
	s.expect(trigger("mended"), "", 1, "")
	if n := strings.Count(s.log.String(), "handlers.yaml:3: handler"); n != 1 {
		t.Errorf("it complained of one fault %d times", n)
	}
}

func TestTheManualsHandlersAreClean(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*/*.md")
	samples := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range strings.Split(string(text), "```yaml\nhandlers:")[1:] {
			sample, _, _ := strings.Cut(block, "```")
			if handlers, problems := Check(page, []byte("handlers:"+sample)); len(handlers) == 0 {
				t.Error(problems)
			}
			samples++
		}
	}
	if samples < 2 {
		t.Errorf("found only %d samples", samples)
	}
}
