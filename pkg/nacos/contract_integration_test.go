//go:build integration

package nacos_test

import (
	"net"
	"strconv"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// onBoth runs a test in a fresh namespace of each server.
func onBoth(t *testing.T, test func(*testing.T, nacos.Config)) {
	t.Run("nacos2", func(t *testing.T) { test(t, testservers.Nacos2(t)) })
	t.Run("nacos3", func(t *testing.T) { test(t, testservers.Nacos3(t)) })
}

func TestContractOnNacos(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, config nacos.Config) { test(t, realWorld(t, config)) })
		})
	}
}

func realWorld(t *testing.T, config nacos.Config) world {
	return world{
		client:       func() *nacos.Client { return connect(t, config) },
		deleteConfig: func(group, dataID string) { testservers.DeleteConfig(t, config, group, dataID) },
		addInstances: func(service string, instances ...nacosdriver.Instance) {
			for _, in := range instances {
				ok, err := stock(t, config, clients.NewNamingClient).RegisterInstance(vo.RegisterInstanceParam{
					ServiceName: service, Ip: in.IP, Port: uint64(in.Port), Weight: in.Weight,
					Healthy: in.Healthy, Enable: in.Enabled, Ephemeral: true,
				})
				if !ok {
					t.Fatalf("registering %+v: %v", in, err)
				}
			}
		},
		cuttable: func() (*nacos.Client, func(), func()) {
			p := startProxy(t, config)
			return connect(t, p.config), p.cut, p.heal
		},
	}
}

// stock makes one of the SDK's own clients, as the services around us use them.
// Each takes over the SDK's logger, which is put back for the other tests.
func stock[C interface{ CloseClient() }](t *testing.T, config nacos.Config, create func(vo.NacosClientParam) (C, error)) C {
	t.Helper()
	host, port := splitAddr(t, config.Addr)
	dir, previous := t.TempDir(), logger.GetLogger()
	t.Cleanup(func() { logger.SetLogger(previous) })
	client, err := create(vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{{IpAddr: host, Port: uint64(port)}},
		ClientConfig: &constant.ClientConfig{
			NamespaceId: config.Namespace, Username: config.Username, Password: config.Password,
			CacheDir: dir, LogDir: dir, NotLoadCacheAtStart: true, UpdateCacheWhenEmpty: true,
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.CloseClient)
	return client
}

func splitAddr(t *testing.T, addr string) (host string, port int) {
	t.Helper()
	host, digits, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = strconv.Atoi(digits)
	}
	if err != nil {
		t.Fatal(err)
	}
	return host, port
}
