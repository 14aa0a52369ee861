// Package nacosdriver is the seam between pkg/nacos and a server: one
// connection's worth of requests and pushes, with no cache and no memory across
// reconnects. The real one is in pkg/nacos, and a fake in
// internal/testkit/nacostest. Of this module it imports only internal/base/names.
package nacosdriver

import (
	"context"
	"errors"
)

var (
	// ErrUnreachable is wrapped by every error that waiting may cure.
	ErrUnreachable = errors.New("cannot reach Nacos")
	// ErrConflict is wrapped by the error for a lost swap.
	ErrConflict = errors.New("someone else has changed it")
	// ErrForbidden is wrapped by the error for a request that the user's role does not allow.
	ErrForbidden = errors.New("has no permission")
	// ErrLogin is wrapped by the error for credentials that Nacos refuses.
	ErrLogin = errors.New("cannot log in to Nacos")
	// ErrTooLarge is wrapped by the error for a content that does not fit in a request.
	ErrTooLarge = errors.New("too large for Nacos")
)

// Key names a config (Name is its data ID) or a service.
type Key struct{ Group, Name string }

// Config is one version of a config. It has no Content if the config does not exist: Nacos stores no empty one.
type Config struct {
	Content []byte
	// StoredAt is in epoch milliseconds, or 0 if the server does not say.
	StoredAt int64
	// Beta says that this client is among those of a beta release, and that this is its content.
	Beta bool
}

// Listed is a config that a search has found in the database.
type Listed struct {
	Key
	Digest string
}

// Instance is a service's entry as the server holds it, usable or not.
type Instance struct {
	IP       string
	Port     int
	Weight   float64
	Metadata map[string]string
	Healthy  bool
	Enabled  bool
}

// Driver is a connection to one namespace. Every answer comes from the server.
// Listeners, subscriptions and registrations end with the connection; the
// driver reconnects by itself, and leaves it to the caller to make them again.
type Driver interface {
	// Open connects, and checks the login and the namespace. It may be called
	// again until it has succeeded.
	Open(ctx context.Context) error
	Ping(ctx context.Context) error
	Close()
	LocalIP() string

	// LeaveNode has the connection moved to another node, unless that was done just now.
	LeaveNode()
	// LoginTrouble wraps ErrLogin if Nacos has stopped accepting the password that it once took.
	LoginTrouble() error

	// GetConfig returns the node's own copy, which may be behind the database.
	GetConfig(ctx context.Context, key Key) (Config, error)
	// StoredConfig returns the formal version from the database, through any node that reaches it.
	StoredConfig(ctx context.Context, key Key) (Config, error)
	// Listen asks for pushes, and returns the keys whose Digest differs on the server.
	Listen(ctx context.Context, digests map[Key]string) (changed []Key, err error)
	Unlisten(ctx context.Context, keys ...Key) error
	// SearchConfigs lists the configs whose data ID starts with prefix. It may list
	// others too, since the server can ignore case and take _ for any character,
	// and it may be ahead of GetConfig.
	SearchConfigs(ctx context.Context, group, prefix string) ([]Listed, error)
	// CountConfigs says how many SearchConfigs would list, at far less cost.
	CountConfigs(ctx context.Context, group, prefix string) (int, error)
	Publish(ctx context.Context, key Key, content []byte) error
	// Swap publishes if the config has the Digest base, or does not exist. Neither success nor ErrConflict is proof of
	// what happened, so with either it returns a Witness.
	Swap(ctx context.Context, key Key, base string, content []byte) (Witness, error)

	// Subscribe asks for pushes and returns the present list. It may be repeated.
	Subscribe(ctx context.Context, service Key) ([]Instance, error)
	Unsubscribe(ctx context.Context, service Key) error
	// Services returns the names of up to limit services of a group. Some may have no instance.
	Services(ctx context.Context, group string, limit int) ([]string, error)
	// Register replaces this connection's one instance of the service.
	Register(ctx context.Context, service Key, instance Instance) error
	Deregister(ctx context.Context, service Key, instance Instance) error
}

// Witness reports whether the server's records, which are ahead of GetConfig, show that a config has held a swap's
// content at any time since the swap began. It fails if they cannot be read.
type Witness func(context.Context) (held bool, err error)

// Events receives a driver's pushes. They are hints, and may be lost. None of
// the functions blocks or calls the driver.
type Events struct {
	ConfigChanged  func(Key)
	ServiceChanged func(Key)
	Reconnected    func()
}

type factoryKey struct{}

// WithFactory makes nacos.Connect use the factory's driver in place of the SDK.
func WithFactory(ctx context.Context, factory func(Events) Driver) context.Context {
	return context.WithValue(ctx, factoryKey{}, factory)
}

// Factory returns what WithFactory stored, or nil.
func Factory(ctx context.Context) func(Events) Driver {
	factory, _ := ctx.Value(factoryKey{}).(func(Events) Driver)
	return factory
}
