package nacos_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

const group = "SCHEDULER_GROUP"

// The functions that take a world are part of the contract.

func configsComeAndGo(t *testing.T, w world) {
	writer := w.client()
	set := watchConfigs(t, w.client(), group, "app.")
	if first := set.next(); first.value != "" || first.err != nil {
		t.Errorf("the first call had %q, %v", first.value, first.err)
	}
	publish(t, writer, group, "app.a", "关单")
	publish(t, writer, group, "app.b", "1")
	set.await("app.a=关单 app.b=1", nil)
	publish(t, writer, group, "app.b", "2")
	set.await("app.a=关单 app.b=2", nil)
	set.await("app.a=关单 app.b=2", nil) // confirmed again, unchanged

	w.deleteConfig(group, "app.a") // the count stays as it was
	publish(t, writer, group, "app.c", "3")
	set.await("app.b=2 app.c=3", nil)
	w.deleteConfig(group, "app.b")
	w.deleteConfig(group, "app.c")
	set.await("", nil)
	publish(t, writer, group, "app.b", "2")
	set.await("app.b=2", nil)
}

func configsMatchExactly(t *testing.T, w world) {
	client := w.client()
	for _, id := range []string{"my_app.a", "my-app.b", "MY_APP.c", "my_apps.d", "x.my_app.e"} {
		publish(t, client, group, id, "1")
	}
	for _, other := range []string{"SCHEDULER-GROUP", "scheduler_group", ""} {
		publish(t, client, other, "my_app.f", "2")
	}
	if first := watchConfigs(t, client, group, "my_app.").next(); first.value != "my_app.a=1" || first.err != nil {
		t.Errorf("the first call had %q, %v", first.value, first.err)
	}
	watchConfigs(t, client, "", "").await("my_app.f=2", nil)
}

func configsSurviveChurn(t *testing.T, w world) {
	writer := w.client()
	publish(t, writer, group, "app.0", "x")
	publish(t, writer, group, "app.stays", "0")
	set := watchConfigs(t, w.client(), group, "app.")
	const rounds = 6
	for i := 1; i <= rounds; i++ {
		publish(t, writer, group, fmt.Sprint("app.", i), "x")
		publish(t, writer, group, "app.stays", fmt.Sprint(i))
		w.deleteConfig(group, fmt.Sprint("app.", i-1))
		want := fmt.Sprintf("app.%d=x app.stays=%d", i, i)
		for _, c := range set.until(want, func(c call) bool { return c.value == want }) {
			if c.err == nil && !strings.Contains(c.value, "app.stays=") {
				t.Errorf("confirmed %q", c.value)
			}
		}
	}
}

func configsAcrossACut(t *testing.T, w world) {
	client, cut, heal := w.cuttable()
	other := w.client()
	publish(t, other, group, "app.a", "1")
	publish(t, other, group, "app.b", "1")
	set := watchConfigs(t, client, group, "app.")
	set.await("app.a=1 app.b=1", nil)

	cut()
	set.await("", nacos.ErrUnreachable)
	w.deleteConfig(group, "app.a")
	watchConfig(t, other, group, "app.a").await("", nacos.ErrNotFound)
	publish(t, other, group, "app.b", "2")
	publish(t, other, group, "app.c", "3")
	heal()
	if seen := set.until("a set", func(c call) bool { return c.err == nil }); seen[len(seen)-1].value != "app.b=2 app.c=3" {
		t.Errorf("confirmed %q, which Nacos does not hold", seen[len(seen)-1].value)
	}
}

func TestConfigsAreConfirmedEverySecondAndDownloadedOnce(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		publish(t, client, group, "app.a", "1")
		publish(t, client, group, "app.b", "1")
		before := srv.Downloads()
		set := watchConfigs(t, client, group, "app.")
		if calls := set.after(10*time.Second, "app.a=1 app.b=1", nil); len(calls) != 11 || srv.Downloads()-before != 2 {
			t.Errorf("got %d calls and %d downloads in 10 s, want 11 and 2", len(calls), srv.Downloads()-before)
		}
		srv.Delete(group, "app.a")
		publish(t, client, group, "app.c", "1")
		set.after(time.Second, "app.b=1 app.c=1", nil)
		set.stop()
		if left := srv.Listeners(); left != 0 {
			t.Errorf("%d listeners are left", left)
		}
	})
}

func TestConfigThatASearchMissesIsNotRemoved(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		publish(t, client, group, "app.a", "1")
		set := watchConfigs(t, client, group, "app.")
		set.after(0, "app.a=1", nil)
		srv.Blind()
		set.after(time.Second, "app.a=1", nil)
		publish(t, client, group, "app.a", "2")
		set.after(time.Second, "app.a=2", nil)
		srv.Delete(group, "app.a")
		set.after(time.Second, "", nil)
	})
}

func TestLimitsOfASetOfConfigs(t *testing.T) {
	for want, test := range map[string]struct{ count, size int }{
		"more than 2000 configs": {2000, 1},
		"more than 16 MiB":       {16, 1 << 20},
	} {
		onFake(t, func(t *testing.T, srv *nacostest.Server) {
			client := srv.Client(t)
			for i := range test.count {
				publish(t, client, group, fmt.Sprint("app.", i), strings.Repeat("x", test.size))
			}
			set := watchConfigs(t, client, group, "app.")
			full := set.next()
			if got := strings.Count(full.value, "="); got != test.count {
				t.Fatalf("at the limit: %d configs, %v", got, full.err)
			}
			publish(t, client, group, "app.extra", "x")
			past := set.next()
			mentions(t, past.err, want, `"app.*"`, group)
			if past.value != "" || errors.Is(past.err, nacos.ErrUnreachable) {
				t.Errorf("past the limit: %.50q, %v", past.value, past.err)
			}
			srv.Delete(group, "app.extra")
			set.after(time.Second, full.value, nil)
		})
	}
}

func TestIllegalPrefixIsRefusedAtOnce(t *testing.T) {
	client := nacostest.New(t).Client(t)
	for _, prefix := range []string{"app.*", "a%", "a/b", strings.Repeat("a", 256)} {
		mentions(t, client.WatchConfigs(t.Context(), group, prefix, nil), "illegal Nacos data ID prefix")
	}
	mentions(t, client.WatchConfigs(t.Context(), "*", "app.", nil), "illegal Nacos group")
}
