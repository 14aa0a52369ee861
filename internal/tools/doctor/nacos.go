package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/pkg/nacos"
)

// node is one address of --nacos. A client is content with any node's gRPC port, so each port is tried here.
type node struct {
	nacosdriver.Node
	mainErr, grpcErr error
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
	var nodes []*node
	addresses, _ := nacosdriver.ParseNodes(e.Nacos.Addr, e.Nacos.GRPCOffset, false) // nacos.Connect explains a bad one
	jobs := []func(context.Context){func(ctx context.Context) { client, err = nacos.Connect(ctx, e.Nacos) }}
	for _, address := range addresses {
		n := &node{Node: address}
		nodes = append(nodes, n)
		jobs = append(jobs,
			func(ctx context.Context) { n.mainErr = knock(ctx, n.String()) },
			func(ctx context.Context) { n.grpcErr = knock(ctx, n.GRPCAddr()) })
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
	status, subject := failedIf(fatal), n.String()
	switch {
	case n.mainErr != nil && n.grpcErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("nothing answers on the main port %d or the gRPC port %d", n.Port, n.Port+n.Offset),
			"Start Nacos, or give --nacos its main port, usually 8848.", n.mainErr.Error())
	case n.grpcErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("the main port is open, but the gRPC port %d is closed", n.Port+n.Offset),
			"Publish or open that port too: it is the main port plus 1000, unless --nacos-grpc-offset says otherwise. It takes Nacos 2 or later.", n.grpcErr.Error())
	case n.mainErr != nil:
		e.report.add(status, "nacos", subject, fmt.Sprintf("the gRPC port is open, but the main port %d is closed", n.Port),
			"Publish or open that port too: logging in and --app need it.", n.mainErr.Error())
	default:
		e.report.ok("nacos", subject, fmt.Sprintf("the main port and the gRPC port %d are open", n.Port+n.Offset))
	}
}
