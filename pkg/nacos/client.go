// Package nacos owns Nacron's connection to Nacos 2 or 3: watching and
// publishing configs, and watching and joining services. It rides out outages,
// and its errors name their cause.
//
// It is the only importer of the Nacos SDK. Of this module it imports only
// internal/base.
package nacos

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

var (
	// ErrUnreachable is wrapped by errors that mean Nacos is away for now.
	ErrUnreachable = nacosdriver.ErrUnreachable
	// ErrNotFound is wrapped by the error for a missing or deleted data ID.
	ErrNotFound = errors.New("not found in Nacos")
	// ErrConflict is wrapped by the error of a CompareAndSwap that another write has overtaken.
	ErrConflict = nacosdriver.ErrConflict
	// ErrNoInstance is wrapped by the error for a service with no usable instance.
	ErrNoInstance = errors.New("no usable instance")
	// ErrLogin is wrapped by the error for a username or password that Nacos refuses.
	ErrLogin = nacosdriver.ErrLogin
	// ErrStale is wrapped by the error for a node that is behind what this client has seen, or behind its database.
	ErrStale = errors.New("a Nacos node serves an older version")
	// ErrBeta is wrapped by the error for a config of which this client is given a beta (gray) release.
	ErrBeta = errors.New("Nacos gives this host a beta release") //nolint:staticcheck // a proper noun

	errClosed = errors.New("the Nacos client is closed")
)

// Config says which Nacos to use, and as whom.
type Config struct {
	// Addr is the main port's host:port, or several of them separated by commas
	// for a cluster. The port defaults to 8848, and a context path after it to
	// /nacos. The gRPC port must be open too. A leading https:// turns TLS on.
	Addr string
	// GRPCOffset is how much higher the gRPC port is than the main one, 1000 by default. It may be negative.
	GRPCOffset int
	// TLS, if set, turns TLS on with these roots and client certificates. It covers both ports, but for the main port
	// of an address that starts with http://.
	TLS *tls.Config
	// Namespace is the namespace's ID, not its name. Empty means public.
	Namespace string
	// Username and Password are needed when Nacos has authentication on.
	Username string
	Password string
	// AccessKey and SecretKey sign each request, for a managed Nacos such as Alibaba Cloud's MSE.
	AccessKey string
	SecretKey string
	// AllowOffline lets Connect and Register succeed while Nacos is unreachable;
	// everything starts working once it is back. A mistake that can be seen,
	// such as a wrong password, is still an error.
	AllowOffline bool
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// complete checks the config, and sets TLS if an address asks for it.
func (c *Config) complete() (servers, error) {
	switch {
	case c.Username == "" && c.Password != "":
		return nil, errors.New("a Nacos password is given without a username")
	case (c.AccessKey == "") != (c.SecretKey == ""):
		return nil, errors.New("a Nacos access key and its secret key must be given together")
	case strings.ContainsFunc(c.AccessKey+c.SecretKey, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("a Nacos access key or secret key holds a space, a line end or a character outside ASCII")
	}
	ss, err := nacosdriver.ParseNodes(c.Addr, c.GRPCOffset, c.TLS != nil)
	if c.TLS == nil && slices.ContainsFunc(ss, func(s server) bool { return s.HTTPS }) {
		c.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return ss, err
}

// Client is a connection to one namespace. It is safe for concurrent use, and a
// process needs only one.
type Client struct {
	driver       nacosdriver.Driver
	namespace    namespace
	allowOffline bool
	log          *slog.Logger

	link     *link
	configs  hints
	services hints
	registry *registry

	life  context.Context // ends at Close
	stop  func()
	loops sync.WaitGroup
}

// Connect connects to Nacos and checks the login and the namespace. ctx bounds
// only the connecting: the client lives until Close.
func Connect(ctx context.Context, config Config) (*Client, error) {
	servers, err := config.complete()
	if err != nil {
		return nil, err
	}
	c := &Client{
		namespace:    parseNamespace(config.Namespace),
		allowOffline: config.AllowOffline,
		log:          cmp.Or(config.Logger, slog.Default()).With("nacos", servers.String()),
		link:         newLink(),
		registry:     &registry{wake: make(chan struct{}, 1), turn: semaphore.NewWeighted(1), entries: map[nacosdriver.Key]*registration{}},
	}
	events := nacosdriver.Events{
		ConfigChanged:  c.configs.wake,
		ServiceChanged: c.services.wake,
		Reconnected:    c.reconnected,
	}
	if factory := nacosdriver.Factory(ctx); factory != nil {
		c.driver = factory(events)
	} else {
		c.driver = newSDKDriver(servers, c.namespace, config, c.log, events)
	}

	err = c.driver.Open(ctx)
	switch {
	case err == nil:
	case config.AllowOffline && errors.Is(err, ErrUnreachable) && !errors.Is(ctx.Err(), context.Canceled):
		c.link.set(err)
		c.log.Warn("starting without Nacos", "error", err)
	default:
		c.driver.Close()
		return nil, err
	}

	life, cancel := context.WithCancel(context.Background())
	c.life = life
	c.stop = sync.OnceFunc(func() {
		cancel()
		c.loops.Wait()
		c.link.set(errClosed)
		c.driver.Close()
	})
	opened := err == nil
	c.loops.Go(func() { c.monitor(opened) })
	c.loops.Go(c.keepRegistered)
	return c, nil
}

// Close ends the connection, and with it the client's registrations. Watches
// that are still running return an error. It may be called more than once.
func (c *Client) Close() error {
	c.stop()
	return nil
}

// LoginTrouble returns an error that wraps [ErrLogin] if Nacos has stopped accepting the password, which it finds out
// within about five minutes. The client works on until its access token expires.
func (c *Client) LoginTrouble() error { return c.driver.LoginTrouble() }

// LocalIP returns this host's address on the route to Nacos, which is the one
// that the other clients of that Nacos are most likely to reach.
func (c *Client) LocalIP() string { return c.driver.LocalIP() }
