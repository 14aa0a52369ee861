package nacosdriver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const defaultOffset, defaultPath = 1000, "/nacos"

// Node is one Nacos node, by its main (HTTP) port.
type Node struct {
	Host string
	Port int
	Path string // the context path, or empty for the default
	// Offset leads from Port to the gRPC port.
	Offset int
	// HTTPS is about the main port alone.
	HTTPS bool
}

func (n Node) String() string { return net.JoinHostPort(n.Host, strconv.Itoa(n.Port)) }

// GRPCAddr returns the host and the gRPC port.
func (n Node) GRPCAddr() string { return net.JoinHostPort(n.Host, strconv.Itoa(n.Port+n.Offset)) }

// Route puts the context path before path.
func (n Node) Route(path string) string { return cmp.Or(n.Path, defaultPath) + path }

// URL is that of a route on the main port.
func (n Node) URL(path string) string {
	if n.HTTPS {
		return "https://" + n.String() + n.Route(path)
	}
	return "http://" + n.String() + n.Route(path)
}

// ParseNodes reads addresses with commas between them. An offset of 0 is the default one.
func ParseNodes(addr string, offset int, secure bool) ([]Node, error) {
	// Checked first, since the other errors quote the address.
	if strings.ContainsAny(addr, "@?") {
		return nil, errors.New("the Nacos address holds a login or a query: give host:port, and the username and password separately")
	}
	var parsed []Node
	for part := range strings.SplitSeq(addr, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		s, err := parseNode(part, cmp.Or(offset, defaultOffset), secure)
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

func parseNode(addr string, offset int, secure bool) (Node, error) {
	switch {
	case strings.Contains(addr, "://"):
	case secure:
		addr = "https://" + addr
	default:
		addr = "http://" + addr
	}
	u, err := url.Parse(addr)
	if err != nil || u.Hostname() == "" {
		return Node{}, errors.New("write host:port, such as 127.0.0.1:8848")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return Node{}, fmt.Errorf("%s is not supported; give host:port, with https:// before it for TLS", u.Scheme)
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), "8848"))
	if lowest, highest := max(1, 1-offset), min(65535, 65535-offset); err != nil || port < lowest || port > highest {
		return Node{}, fmt.Errorf("the port must be between %d and %d, since gRPC uses the one %d higher", lowest, highest, offset)
	}
	path := strings.TrimRight(strings.TrimSuffix(u.EscapedPath(), "index.html"), "/")
	return Node{Host: u.Hostname(), Port: port, Path: path, Offset: offset, HTTPS: u.Scheme == "https"}, nil
}
