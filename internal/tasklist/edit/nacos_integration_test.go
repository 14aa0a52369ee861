//go:build integration

package edit

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func connect(t *testing.T, config nacos.Config) *nacos.Client {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	client, err := nacos.Connect(t.Context(), config)
	// On a busy machine, a login can take Nacos longer than a client waits.
	for deadline := time.Now().Add(time.Minute); errors.Is(err, nacos.ErrUnreachable) && time.Now().Before(deadline); {
		time.Sleep(time.Second)
		client, err = nacos.Connect(t.Context(), config)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestConcurrentEditsOnNacos(t *testing.T) {
	for name, server := range map[string]func(testing.TB) nacos.Config{"nacos2": testservers.Nacos2, "nacos3": testservers.Nacos3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := server(t)
			editConcurrently(t, Source{Name: "tasks", DataID: "tasks.yaml"}, func() *nacos.Client { return connect(t, config) })
		})
	}
}

func TestAnEditWithoutPermissionSaysSo(t *testing.T) {
	t.Parallel()
	config := testservers.Nacos3(t)
	client := connect(t, testservers.Nacos3User(t, config, config.Namespace+":DEFAULT_GROUP:*"))
	editor := New(Config{Nacos: client, Sources: []Source{{Name: "tasks", Group: "OTHER", DataID: "tasks.yaml"}},
		InForce: func() []tasklist.List { return nil }})
	_, _, err := editor.Publish(t.Context(), Edit{Content: "tasks: []"})
	refused(t, err, apierror.Forbidden, "has no permission")
}
