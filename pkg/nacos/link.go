package nacos

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
)

const (
	// Together these notice a connection that has gone silent within 2 s.
	pingInterval = 500 * time.Millisecond
	pingTimeout  = 1500 * time.Millisecond

	// refusalPause spaces out attempts that only a person can make succeed.
	refusalPause = 5 * time.Second
)

// link is what the client knows of its connection.
type link struct {
	check chan struct{} // asks the monitor to look now

	mu    sync.Mutex
	up    context.Context // cancelled, with the reason, while Nacos is away
	down  context.CancelCauseFunc
	epoch int // grows whenever the server may have forgotten this client
}

func newLink() *link {
	l := &link{check: make(chan struct{}, 1)}
	l.up, l.down = context.WithCancelCause(context.Background())
	return l
}

func (l *link) state() (up context.Context, epoch int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, l.epoch
}

// set records why Nacos is away, or with nil that it is not, and reports whether
// that is news. One way of being unreachable is as good as another.
func (l *link) set(err error) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := context.Cause(l.up)
	if sameState(old, err) {
		return false
	}
	if old != nil {
		l.up, l.down = context.WithCancelCause(context.Background())
		l.epoch++
	}
	if err != nil {
		l.down(err)
	}
	return true
}

func sameState(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return errors.Is(a, ErrUnreachable) && errors.Is(b, ErrUnreachable) || a.Error() == b.Error()
}

// call makes one request. It fails at once while Nacos is known to be away, and
// gives up as soon as that becomes known.
func (c *Client) call(ctx context.Context, request func(context.Context) error) error {
	up, _ := c.link.state()
	if err := context.Cause(up); err != nil {
		return err
	}
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	err := request(requestCtx)
	if err != nil && ctx.Err() == nil && up.Err() != nil {
		return context.Cause(up)
	}
	return err
}

// monitor keeps the link's state current, and finishes opening the driver for a
// client that started without Nacos.
func (c *Client) monitor(opened bool) {
	for pause := pingInterval; wait(c.life, c.link.check, pause); {
		var err error
		if opened {
			err = c.ping()
		} else {
			err = c.driver.Open(c.life)
			opened = err == nil
		}
		if c.life.Err() != nil {
			return
		}
		if c.link.set(err) {
			if err == nil {
				c.log.Info("connected to Nacos")
			} else {
				c.log.Warn("working without Nacos", "error", err)
			}
			c.wakeAll()
		}
		pause = pingInterval
		if err != nil && !errors.Is(err, ErrUnreachable) {
			pause = refusalPause
		}
	}
}

func (c *Client) ping() error {
	ctx, cancel := context.WithTimeout(c.life, pingTimeout)
	defer cancel()
	return c.driver.Ping(ctx)
}

// reconnected covers the outage that falls between two pings.
func (c *Client) reconnected() {
	c.link.mu.Lock()
	c.link.epoch++
	c.link.mu.Unlock()
	idle.Wake(c.link.check)
	c.wakeAll()
}

func (c *Client) wakeAll() {
	c.configs.wakeAll()
	c.services.wakeAll()
	idle.Wake(c.registry.wake)
}

// wait pauses until a signal or the timeout, and returns false once ctx has ended.
func wait(ctx context.Context, wake <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(timeout):
	}
	return ctx.Err() == nil
}
