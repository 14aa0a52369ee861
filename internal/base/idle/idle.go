// Package idle owns the ways in which a loop waits and is woken. It imports nothing of this module.
package idle

import (
	"context"
	"time"
)

// For waits for that long. It reports false, as soon as that is so, if ctx has ended.
func For(ctx context.Context, d time.Duration) bool { return Until(ctx, time.After(d)) }

// Until is [For] with a channel in place of the time.
func Until[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-ctx.Done():
	case <-c:
	}
	return ctx.Err() == nil
}

// Wake never blocks. On a channel with room for one, any number of calls wake its reader once.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
