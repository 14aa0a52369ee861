//go:build integration

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

// refuseSearches returns the address of a proxy that treats a client with no login as a stock Nacos 3 does: it
// answers a search with 403, and serves everything else.
func refuseSearches(t *testing.T, nacosAddr string) (addr string) {
	t.Helper()
	const grpcOffset = 1000
	listen := func(port int) net.Listener {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	port := testservers.FreeNacosPort(t)
	main, grpc := listen(port), listen(port+grpcOffset)

	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: nacosAddr})
	go http.Serve(main, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with Close
		if r.URL.Query().Has("search") {
			http.Error(w, "user not found", http.StatusForbidden)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	host, portText, _ := net.SplitHostPort(nacosAddr)
	nacosPort, _ := strconv.Atoi(portText)
	go relay(grpc, net.JoinHostPort(host, strconv.Itoa(nacosPort+grpcOffset)))
	return main.Addr().String()
}

// relay returns when the listener is closed.
func relay(listener net.Listener, to string) {
	pour := func(into, from net.Conn) {
		_, _ = io.Copy(into, from)
		_ = into.Close()
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		if server, err := net.Dial("tcp", to); err != nil {
			_ = client.Close()
		} else {
			go pour(server, client)
			go pour(client, server)
		}
	}
}
