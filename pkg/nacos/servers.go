package nacos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const probeTimeout = 2 * time.Second

type server = nacosdriver.Node

type servers []server

func (ss servers) String() string {
	addrs := make([]string, len(ss))
	for i, s := range ss {
		addrs[i] = s.String()
	}
	return strings.Join(addrs, ",")
}

// reach returns nil if any node's gRPC port is open, and otherwise says what is
// wrong.
func (ss servers) reach(ctx context.Context, web *http.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(ss))
	for _, s := range ss {
		go func() { results <- reach(ctx, s, web) }()
	}
	var errs []error
	for range ss {
		err := <-results
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func reach(ctx context.Context, s server, web *http.Client) error {
	dialer := net.Dialer{Timeout: probeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", s.GRPCAddr())
	if err == nil {
		return conn.Close()
	}
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, _, httpErr := fetch(probeCtx, web, s.URL("/"), nil, nil)
	if httpErr == nil && !gatewayError(status) {
		// Nacos opens its gRPC port before it serves HTTP, so waiting will not help.
		return fmt.Errorf("%s answers HTTP, but Nacos's gRPC port %d (the main port plus %d) is closed: "+
			"publish or open that port too, and check that this is the main port of Nacos 2 or later (%w)",
			s, s.Port+s.Offset, s.Offset, err)
	}
	return fmt.Errorf("%w at %s: nothing answers there or on the gRPC port %d; "+
		"check that Nacos is running and that this is its main port, usually 8848 (%w)",
		ErrUnreachable, s, s.Port+s.Offset, err)
}

// localIP returns the source address of the route to the first node that has one.
func (ss servers) localIP() string {
	dialer := net.Dialer{Timeout: probeTimeout}
	for _, s := range ss {
		// Dialling UDP picks a route and sends nothing. IPv4 comes first because a
		// name such as localhost has both kinds, and not every service listens on both.
		for _, network := range []string{"udp4", "udp6"} {
			if conn, err := dialer.Dial(network, s.String()); err == nil {
				_ = conn.Close()
				return conn.LocalAddr().(*net.UDPAddr).IP.String()
			}
		}
	}
	// A container's name does not resolve while it is down.
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if n, ok := addr.(*net.IPNet); ok && n.IP.To4() != nil && n.IP.IsGlobalUnicast() {
			return n.IP.String()
		}
	}
	return "127.0.0.1"
}
