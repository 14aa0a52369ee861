package bridge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestExecutorsComeAndGo(t *testing.T) {
	onEachEngine(t, func(s *site) {
		a, b, c := newMock(s.T), newMock(s.T), newMock(s.T)
		n := s.start(a, b, c)
		var answer wire.SyncAnswer
		if n.call(wire.SyncPath, wire.Sync{}, &answer); answer.Instances != 3 {
			s.Errorf("a sync tells of %d instances", answer.Instances)
		}
		n.register("/api/registryRemove", testApp, a.url)
		n.awaitInstances(2)
		n.register("/custom/api/registry", "another-app", b.url) // its address has passed on
		n.awaitInstances(1)
		s.exec("UPDATE nacron_xxl_executor SET seen_at = seen_at - 181000")
		n.awaitInstances(0)
		n.stop()

		n = s.start()
		n.awaitInstances(0) // and its history can still be read
		n.register("/api/registry", testApp, a.url)
		n.awaitInstances(1)
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n := s.start()
	entry := func(app, address string) string {
		return `{"registryGroup": "EXECUTOR", "registryKey": "` + app + `", "registryValue": "` + address + `"}`
	}
	for _, c := range []struct{ path, token, body, want string }{
		{"/api/registry", "", entry(testApp, m.url), "access token"},
		{"/api/registry", testToken + "x", entry(testApp, m.url), "access token"},
		{"/api/registryRemove", "default_token", entry(testApp, m.url), "access token"},
		{"/api/callback", testToken[:5], "[]", "access token"},
		{"/api/registry", testToken, "[]", "registryGroup"},
		{"/api/registry", testToken, entry("报表", m.url), "app name"},
		{"/api/registry", testToken, entry("A@@b", m.url), "app name"},
		{"/api/registry", testToken, entry(testApp, m.url+"?"), "query"},
		{"/api/registry", testToken, entry(testApp, m.url+strings.Repeat("a", 5000)), "limit of 4096 bytes"},
		{"/api/callback", testToken, `{"callbackList": []}`, "2.2 to 3.4"},
		{"/api/callback", testToken, strings.Repeat(" ", 32<<20+1), "limit of 33554432 bytes"},
		{"/api/callback", testToken, `[{"logId": 1}`, "2.2 to 3.4"},
		{"/api/callback", testToken, "[" + strings.Repeat("{},", maxResults) + "{}]", "limit of 100000 results"},
		{"/jobinfo/trigger", testToken, "{}", "the console is on a dispatcher"},
	} {
		if reply := n.post(c.path, c.token, strings.NewReader(c.body)); reply.Code != 500 || !strings.Contains(reply.Msg, c.want) {
			t.Errorf("%s with %.80q: got %+v, want %q", c.path, c.body, reply, c.want)
		}
	}
	if apps := must(n.store.registered(t.Context())); len(apps) > 0 {
		t.Errorf("the registry has %v", apps)
	}
	if status := n.call(wire.InfoPath, nil, new(any)); status != http.StatusServiceUnavailable {
		t.Errorf("an app that nobody has registered answers %d", status)
	}
}

func TestAnAppWithAnOddNameHasAPlainPath(t *testing.T) {
	n := newSite(t, inSQLite).start()
	n.register("/api/registry", "../a", newMock(t).url)
	eventually(t, "it is served", func() bool {
		response := must(http.Get(n.url + "/apps/~2e2e2f61" + wire.InfoPath))
		defer response.Body.Close()
		return response.StatusCode == http.StatusUnauthorized
	})
}

func TestARunNeedsTheDispatchersSignature(t *testing.T) {
	m := newMock(t)
	n := newSite(t, inSQLite).start(m)
	response := must(http.Post(n.url+appsPath+testApp+protocol.TriggerPath, "application/json", asJSON(runOf("report", 0))))
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the status is %d", response.StatusCode)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	from, to := newMock(t), newMock(t)
	from.with(func() {
		from.before = func(_ string, w http.ResponseWriter) bool {
			w.Header().Set("Location", to.url+"run")
			w.WriteHeader(http.StatusTemporaryRedirect)
			return true
		}
	})
	if err := newClient(testToken, defaultPace.call).run(t.Context(), from.url, job{Handler: "settle"}, source{}); err == nil || len(to.taken()) > 0 {
		t.Errorf("error %v, and %d jobs were passed on", err, len(to.taken()))
	}
}

// Nothing is dialled here.
func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"http://192.0.2.7:9999/": "http://192.0.2.7:9999/", " HTTPS://Jobs.example/a/b ": "https://jobs.example/a/b/", "http://[2001:db8::1]:9": "http://[2001:db8::1]:9/",
		"192.0.2.7:9999": "", "file:///tmp/x": "", "http:///run": "", "http://u:hunter2@jobs.example/": "", "http://jobs.example/#": "",
		"http://jobs.example/a/../b": "", "http://jobs.example/%2e": "", "http://jobs.example:0/": "", "http://jobs.example:65536/": "", "http://a b/": "",
		"http://0.0.0.0:9999/": "", "http://169.254.7.7/": "", "http://[::ffff:169.254.7.7]/": "", "http://[fe80::1]/": "", "http://224.0.0.1/": "",
	} {
		if got, err := parseAddress(text); got != want || (err == nil) != (want != "") || (err != nil && strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
	for address, refused := range map[string]bool{"http://127.0.0.1:9999/": true, "http://localhost/": true, "http://[::1]:9/": true, "http://192.0.2.7/": false} {
		if (checkReach(address, "192.0.2.7:5") != nil) != refused || checkReach(address, "127.0.0.1:5") != nil {
			t.Errorf("%s: refused from another machine should be %t, and never over loopback", address, refused)
		}
	}
}
