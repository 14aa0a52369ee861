package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	defaultOffset = 1000
	defaultPath   = "/nacos"
	probeTimeout  = 2 * time.Second
)

// server is one Nacos node, by its main (HTTP) port.
type server struct {
	host string
	port int
	path string // the context path, or empty for defaultPath
	// offset leads from port to the gRPC port.
	offset int
	// https is about the main port alone.
	https bool
}

func (s server) String() string           { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }
func (s server) grpcAddr() string         { return net.JoinHostPort(s.host, strconv.Itoa(s.port+s.offset)) }
func (s server) route(path string) string { return cmp.Or(s.path, defaultPath) + path }

func (s server) url(path string) string {
	if s.https {
		return "https://" + s.String() + s.route(path)
	}
	return "http://" + s.String() + s.route(path)
}

type servers []server

func (ss servers) String() string {
	addrs := make([]string, len(ss))
	for i, s := range ss {
		addrs[i] = s.String()
	}
	return strings.Join(addrs, ",")
}

func parseServers(config Config) (servers, error) {
	addr := config.Addr
	// Checked first, since the other errors quote the address.
	if strings.ContainsAny(addr, "@?") {
		return nil, errors.New("the Nacos address holds a login or a query: give host:port, and the username and password separately")
	}
	var parsed servers
	for part := range strings.SplitSeq(addr, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		s, err := parseServer(part, cmp.Or(config.GRPCOffset, defaultOffset), config.TLS != nil)
		if err != nil {
			return nil, fmt.Errorf("bad Nacos address %q: %w", part, err)
		}
		parsed = append(parsed, s)
	}
	if len(parsed) == 0 {
		return nil, errors.New("no Nacos address: give host:port, such as 127.0.0.1:8848")
	}
	return parsed, nil
}

func parseServer(addr string, offset int, secure bool) (server, error) {
	switch {
	case strings.Contains(addr, "://"):
	case secure:
		addr = "https://" + addr
	default:
		addr = "http://" + addr
	}
	u, err := url.Parse(addr)
	if err != nil || u.Hostname() == "" {
		return server{}, errors.New("write host:port, such as 127.0.0.1:8848")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return server{}, fmt.Errorf("%s is not supported; give host:port, with https:// before it for TLS", u.Scheme)
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), "8848"))
	if lowest, highest := max(1, 1-offset), min(65535, 65535-offset); err != nil || port < lowest || port > highest {
		return server{}, fmt.Errorf("the port must be between %d and %d, since gRPC uses the one %d higher", lowest, highest, offset)
	}
	path := strings.TrimRight(strings.TrimSuffix(u.EscapedPath(), "index.html"), "/")
	return server{host: u.Hostname(), port: port, path: path, offset: offset, https: u.Scheme == "https"}, nil
}

// reach returns nil if any node's gRPC port is open, and otherwise says what is
// wrong.
func (ss servers) reach(ctx context.Context, web *http.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(ss))
	for _, s := range ss {
		go func() { results <- s.reach(ctx, web) }()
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

func (s server) reach(ctx context.Context, web *http.Client) error {
	dialer := net.Dialer{Timeout: probeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", s.grpcAddr())
	if err == nil {
		return conn.Close()
	}
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, _, httpErr := fetch(probeCtx, web, s.url("/"), nil, nil)
	if httpErr == nil && !gatewayError(status) {
		// Nacos opens its gRPC port before it serves HTTP, so waiting will not help.
		return fmt.Errorf("%s answers HTTP, but Nacos's gRPC port %d (the main port plus %d) is closed: "+
			"publish or open that port too, and check that this is the main port of Nacos 2 or later (%w)",
			s, s.port+s.offset, s.offset, err)
	}
	return fmt.Errorf("%w at %s: nothing answers there or on the gRPC port %d; "+
		"check that Nacos is running and that this is its main port, usually 8848 (%w)",
		ErrUnreachable, s, s.port+s.offset, err)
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
