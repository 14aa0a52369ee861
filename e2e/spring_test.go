//go:build integration && unix

package e2e

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// springArgs are those of an executor at addr, whose Nacos settings have the given prefix.
func (s *site) springArgs(addr, prefix string, more ...string) []string {
	_, port, _ := net.SplitHostPort(addr)
	return slices.Concat(testjava.DataSource(s.t, s.dsn), more, []string{"--server.address=127.0.0.1", "--server.port=" + port, "--nacron.env=prod",
		prefix + "server-addr=" + s.nacos.Addr, prefix + "namespace=" + s.nacos.Namespace,
		prefix + "username=" + s.nacos.Username, prefix + "password=" + s.nacos.Password})
}

func TestSpringOrdersFollowTheListUnderBothBoots(t *testing.T) {
	t.Parallel()
	s := newSite(t, limitedNacos3(t))
	start := func(boot testjava.Boot, more ...string) server {
		addr := testproc.FreeAddr(t)
		// On a busy machine, Alibaba's client takes longer to connect than it allows itself. With this it registers later.
		more = append(more, "--spring.cloud.nacos.discovery.fail-fast=false")
		p := boot.Orders(t, []string{"NACRON_SECRET=" + s.secret}, s.springArgs(addr, "--spring.cloud.nacos.discovery.", more...)...)
		p.Await("registered in Nacos with the application")
		return server{p, addr}
	}
	a := start(testjava.Boot2, "--server.servlet.context-path=/shop/", "--spring.cloud.nacos.discovery.metadata.team=orders")
	want := map[string]string{"nacron.protocol": "1", "nacron.env": "prod", "nacron.prefix": "/shop", "team": "orders"}
	got := s.awaitListed(service, 1)[0].Metadata
	for key, value := range want {
		if got[key] != value {
			t.Errorf("the application's entry has the metadata %v, want at least %v", got, want)
		}
	}
	ordersFollowTheList(t, s, a, start(testjava.Boot3), testjava.Terminated)
}

func TestASpringExecutorRegistersItself(t *testing.T) {
	t.Parallel()
	for boot, config := range map[testjava.Boot]func(*testing.T) nacos.Config{
		testjava.Boot2: func(t *testing.T) nacos.Config { return testservers.Nacos2(t) },
		testjava.Boot3: limitedNacos3,
	} {
		t.Run(string(boot), func(t *testing.T) {
			t.Parallel()
			s, addr := newSite(t, config(t)), testproc.FreeAddr(t)
			const name, expiry = "JOBS@@orders", 7 * time.Second
			// With these two tags, Nacos forgets an instance that does not beat sooner than it usually does.
			tags := map[string]string{"zone": "华东 & west", "preserved.heart.beat.timeout": "7000", "preserved.ip.delete.timeout": "7000"}
			p := boot.Node(t, "the node", []string{"NACRON_SECRET=" + s.secret, `SPRING_APPLICATION_JSON={"nacron.tags.zone": "\u534e\u4e1c & west"}`},
				s.springArgs(addr, "--nacron.nacos.", "--nacron.nacos.service="+name, "--nacron.nacos.weight=3",
					"--nacron.tags.preserved.heart.beat.timeout=7000", "--nacron.tags.preserved.ip.delete.timeout=7000")...)
			p.Await("node ready")
			maps.Copy(tags, map[string]string{"nacron.protocol": "1", "nacron.env": "prod"})
			if got := s.awaitListed(name, 1)[0]; !strings.HasPrefix(addr, got.IP+":") || got.Weight != 3 || !maps.Equal(got.Metadata, tags) {
				t.Errorf("Nacos lists %+v for %s", got, addr)
			}

			time.Sleep(2 * expiry) // Nacos looks every 5 s
			s.awaitListed(name, 1)
			if registrations := linesWith(p.Output(), "executor is registered"); len(registrations) != 1 {
				t.Errorf("its beats did not keep the entry: %q", registrations)
			}
			p.Signal(syscall.SIGSTOP)
			s.awaitListed(name, 0)
			p.Signal(syscall.SIGCONT)
			s.awaitListed(name, 1)

			p.Signal(syscall.SIGTERM)
			p.Wait()
			if said := linesWith(p.Output(), "has left Nacos"); len(said) != 1 {
				t.Error("it did not deregister")
			}
			s.awaitListed(name, 0)
			checkNoSecrets(t, p.Output(), s.secret, s.nacos.Password)
		})
	}
}

// The first server's name does not resolve, as a stopped container's does not.
func TestASpringExecutorRegistersItselfWhereSpringCloudWillNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, limitedNacos3(t))
	hosts := filepath.Join(t.TempDir(), "hosts") // with this file, the JVM asks no name server
	name, _ := os.Hostname()
	if err := os.WriteFile(hosts, []byte("127.0.0.1 localhost "+name+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{"NACRON_SECRET=" + s.secret, "JAVA_TOOL_OPTIONS=-Djdk.net.hosts.file=" + hosts}
	p := testjava.Boot3.Orders(t, env, s.springArgs(testproc.FreeAddr(t), "--spring.cloud.nacos.discovery.",
		"--spring.cloud.service-registry.auto-registration.enabled=false",
		"--nacron.nacos.server-addr=nacos.invalid,"+s.nacos.Addr, "--nacron.nacos.namespace="+s.nacos.Namespace,
		"--nacron.nacos.username="+s.nacos.Username, "--nacron.nacos.password="+s.nacos.Password)...)
	p.Await("registered in Nacos")
	if got := s.awaitListed(service, 1)[0]; got.IP != "127.0.0.1" || got.Metadata["nacron.env"] != "prod" {
		t.Errorf("Nacos lists %+v", got)
	}
}

func TestASpringExecutorStopsOnAWrongNacosPassword(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos3(t))
	s.nacos.Password = "not-the-password"
	p := testjava.Boot3.Node(t, "the node", []string{"NACRON_SECRET=" + s.secret},
		s.springArgs(testproc.FreeAddr(t), "--nacron.nacos.", "--spring.application.name=orders")...)
	if code := p.Wait(); code != 1 || !strings.Contains(p.Output(), "check nacron.nacos.username and password") {
		t.Errorf("it ended with the status %d", code)
	}
	checkNoSecrets(t, p.Output(), s.secret, s.nacos.Password)
}
