//go:build integration

package nacos_test

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// proxy stands in front of a Nacos's main and gRPC ports.
type proxy struct {
	config     nacos.Config // reaches Nacos through the proxy
	http, grpc *testservers.Address
}

func startProxy(t *testing.T, config nacos.Config) *proxy {
	host, port := splitAddr(t, config.Addr)
	front := testservers.FreeNacosPort(t)
	relayAt := func(offset int) *testservers.Address {
		return testservers.NewAddressAt(t, fmt.Sprintf("127.0.0.1:%d", front+offset), net.JoinHostPort(host, strconv.Itoa(port+offset)))
	}
	p := &proxy{config: config, http: relayAt(0), grpc: relayAt(1000)}
	p.config.Addr = p.http.Addr
	return p
}

// cut closes every connection and refuses new ones.
func (p *proxy) cut() {
	p.http.Cut()
	p.grpc.Cut()
}

// heal opens the ports in the order that a starting Nacos does.
func (p *proxy) heal() {
	p.grpc.Heal()
	p.http.Heal()
}
