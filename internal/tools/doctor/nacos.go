package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/pkg/nacos"
)

// node is one address of --nacos. A client is content with any node's gRPC port, so each port is tried here.
type node struct {
	host             string
	port, grpcPort   int
	mainErr, grpcErr error
}

func (n *node) addr(port int) string { return net.JoinHostPort(n.host, strconv.Itoa(port)) }

// nodesOf returns nothing for a bad address, which nacos.Connect explains.
func nodesOf(config nacos.Config) (nodes []*node) {
	addrs, offset := config.Addr, cmp.Or(config.GRPCOffset, 1000)
	for addr := range strings.SplitSeq(addrs, ",") {
		if addr = strings.TrimSpace(addr); addr == "" {
			continue
		}
		if !strings.Contains(addr, "://") {
			addr = "http://" + addr
		}
		u, err := url.Parse(addr)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(addrs, "@?") {
			return nil
		}
		port, err := strconv.Atoi(cmp.Or(u.Port(), "8848"))
		if err != nil || min(port, port+offset) < 1 || max(port, port+offset) > 65535 {
			return nil
		}
		nodes = append(nodes, &node{host: u.Hostname(), port: port, grpcPort: port + offset})
	}
	return nodes
}

func knock(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// connect returns nil if there is no getting past Nacos.
func (e *exam) connect(ctx context.Context) (client *nacos.Client) {
	var err error
	nodes := nodesOf(e.Nacos)
	jobs := []func(context.Context){func(ctx context.Context) { client, err = nacos.Connect(ctx, e.Nacos) }}
	for _, n := range nodes {
		jobs = append(jobs,
			func(ctx context.Context) { n.mainErr = knock(ctx, n.addr(n.port)) },
			func(ctx context.Context) { n.grpcErr = knock(ctx, n.addr(n.grpcPort)) })
	}
	e.step(ctx, jobs...)
	for _, n := range nodes {
		e.checkPorts(n, err != nil)
	}

	login := "no login is needed to read"
	if e.Nacos.AccessKey != "" {
		login = "Nacos lets the access key read"
	}
	if e.Nacos.Username != "" {
		login = fmt.Sprintf("Nacos lets %q read", e.Nacos.Username)
	}
	silent := isSilence(err)
	switch {
	case err == nil:
		e.report.ok("login", "", login)
		e.report.ok("namespace", "", cmp.Or(e.Nacos.Namespace, "public")+" can be read")
	case len(nodes) == 0:
		e.report.add(Failed, "nacos", "", err.Error(), "Correct --nacos.")
	case !slices.ContainsFunc(nodes, func(n *node) bool { return n.grpcErr == nil && (n.mainErr == nil || !silent) }):
		// The ports have explained it.
	case silent:
		e.report.add(Failed, "nacos", "", err.Error(), "Check that Nacos has finished starting, and that any proxy before it passes TCP through on both ports.")
	case strings.Contains(err.Error(), "TLS fails"):
		e.report.add(Failed, "nacos", "", err.Error(), "Give --nacos-ca the certificate of the authority that signed Nacos's, and --nacos a name that is in it.")
	case strings.Contains(err.Error(), "Nacos namespace"): // package nacos has no sentinel for this
		e.report.ok("login", "", "Nacos lists its namespaces")
		e.report.add(Failed, "namespace", "", err.Error(), "Give --namespace the ID that Nacos's console shows beside the name.")
	case e.Nacos.AccessKey != "" && e.Nacos.Username == "":
		e.report.add(Failed, "login", "", err.Error(), "Set NACRON_NACOS_ACCESS_KEY and NACRON_NACOS_SECRET_KEY to a key that may read this namespace.")
	default:
		e.report.add(Failed, "login", "", err.Error(),
			"Give --username a user that may read this namespace, with its password in NACRON_NACOS_PASSWORD.")
	}
	return client
}

func isSilence(err error) bool {
	return errors.Is(err, nacos.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded)
}

// fixForRead returns fix, unless the read failed for want of an answer.
func fixForRead(err error, fix string) string {
	if isSilence(err) {
		return "Check that Nacos is up and not overloaded, and try again, with a longer --timeout if need be."
	}
	return fix
}

func (e *exam) checkPorts(n *node, fatal bool) {
	status, subject := failedIf(fatal), n.addr(n.port)
	switch {
	case n.mainErr != nil && n.grpcErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("nothing answers on the main port %d or the gRPC port %d", n.port, n.grpcPort),
			"Start Nacos, or give --nacos its main port, usually 8848.", n.mainErr.Error())
	case n.grpcErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("the main port is open, but the gRPC port %d is closed", n.grpcPort),
			"Publish or open that port too: it is the main port plus 1000, unless --nacos-grpc-offset says otherwise. It takes Nacos 2 or later.", n.grpcErr.Error())
	case n.mainErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("the gRPC port is open, but the main port %d is closed", n.port),
			"Publish or open that port too: logging in and --app need it.", n.mainErr.Error())
	default:
		e.report.ok("nacos", subject, fmt.Sprintf("the main port and the gRPC port %d are open", n.grpcPort))
	}
}
