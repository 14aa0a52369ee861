package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func setBridgeEnv(t *testing.T, changes ...string) {
	for _, setting := range append([]string{xxlTokenVariable + "=hunter2", secretVariable + "=hunter2", bridgeDSNVariable + "=", passwordVariable + "="}, changes...) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestBridgeNamesEachMistakeAndShowsNoSecret(t *testing.T) {
	dir := t.TempDir()
	ledger := "--sqlite=" + filepath.Join(dir, "bridge.db")
	for _, c := range []struct{ env, flags, want string }{
		{xxlTokenVariable + "=", ledger, "--allow-empty-token"},
		{xxlTokenVariable + "=", ledger + " --allow-default-token", "--allow-empty-token"},
		{xxlTokenVariable + "=default_token", ledger, "--allow-default-token"},
		{xxlTokenVariable + "=hunter2\r", ledger, "line break"},
		{"", ledger + " --allow-empty-token", "choose one"},
		{secretVariable + "=", ledger, "--allow-unsigned"},
		{"", "", "one ledger"},
		{bridgeDSNVariable + "=u:hunter2@tcp(127.0.0.1:1)/db", ledger, "one ledger"},
		{bridgeDSNVariable + "=jdbc:mysql://127.0.0.1:1/db?password=hunter2", "", "must be like"},
		{bridgeDSNVariable + "=u:hunter2@tcp(127.0.0.1:1)/db?x=" + strings.Repeat("x", 4096), "", "4,096"},
		{bridgeDSNVariable + "=postgres://u:hunter2@127.0.0.1:1/db?x=" + strings.Repeat("x", 4096), "", "4,096"},
		{bridgeDSNVariable + "=postgres://localhost:1/hunter2@127.0.0.1:1/db", "", "percent-encode"},
		{bridgeDSNVariable + "=postgres://localhost:1/hunter2?x@127.0.0.1:1/db", "", "percent-encode"},
		{bridgeDSNVariable + "=postgres://localhost:1/hunter2#x@127.0.0.1:1/db", "", "percent-encode"},
		{bridgeDSNVariable + "=postgres://u:a@hunter2@127.0.0.1:1/db?user=u@example", "", "refused"},
		{bridgeDSNVariable + "=postgres://u:hunter2@127.0.0.1:port/db", "", "must be like"},
		{"", "--sqlite=" + filepath.Join(dir, "missing", "bridge.db"), "missing"},
		{"", ledger + " --group=DEFAULT_GROUP", "own"},
		{"", ledger + " --glue-dir=" + filepath.Join(dir, "missing"), "--glue-dir"},
		{"", ledger + " --group=a/b", "--group"},
		{"", ledger + " --ip=here", "--ip"},
		{"", ledger + " --retention=1s", "--retention"},
		{"", ledger + " --namespace=prod", "need --nacos"},
		{"", ledger + " --executor=http://127.0.0.1:1/?a=b", "APP=URL"},
		{"", ledger + " --executor=shop=http://u:hunter2@127.0.0.1:1/", "no user"},
		{"", ledger + " hunter2", "flags alone"},
	} {
		if setBridgeEnv(t); c.env != "" {
			setBridgeEnv(t, c.env)
		}
		_, stderr, err := runWithInput(t, "", append([]string{"bridge", "xxl-job", "--env=prod", "--listen=127.0.0.1:0"}, strings.Fields(c.flags)...)...)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error()+stderr, "hunter2") {
			t.Errorf("%s %s: got %v, want %q", c.env, c.flags, err, c.want)
		}
	}
}

func TestBridgeTakesAWeakTokenWhenToldTo(t *testing.T) {
	for token, flag := range map[string]string{"": "--allow-empty-token", "default_token": "--allow-default-token"} {
		setBridgeEnv(t, xxlTokenVariable+"="+token)
		file := filepath.Join(t.TempDir(), "a bridge?#.db")
		b := runInBackground(t, "bridge", "xxl-job", "--env=prod", "--listen=127.0.0.1:0", "--sqlite", file, flag)
		response, err := http.Get("http://" + b.await(`address=(\S+)\n`)[1] + "/healthz")
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("/healthz: %v, %v", response, err)
		}
		if _, err := os.Stat(file); err != nil || b.stop() != nil {
			t.Errorf("the ledger: %v; stopping: %v", err, b.stop())
		}
	}
}

func TestBridgeListensOnLoopback(t *testing.T) {
	if listen := newBridgeCommand().Commands()[0].Flags().Lookup("listen").DefValue; !strings.HasPrefix(listen, "127.0.0.1:") {
		t.Errorf("it listens on %s", listen)
	}
}
