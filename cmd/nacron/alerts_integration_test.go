//go:build integration

package main

import (
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestAlertsTestReadsNacos(t *testing.T) {
	config, bodies := testservers.Nacos2(t), listenForAlerts(t)
	client, err := nacos.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, dataID := range []string{"schedule-tasks-prod.yaml", "billing.yaml"} {
		if err := client.Publish(t.Context(), "", dataID, []byte(hookChannel)); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"alerts", "test", "--nacos", config.Addr, "--namespace", config.Namespace, "--env"}
	stdout, _, err := runWithInput(t, "", append(args, "prod", "--data-id", "billing.yaml")...)
	if want := "sent    hook (webhook) in billing.yaml\nsent    hook (webhook) in schedule-tasks-prod.yaml\n"; err != nil || stdout != want {
		t.Fatalf("got %q, %v", stdout, err)
	}
	if body := <-bodies; !strings.Contains(body, "[Nacron prod] Test") {
		t.Errorf("got %s", body)
	}
	if _, _, err := runWithInput(t, "", append(args, "absent")...); err == nil || !strings.Contains(err.Error(), "schedule-tasks-absent.yaml") {
		t.Errorf("got %v", err)
	}
}
