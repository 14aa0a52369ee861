//go:build integration

package nacos_test

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestAnotherContextPath(t *testing.T) {
	config := testservers.Nacos3(t)
	p := startProxy(t, config)
	p.http.Cut()
	listener, err := net.Listen("tcp", p.http.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	moved := http.StripPrefix("/ops/registry", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: config.Addr, Path: "/nacos"}))
	go func() { _ = http.Serve(listener, moved) }()

	mentions(t, connectError(t, p.config), "context path is /nacos")
	p.config.Addr += "/ops/registry/"
	client := connect(t, p.config)
	publish(t, client, "G", "app.one", "1")
	if got := watchConfigs(t, client, "G", "app.").next(); got.err != nil || !strings.Contains(got.value, "one") {
		t.Errorf("the set is %q: %v", got.value, got.err)
	}
}

func TestRightsOnOneGroupDoNotCoverAWatch(t *testing.T) {
	config := testservers.Nacos3(t)
	client := connect(t, testservers.Nacos3User(t, config, config.Namespace+":DEFAULT_GROUP:*"))
	publish(t, client, "", "tasks", "one")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_ = client.WatchConfig(ctx, "", "tasks", func(_ []byte, err error) {
		mentions(t, err, "has no permission", "every config of the namespace")
		stop()
	})
}

func TestARefusedServiceInThePublicNamespaceNamesTheResource(t *testing.T) {
	config := testservers.Nacos3(t)
	config.Namespace = ""
	client := connect(t, testservers.Nacos3User(t, config, "public:*:config/*"))
	_, err := client.Register(t.Context(), "nacron-test-"+rand.Text(), nacos.Instance{Port: 1})
	mentions(t, err, "has no permission", "public:*:*")
}
