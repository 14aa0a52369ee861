package nacos

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
)

// releaseTimeout bounds the courtesy of telling Nacos to stop pushing.
const releaseTimeout = time.Second

// watch calls look at once, then after each hint for key or after the pause that
// look returned. The key's last watcher to leave calls release.
func (c *Client) watch(ctx context.Context, h *hints, key nacosdriver.Key,
	release func(context.Context, nacosdriver.Key) error, look func(context.Context) time.Duration,
) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	wake := h.add(key)
	for more := watching.Err() == nil && c.life.Err() == nil; more; {
		more = wait(watching, wake, look(watching))
	}
	if h.remove(key, wake) && c.life.Err() == nil {
		releasing, cancel := context.WithTimeout(c.life, releaseTimeout)
		defer cancel()
		// Pushes that nobody wants are harmless, so a failure is too.
		_ = c.call(releasing, func(ctx context.Context) error { return release(ctx, key) })
		// A watcher that arrived meanwhile must ask for its pushes again.
		h.wake(key)
	}
	if ctx.Err() == nil {
		return errClosed
	}
	return nil
}

// hints fans one subscription a key out to its watchers, without ever blocking
// the connection that delivers it.
type hints struct {
	mu       sync.Mutex
	watchers map[nacosdriver.Key][]chan struct{}
}

func (h *hints) add(key nacosdriver.Key) chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[nacosdriver.Key][]chan struct{}{}
	}
	wake := make(chan struct{}, 1)
	h.watchers[key] = append(h.watchers[key], wake)
	return wake
}

func (h *hints) remove(key nacosdriver.Key, wake chan struct{}) (last bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchers[key] = slices.DeleteFunc(h.watchers[key], func(other chan struct{}) bool { return other == wake })
	if len(h.watchers[key]) > 0 {
		return false
	}
	delete(h.watchers, key)
	return true
}

func (h *hints) wake(key nacosdriver.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, wake := range h.watchers[key] {
		idle.Wake(wake)
	}
}

func (h *hints) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watchers := range h.watchers {
		for _, wake := range watchers {
			idle.Wake(wake)
		}
	}
}
