//go:build integration

package console

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

var springLanguage = flag.String("spring", "zh-CN", "the language whose tests run behind Java executors, or none")

// inSpring returns the services that a test has in Java. Each test runs in two languages, so it sees both kinds of
// executor at no further cost.
func inSpring(language string, services ...string) []string {
	if language != *springLanguage {
		return nil
	}
	return services
}

// startSpring starts an executor with the handlers of ConsoleTasks, in e2e/spring.
func (c *cluster) startSpring(service string, db *gorm.DB, weight float64, zone string) (stop func()) {
	questions := http.NewServeMux()
	questions.HandleFunc("/bank-is-down", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.bankIsDown.Load()) })
	questions.HandleFunc("/may-proceed", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-c.proceed:
			fmt.Fprint(w, true)
		default:
			fmt.Fprint(w, false)
		}
	})
	server := httptest.NewServer(questions)
	c.t.Cleanup(server.Close)

	host, port, _ := net.SplitHostPort(testproc.FreeAddr(c.t))
	args := testjava.DataSource(c.t, c.dsns[db])
	for name, value := range map[string]any{
		"spring.profiles.active": "console", "console.test": server.URL, "server.address": host, "server.port": port,
		"nacron.env": "prod", "nacron.drain-timeout": "1s", "nacron.tags.zone": zone,
		"nacron.nacos.server-addr": c.config.Addr, "nacron.nacos.namespace": c.config.Namespace,
		"nacron.nacos.service": service, "nacron.nacos.ip": host, "nacron.nacos.weight": weight,
	} {
		args = append(args, fmt.Sprintf("--%s=%v", name, value))
	}
	node := testjava.Boot2.Node(c.t, "an executor of "+service, []string{"NACRON_SECRET=" + c.secret}, args...)
	node.Await("node ready")
	return func() {
		node.Signal(syscall.SIGTERM)
		node.Wait()
	}
}
