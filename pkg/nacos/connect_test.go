package nacos_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestNothingListening(t *testing.T) {
	addr := fmt.Sprintf("127.0.0.1:%d", testservers.FreeNacosPort(t))
	err := connectError(t, nacos.Config{Addr: addr})
	mentions(t, err, addr, "check that Nacos is running")
	if !errors.Is(err, nacos.ErrUnreachable) {
		t.Errorf("%v does not wrap ErrUnreachable", err)
	}

	var log logBuffer
	client := connect(t, nacos.Config{Addr: addr, AllowOffline: true, Logger: log.logger(slog.LevelInfo)})
	watchConfig(t, client, "", "tasks").await("", nacos.ErrUnreachable)
	if !strings.Contains(log.String(), "starting without Nacos") {
		t.Errorf("no warning in %q", log.String())
	}
	if ip := client.LocalIP(); ip != "127.0.0.1" {
		t.Errorf("LocalIP() = %s on the route to loopback", ip)
	}
}

func TestOnlyTheMainPortIsOpen(t *testing.T) {
	port := testservers.FreeNacosPort(t)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
	err = connectError(t, nacos.Config{Addr: listener.Addr().String(), AllowOffline: true})
	mentions(t, err, fmt.Sprintf("gRPC port %d", port+1000), "is closed")
}
