//go:build integration

package nacos_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestMistakesAreNamed(t *testing.T) {
	admin := testservers.Nacos3(t)
	name, other := testservers.NamespaceName(admin), testservers.Nacos3(t).Namespace
	user := testservers.Nacos3User(t, admin, admin.Namespace+":*:*")
	for _, test := range []struct {
		name                          string
		namespace, username, password string
		want                          []string
	}{
		{"wrong password", admin.Namespace, user.Username, "not-the-password", []string{"wrong username or password", user.Username}},
		{"unknown user", admin.Namespace, "nobody", user.Password, []string{"wrong username or password"}},
		{"no login", admin.Namespace, "", "", []string{"requires a login"}},
		{"forbidden namespace", other, user.Username, user.Password, []string{"no permission", other, user.Username}},
		{"name for ID", name, admin.Username, admin.Password, []string{"is the name", fmt.Sprintf("its ID, %q", admin.Namespace)}},
		{"name for ID, unable to list", name, user.Username, user.Password, []string{"no permission", "ID, not its name"}},
		{"unknown namespace", "nowhere", admin.Username, admin.Password, []string{`"nowhere"`, "create it", "public"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var log logBuffer
			err := connectError(t, nacos.Config{
				Addr: admin.Addr, Namespace: test.namespace, Username: test.username, Password: test.password,
				AllowOffline: true, Logger: log.logger(slog.LevelDebug),
			})
			mentions(t, err, test.want...)
			if errors.Is(err, nacos.ErrUnreachable) {
				t.Errorf("%v is taken for an outage", err)
			}
			if all := err.Error() + log.String(); test.password != "" && strings.Contains(all, test.password) {
				t.Errorf("the password is in:\n%s", all)
			}
		})
	}
}

func TestAPasswordChangesUnderAClient(t *testing.T) {
	admin := testservers.Nacos3(t)
	user := testservers.Nacos3User(t, admin, admin.Namespace+":*:*")
	client := connect(t, user)
	content := watchConfig(t, client, "", "tasks")
	testservers.SetPassword(t, user, rand.Text())
	nacos.LogInAgain(client)
	content.until("the refusal", func(call) bool { return errors.Is(client.LoginTrouble(), nacos.ErrLogin) })
	publish(t, connect(t, admin), "", "tasks", "one")
	content.await("one", nil) // its token still works
}

func TestLimitedUsers(t *testing.T) {
	admin := testservers.Nacos3(t)
	t.Run("whole namespace", func(t *testing.T) {
		client := connect(t, testservers.Nacos3User(t, admin, admin.Namespace+":*:*"))
		publish(t, client, "", "tasks", "one")
		watchConfig(t, client, "", "tasks").await("one", nil)
	})
	t.Run("services only", func(t *testing.T) {
		client := connect(t, testservers.Nacos3User(t, admin, admin.Namespace+":*:naming/*"))
		register(t, client, "orders", nacos.Instance{Port: 1})
		watchService(t, client, "orders").await("1", nil)
		mentions(t, watchConfig(t, client, "", "tasks").next().err, "no permission")
		mentions(t, client.Publish(t.Context(), "", "tasks", []byte("two")), "no permission")
	})
	t.Run("configs only", func(t *testing.T) {
		client := connect(t, testservers.Nacos3User(t, admin, admin.Namespace+":*:config/*"))
		_, err := client.Register(t.Context(), "orders", nacos.Instance{Port: 1})
		mentions(t, err, "no permission")
		mentions(t, watchService(t, client, "orders").next().err, "no permission")
	})
}

func TestRefusedRegistration(t *testing.T) {
	client := connect(t, testservers.Nacos3(t))
	_, err := client.Register(t.Context(), "orders", nacos.Instance{Port: 1, Metadata: map[string]string{"k": strings.Repeat("v", 2000)}})
	mentions(t, err, "refused by Nacos", "etadata")
	register(t, client, "orders", nacos.Instance{Port: 2})
}

func TestClosedGRPCPort(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		p := startProxy(t, config)
		p.grpc.Cut()
		_, port := splitAddr(t, p.grpc.Addr)
		mentions(t, connectError(t, p.config), fmt.Sprintf("gRPC port %d", port), "is closed")
	})
}

func TestLoginIsIgnoredWhereNoneIsNeeded(t *testing.T) {
	config := testservers.Nacos2(t)
	config.Username, config.Password = "nacos", "unused"
	publish(t, connect(t, config), "", "tasks", "one")
}

func TestPublicNamespaceHasTwoSpellings(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		name := "nacron-test-" + rand.Text()
		config.Namespace = "public"
		spelled := connect(t, config)
		config.Namespace = ""
		blank := connect(t, config)
		content := watchConfig(t, blank, "", name)
		publish(t, spelled, "", name, "one")
		content.await("one", nil)
		realWorld(t, config).deleteConfig("", name)
		content.await("", nacos.ErrNotFound)
		register(t, spelled, name, nacos.Instance{Port: 1})
		watchService(t, blank, name).await("1", nil)
	})
}

func TestBesideTheHostsOwnSDKClient(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		host := stock(t, config, clients.NewNamingClient)
		hostLogger := logger.GetLogger()
		client := connect(t, config)
		if logger.GetLogger() != hostLogger {
			t.Error("Connect replaced the host's SDK logger")
		}
		register(t, client, "orders", nacos.Instance{Port: 1})
		watchService(t, client, "orders").await("1", nil)
		instances, err := host.SelectInstances(vo.SelectInstancesParam{ServiceName: "orders", HealthyOnly: true})
		if err != nil || len(instances) != 1 {
			t.Errorf("the host's client sees %v, %v", instances, err)
		}
	})
}

func TestUnchangedConfigIsNotDownloadedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		p, big := startProxy(t, config), strings.Repeat("名字: value\n", 20000)
		publish(t, connect(t, config), "", "big", big)
		content := watchConfig(t, connect(t, p.config), "", "big")
		for range 3 {
			content.await(big, nil)
		}
		if received := p.grpc.Received.Load(); received >= 2*int64(len(big)) {
			t.Errorf("received %d bytes for a config of %d", received, len(big))
		}
	})
}

// TestLeavesNoTrace runs itself again as a process of its own, since output and
// the working folder belong to the process.
func TestLeavesNoTrace(t *testing.T) {
	const marker = "NACRON_TEST_CHILD"
	if os.Getenv(marker) != "" {
		var log logBuffer
		p := startProxy(t, testservers.Nacos3(t))
		p.config.Logger = log.logger(slog.LevelDebug)
		client := connect(t, p.config)
		publish(t, client, "", "tasks", "confidential")
		content := watchConfig(t, client, "", "tasks")
		content.await("confidential", nil)
		p.cut()
		content.await("", nacos.ErrUnreachable)
		for line := range strings.Lines(log.String()) {
			// Every token starts with the encoded opening of a JSON object.
			if strings.Contains(line, "confidential") || strings.Contains(line, p.config.Password) || strings.Contains(line, "eyJ") {
				t.Errorf("logged: %s", line)
			}
		}
		return
	}

	dir := t.TempDir()
	binary, err := os.ReadFile(os.Args[0])
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "child"), binary, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(filepath.Join(dir, "child"), "-test.run=^TestLeavesNoTrace$")
	child.Dir, child.Env = dir, append(os.Environ(), marker+"=1", "TMPDIR="+dir, "HOME="+dir)
	// A binary built with -cover adds a line after the verdict.
	if output, err := child.CombinedOutput(); err != nil || !strings.HasPrefix(string(output), "PASS\n") {
		t.Errorf("the child ended with %v and printed:\n%s", err, output)
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); !slices.Equal(files, []string{filepath.Join(dir, "child")}) {
		t.Errorf("files left: %v", files)
	}
}
