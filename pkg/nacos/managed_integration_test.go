//go:build integration

package nacos_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// behindTLS puts both ports of a Nacos behind TLS, at an offset of their own, and writes what clients send to sent.
func behindTLS(t *testing.T, config nacos.Config, sent io.Writer) nacos.Config {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: config.Addr})
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Spas-Signature") != "" {
			_, _ = io.WriteString(sent, "signed over HTTP")
		}
		forward.ServeHTTP(w, r)
	}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	grpc, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: front.TLS.Certificates, NextProtos: []string{"h2"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = grpc.Close() })
	host, port := splitAddr(t, config.Addr)
	go func() {
		for {
			client, err := grpc.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port+1000))); err == nil {
				go func() { _, _ = io.Copy(server, io.TeeReader(client, sent)); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	config.Addr, config.TLS = front.Listener.Addr().String(), front.Client().Transport.(*http.Transport).TLSClientConfig
	config.GRPCOffset = grpc.Addr().(*net.TCPAddr).Port - front.Listener.Addr().(*net.TCPAddr).Port
	return config
}

func TestTLSAccessKeysAndAnotherOffset(t *testing.T) {
	var sent logBuffer
	config := behindTLS(t, testservers.Nacos3(t), &sent)
	config.AccessKey, config.SecretKey = "the-access-key", "the-secret-key"
	client := connect(t, config)
	publish(t, client, "G", "app.one", "1")
	watchConfigs(t, client, "G", "app.").await("app.one=1", nil)
	register(t, client, "orders", nacos.Instance{Port: 1})
	watchService(t, client, "orders").await("1", nil)
	for part, want := range map[string]bool{"signed over HTTP": true, "Spas-Signature": true, "@@DEFAULT_GROUP@@orders": true, config.AccessKey: true, config.SecretKey: false} {
		if strings.Contains(sent.String(), part) != want {
			t.Errorf("%q was sent: %t", part, !want)
		}
	}

	config.Addr, config.TLS, config.AllowOffline = "https://"+config.Addr, nil, true
	mentions(t, connectError(t, config), "TLS fails", "unknown authority")
}

func TestBetaReleaseOnNacos(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		client := connect(t, config)
		publish(t, client, "", "tasks", "one")
		content := newFeed(t, func(ctx context.Context, record func(call)) error {
			return client.WatchVersion(ctx, "", "tasks", nacos.Stamp{}, func(v nacos.Version, err error) {
				if string(v.Content) == "beta" {
					t.Error("the beta release was given")
				}
				record(call{value: string(v.Content), err: errors.Join(err, v.Warning)})
			})
		})
		content.await("one", nil)
		stop := testservers.PublishBeta(t, config, "tasks", "beta", client.LocalIP())
		content.await("one", nacos.ErrBeta)
		if err := client.CompareAndSwap(t.Context(), "", "tasks", []byte("one"), []byte("two")); err != nil {
			t.Fatal(err)
		}
		content.await("two", nacos.ErrBeta)
		stop()
		content.await("two", nil)
	})
}
