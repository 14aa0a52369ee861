package main

import (
	"os"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/simtime"
)

func TestPublishNamesTheNearestLiveHandlerAndService(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: a}\n")
		list := writeTaskFile(t, shopDefaults+"- {taskId: a, executorMethod: setle}\n- {taskId: b, executorService: shpo}\n")
		c.until("a ok", "tasks")
		ended := c.try("publish", list, "--yes")
		for _, want := range []string{`:3: warning: task "a": no instance of "shop" has the handler "setle"`, `the nearest live handler is "settle"`,
			`:4: warning: task "b": service "shpo" has no instance`, `the nearest live service is "shop"`} {
			if !strings.Contains(ended.stderr, want) {
				t.Errorf("%q lacks %s", ended.stderr, want)
			}
		}
		ended.want(0, "published")
	})
}

func TestPublishWithABaseKeepsWhatOthersHaveChanged(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		const entries = "- {taskId: a, name: A}\n- {taskId: b, name: B}\n"
		c := startShop(t, entries)
		edited := func(pairs ...string) string { return shopDefaults + strings.NewReplacer(pairs...).Replace(entries) }
		base := writeTaskFile(t, edited())
		c.do("publish", writeTaskFile(t, edited("A", "Theirs")), "--base", base, "--yes")
		c.try("publish", writeTaskFile(t, edited("B", "Mine")), "--base", base, "--yes").want(0, "published")
		c.try("publish", writeTaskFile(t, edited("A", "Mine")), "--base", base, "--yes").want(1, "somebody else has changed a too")
		if got, err := os.ReadFile(c.taskFile); err != nil || string(got) != edited("A", "Theirs", "B", "Mine") {
			t.Errorf("the list is %q, %v", got, err)
		}
	})
}
