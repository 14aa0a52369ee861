package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"golang.org/x/time/rate"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	handshakeTimeout = 5 * time.Second
	// leaveEvery spaces out the moves from a node that is behind, since the next may be no better.
	leaveEvery = 15 * time.Second
)

// sdkDriver speaks to Nacos with the SDK's gRPC stubs and messages, and none of its clients. Those answer from caches and
// drop error codes and the mark of a beta release, so they cannot say what Nacos holds now or why it refused. They also
// write files, take service lists from an open UDP port, and share one logger with the host's own clients.
type sdkDriver struct {
	*webAPI

	channel *channel
	start   func()
	stop    context.CancelFunc
	// silences counts the pings in a row that had no answer.
	silences atomic.Int32
	leaving  *rate.Limiter
}

func newSDKDriver(ss servers, ns namespace, config Config, log *slog.Logger, events nacosdriver.Events) nacosdriver.Driver {
	web := newWebClient(config.TLS)
	life, stop := context.WithCancel(context.Background())
	user := account{ns, &login{servers: ss, web: web, username: config.Username, password: config.Password}, accessKey{config.AccessKey, config.SecretKey}}
	d := &sdkDriver{
		webAPI:  &webAPI{account: user, servers: ss, client: web},
		channel: &channel{servers: ss, tls: config.TLS, namespace: ns, events: events, log: log},
		stop:    stop, leaving: rate.NewLimiter(rate.Every(leaveEvery), 1),
	}
	d.start = sync.OnceFunc(func() { go d.channel.run(life) })
	return d
}

func (d *sdkDriver) Open(ctx context.Context) error {
	if err := d.servers.reach(ctx, d.client); err != nil {
		return err
	}
	if err := d.handshake(ctx); err != nil {
		return err
	}
	// A Nacos with authentication off may refuse any login, and still serve. So a
	// failed login is an error only once a request has been refused.
	_, _ = d.login.renew(ctx)
	probeErr := d.probe(ctx)
	for errors.Is(probeErr, errUserNotLoaded) && idle.For(ctx, time.Second) {
		probeErr = d.probe(ctx)
	}
	if probeErr != nil && !errors.Is(probeErr, errForbidden) {
		return probeErr
	}
	// A namespace's name in place of its ID explains a refusal best.
	if err := d.checkNamespace(ctx); err != nil {
		return err
	}
	return probeErr
}

func (d *sdkDriver) handshake(ctx context.Context) error {
	d.start()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout+time.Duration(len(d.servers)-1)*dialTimeout)
	defer cancel()
	for d.channel.session() == nil {
		if idle.For(ctx, 10*time.Millisecond) {
			continue
		}
		failure := *cmp.Or(d.channel.failure.Load(), new("no answer"))
		if strings.Contains(failure, "tls: ") { // gRPC keeps only the text
			return fmt.Errorf("TLS fails on the gRPC port of Nacos at %s: check that the port has TLS, and the certificates on both sides (%s)", d.servers, failure)
		}
		return fmt.Errorf("%w at %s: its gRPC port (the main port plus %d) takes connections but does not serve them; Nacos may be "+
			"starting, may want TLS, or a proxy in front of it does not pass TCP through (%s: %w)", ErrUnreachable, d.servers, d.servers[0].Offset, failure, ctx.Err())
	}
	return nil
}

// probe checks that this user may read something in the namespace. An executor's
// account may be limited to services, and a publisher's to configs.
func (d *sdkDriver) probe(ctx context.Context) error {
	const name = "nacron-probe"
	_, err := d.GetConfig(ctx, nacosdriver.Key{Group: defaultGroup, Name: name})
	if errors.Is(err, errForbidden) {
		_, err = d.request(ctx, rpc_request.NewServiceQueryRequest(d.namespace.String(), name, defaultGroup, "", false, 0))
	}
	return err
}

func (d *sdkDriver) LocalIP() string { return d.servers.localIP() }

func (d *sdkDriver) LoginTrouble() error { return d.login.refusal() }

func (d *sdkDriver) LeaveNode() {
	if d.leaving.Allow() {
		d.channel.move()
	}
}

// Close does not leave the connection to a goroutine, so that Nacos has been told when a process exits.
func (d *sdkDriver) Close() {
	d.stop()
	if s := d.channel.current.Load(); s != nil {
		_ = s.conn.Close()
	}
}
