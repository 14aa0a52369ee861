package nacos

import (
	"bytes"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/nacosdriver"
)

const (
	pollInterval = time.Second

	// Nacos 3 acknowledges a write up to 0.7 s before it serves it.
	visibilityTimeout  = 3 * time.Second
	visibilityInterval = 50 * time.Millisecond
)

// WatchConfig follows a config until ctx ends, and then returns nil. It returns
// an error at once for an illegal ID, and when the client is closed. An empty
// group means DEFAULT_GROUP.
//
// fn is called from this goroutine: at once, about once a second, and whenever
// Nacos pushes a change. A call with a nil error means that Nacos confirmed this
// content just now; the content is downloaded only when its checksum differs.
// Otherwise there is no content, and the error wraps ErrNotFound, wraps
// ErrUnreachable, or says why Nacos refused.
func (c *Client) WatchConfig(ctx context.Context, group, dataID string, fn func(content []byte, err error)) error {
	key, err := configKey(group, dataID)
	if err != nil {
		return err
	}
	var content []byte
	var digest string
	refresh := func(ctx context.Context) error {
		changed, err := c.driver.Listen(ctx, map[nacosdriver.Key]string{key: digest})
		if err != nil || len(changed) == 0 {
			return err
		}
		fresh, err := c.driver.GetConfig(ctx, key)
		if err == nil {
			content, digest = fresh, nacosdriver.Digest(fresh)
		}
		return err
	}
	release := func(ctx context.Context, key nacosdriver.Key) error { return c.driver.Unlisten(ctx, key) }
	return c.watch(ctx, &c.configs, key, release, func(ctx context.Context) time.Duration {
		switch err := c.call(ctx, refresh); {
		case ctx.Err() != nil:
		case err != nil:
			fn(nil, fmt.Errorf("reading data ID %q: %w", key.Name, err))
		case len(content) == 0:
			fn(nil, fmt.Errorf("data ID %q %w (group %s, namespace %s): publish it, or check its spelling and group%s",
				key.Name, ErrNotFound, key.Group, c.namespace, c.namespace.advice()))
		default:
			fn(bytes.Clone(content), nil)
		}
		return pollInterval
	})
}

// Publish creates or replaces a config, and waits briefly until Nacos serves it.
// An empty group means DEFAULT_GROUP. Nothing is queued while Nacos is away.
func (c *Client) Publish(ctx context.Context, group, dataID string, content []byte) error {
	key, err := configKey(group, dataID)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(content)) == 0 {
		return fmt.Errorf("publishing data ID %q: Nacos stores no empty config", dataID)
	}
	if !utf8.Valid(content) {
		return fmt.Errorf("publishing data ID %q: the content is not UTF-8, and Nacos would corrupt it", dataID)
	}
	err = c.call(ctx, func(ctx context.Context) error { return c.driver.Publish(ctx, key, content) })
	if err != nil {
		return fmt.Errorf("publishing data ID %q: %w", dataID, err)
	}

	// The write is stored by now. Never seeing it only means that another followed.
	ctx, cancel := context.WithTimeout(ctx, visibilityTimeout)
	defer cancel()
	for {
		served, err := c.driver.GetConfig(ctx, key)
		if err != nil || bytes.Equal(served, content) || !wait(ctx, nil, visibilityInterval) {
			return nil
		}
	}
}
