//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

type composeService struct {
	Build                               any
	Entrypoint, Command, Ports, Volumes []string
	Environment                         map[string]string
	Healthcheck                         struct{ Test []string }
}

// readCompose gives every variable its default.
func readCompose(t *testing.T) map[string]composeService {
	t.Helper()
	content, err := os.ReadFile("../docker-compose.yml")
	if err != nil {
		t.Fatal(err)
	}
	expanded := os.Expand(string(content), func(variable string) string {
		_, fallback, _ := strings.Cut(variable, ":-")
		return fallback
	})
	var file struct{ Services map[string]composeService }
	if err := yaml.Unmarshal([]byte(expanded), &file); err != nil {
		t.Fatal(err)
	}
	return file.Services
}

func TestComposePublishesOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	services := readCompose(t)
	for name, service := range services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
	}
	if ports := services["nacos"].Ports; !slices.Equal(ports, []string{"127.0.0.1:8848:8848", "127.0.0.1:9848:9848"}) {
		t.Errorf("Nacos publishes %v, want its main port and its gRPC port", ports)
	}
}

// TestComposeCommandsCloseAnOrder runs the compose file's own commands as processes. Only the addresses, the
// database's account and the Nacos namespace are the test's.
func TestComposeCommandsCloseAnOrder(t *testing.T) {
	t.Parallel()
	s, services := newSite(t, testservers.Nacos2(t)), readCompose(t)
	mysql := services["mysql"].Environment
	start := func(name string, more ...string) *testproc.Process {
		service := services[name]
		places := []string{"nacos:8848", s.nacos.Addr, "0.0.0.0:8080", "127.0.0.1:0",
			fmt.Sprintf("%s:%s@tcp(mysql:3306)/%s", mysql["MYSQL_USER"], mysql["MYSQL_PASSWORD"], mysql["MYSQL_DATABASE"]), s.dsn}
		for _, volume := range service.Volumes {
			parts := strings.Split(volume, ":")
			places = append(places, parts[1], filepath.Join("..", parts[0]))
		}
		var command, env []string
		for _, word := range slices.Concat(service.Entrypoint, service.Command) {
			command = append(command, strings.NewReplacer(places...).Replace(word))
		}
		if rest := strings.Join(command, " "); strings.Contains(rest, "nacos:") || strings.Contains(rest, "mysql:") || strings.Contains(rest, "0.0.0.0") {
			t.Fatalf("%s has an address or a login that no service of the file matches: %s", name, rest)
		}
		if service.Build != nil {
			command[0] = filepath.Join(programs, command[0])
		}
		for variable, value := range service.Environment {
			env = append(env, variable+"="+value)
		}
		return testproc.Start(t, name, env, command[0], append(command[1:], more...)...)
	}

	if code := start("publish", "--data", "tenant="+s.nacos.Namespace).Wait(); code != 0 {
		t.Fatalf("publish exited with %d", code)
	}
	up := map[string]server{}
	for _, name := range []string{"dispatcher", "orders-a", "orders-b"} {
		up[name] = awaitAddress(t, start(name, "--namespace="+s.nacos.Namespace))
		check := services[name].Healthcheck.Test
		path, ok := strings.CutPrefix(check[len(check)-1], "http://127.0.0.1:8080")
		if !ok {
			t.Fatalf("the health check of %s is not on its port: %q", name, check)
		}
		eventually(t, func() error {
			if status, answer := send(t, http.MethodGet, up[name].url()+path, http.Header{}, ""); status != http.StatusOK {
				return fmt.Errorf("%s is not healthy: HTTP %d %s", name, status, answer)
			}
			return nil
		})
	}
	awaitInstances(t, up["dispatcher"], 2)

	token := http.Header{"Authorization": {"Bearer " + services["dispatcher"].Environment["NACRON_WRITE_TOKEN"]}}
	if status, answer := send(t, http.MethodGet, up["dispatcher"].url()+"/api/v1/cluster", token, ""); status != http.StatusOK {
		t.Errorf("the console refuses the file's token: HTTP %d %s", status, answer)
	}

	type order struct{ Status, ClosedBy string }
	call[order](t, http.MethodPost, up["orders-a"].url()+"/orders", `{"payWithinSeconds": 1}`)
	eventually(t, func() error {
		orders := call[[]order](t, http.MethodGet, up["orders-b"].url()+"/orders", "")
		if len(orders) != 1 || orders[0].Status != "closed" || !strings.HasPrefix(orders[0].ClosedBy, "close_order@") {
			return fmt.Errorf("the orders are %+v", orders)
		}
		return nil
	})
}
