package nacos

import (
	"context"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const pollInterval = time.Second

// ReadConfig reads a config once, and never a beta release of it.
// An empty group means DEFAULT_GROUP. The error wraps ErrNotFound, wraps ErrUnreachable,
// or says why Nacos refused.
func (c *Client) ReadConfig(ctx context.Context, group, dataID string) ([]byte, error) {
	key, err := configKey(group, dataID)
	if err != nil {
		return nil, err
	}
	content, err := c.read(ctx, key)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading data ID %q: %w", dataID, err)
	case len(content) == 0:
		return nil, c.notFound(key)
	}
	return content, nil
}

func (c *Client) read(ctx context.Context, key nacosdriver.Key) (content []byte, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		config, err := c.driver.GetConfig(ctx, key)
		if config.Beta {
			if config, err = c.driver.StoredConfig(ctx, key); err != nil {
				return betaError(err)
			}
		}
		content = config.Content
		return err
	})
	return content, err
}

func (c *Client) notFound(key nacosdriver.Key) error {
	return fmt.Errorf("data ID %q %w (group %s, namespace %s): publish it, or check its spelling and group%s",
		key.Name, ErrNotFound, key.Group, c.namespace, c.namespace.advice())
}

// WatchConfig follows a config until ctx ends, and then returns nil. It returns
// an error at once for an illegal ID, and when the client is closed. An empty
// group means DEFAULT_GROUP.
//
// fn is called from this goroutine: at once, about once a second, and whenever
// Nacos pushes a change. A call with a nil error means that Nacos confirmed this
// content just now. It is never a beta release, nor older than one given before.
// Otherwise there is no content, and the error wraps ErrNotFound, wraps
// ErrUnreachable, ErrStale or ErrBeta, or says why Nacos refused.
//
// Calls share the bytes of a content that has not changed, so fn must not change them.
func (c *Client) WatchConfig(ctx context.Context, group, dataID string, fn func(content []byte, err error)) error {
	return c.WatchVersion(ctx, group, dataID, Stamp{}, func(v Version, err error) { fn(v.Content, err) })
}

// WatchVersion is [Client.WatchConfig] for a caller that remembers versions across restarts. It gives none that is older
// than known, unless Nacos's database shows that it is the present one.
func (c *Client) WatchVersion(ctx context.Context, group, dataID string, known Stamp, fn func(Version, error)) error {
	key, err := configKey(group, dataID)
	if err != nil {
		return err
	}
	t := &tracked{key: key, best: Version{Stamp: known}}
	var audit audit
	var epoch int
	refresh := func(ctx context.Context) error {
		if _, now := c.link.state(); now != epoch {
			epoch, t.readAt = now, time.Time{}
		}
		changed, err := c.driver.Listen(ctx, map[nacosdriver.Key]string{key: t.digest})
		if err == nil && (len(changed) > 0 || time.Since(t.readAt) > rereadAfter) {
			err = t.read(ctx, c.driver)
		}
		if err != nil {
			return err
		}
		return t.settle(ctx, c.driver)
	}
	release := func(ctx context.Context, key nacosdriver.Key) error { return c.driver.Unlisten(ctx, key) }
	return c.watch(ctx, &c.configs, key, release, func(ctx context.Context) time.Duration {
		t.compare(audit.listing(ctx, c, key.Group, key.Name))
		switch err := c.call(ctx, refresh); {
		case ctx.Err() != nil:
		case err != nil:
			fn(Version{}, fmt.Errorf("reading data ID %q: %w", key.Name, err))
		case t.best.Checksum == "":
			fn(Version{}, c.notFound(key))
		default:
			fn(t.best, nil)
		}
		return pollInterval
	})
}
