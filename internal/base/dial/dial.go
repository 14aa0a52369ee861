// Package dial lets a test give dispatchers and executors a network in memory, so that they can run in simulated time.
// It imports nothing of ours.
package dial

import (
	"context"
	"net"
	"time"
)

// Func is the type of [net.Dialer.DialContext].
type Func = func(ctx context.Context, network, address string) (net.Conn, error)

type key struct{}

// With has the requests that are made under a context connect by f.
func With(ctx context.Context, f Func) context.Context { return context.WithValue(ctx, key{}, f) }

// Within connects as [With] has said, or else over the machine's network. A timeout of 0 is none.
func Within(timeout time.Duration) Func {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if f, ok := ctx.Value(key{}).(Func); ok {
			return f(ctx, network, address)
		}
		return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	}
}
