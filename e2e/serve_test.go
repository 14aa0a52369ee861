//go:build integration

package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// serveStderr runs nacron serve at its most talkative, and keeps only its stderr.
func serveStderr(t *testing.T, config nacos.Config) *testproc.Process {
	t.Helper()
	secret := rand.Text()
	p := testproc.Start(t, "nacron", []string{"NACRON_SECRET=" + secret, "NACRON_NACOS_PASSWORD=" + config.Password},
		"sh", append([]string{"-c", `exec "$0" "$@" >/dev/null`, filepath.Join(programs, "nacron"), "serve"},
			nacosFlags(config, "--log-level=debug")...)...)
	t.Cleanup(func() { checkNoSecrets(t, p.Output(), secret, config.Password) })
	return p
}

func checkNoSecrets(t *testing.T, output string, secrets ...string) {
	t.Helper()
	// Every Nacos token starts with the encoded opening of a JSON object.
	for _, secret := range append(secrets, "eyJ") {
		if secret != "" && strings.Contains(output, secret) {
			t.Errorf("a secret is shown: %q", linesWith(output, secret))
		}
	}
}

func TestServeStopsAtMistakesAndNamesThem(t *testing.T) {
	t.Parallel()
	admin := testservers.Nacos3(t)
	user := testservers.Nacos3User(t, admin, admin.Namespace+":*:*")
	wrongPassword, named, namedByUser, httpOnly := user, admin, user, user
	wrongPassword.Password = rand.Text()
	named.Namespace, namedByUser.Namespace = testservers.NamespaceName(admin), testservers.NamespaceName(admin)

	// As a container does that publishes only the main port.
	port := testservers.FreeNacosPort(t)
	httpOnly.Addr = fmt.Sprint("127.0.0.1:", port)
	listener, err := net.Listen("tcp", httpOnly.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go http.Serve(listener, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: admin.Addr})) //nolint:errcheck // it ends with Close

	for name, test := range map[string]struct {
		config nacos.Config
		cause  []string
	}{
		"wrong password":                 {wrongPassword, []string{"wrong username or password", user.Username}},
		"closed gRPC port":               {httpOnly, []string{fmt.Sprint("gRPC port ", port+1000), "is closed"}},
		"namespace's name":               {named, []string{"is the name", fmt.Sprintf("its ID, %q", admin.Namespace)}},
		"the same, where none is listed": {namedByUser, []string{"ID, not its name"}},
	} {
		t.Run(name, func(t *testing.T) {
			serve := serveStderr(t, test.config)
			if code := serve.Wait(); code == 0 || len(linesWith(serve.Output(), append(test.cause, "nacron: ")...)) == 0 {
				t.Errorf("it exited with %d; want an error with %q", code, test.cause)
			}
		})
	}
}

func TestServeNamesWhatIsMissingAndWaitsForIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos3(t))
	serve := serveStderr(t, s.nacos)
	awaitLine(t, serve, "level=ERROR", dataID, "not found", s.nacos.Namespace)

	s.publish(taskList("taskId: tick"))
	awaitLine(t, serve, "level=ERROR", service, "no usable instance", s.nacos.Namespace)
	s.awaitListed("nacron-dispatcher.prod", 1)

	serve.Signal(syscall.SIGTERM)
	if code := serve.Wait(); code != 0 {
		t.Errorf("it exited with %d on SIGTERM", code)
	}
	s.awaitListed("nacron-dispatcher.prod", 0)
}
