package nacos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	// Nacos 3 acknowledges a write up to 0.7 s before it serves it.
	visibilityTimeout  = 3 * time.Second
	visibilityInterval = 50 * time.Millisecond
)

// Publish creates or replaces a config, and waits briefly until Nacos serves it.
// An empty group means DEFAULT_GROUP. Nothing is queued while Nacos is away.
func (c *Client) Publish(ctx context.Context, group, dataID string, content []byte) error {
	key, err := configKey(group, dataID)
	if err != nil {
		return err
	}
	if err = checkWrite(key, content); err == nil {
		err = c.call(ctx, func(ctx context.Context) error { return c.driver.Publish(ctx, key, content) })
	}
	if err != nil {
		return fmt.Errorf("publishing data ID %q: %w", dataID, err)
	}
	// The write is stored by now. Never seeing it only means that another followed.
	_, _ = c.readUntil(ctx, key, func(served []byte) bool { return bytes.Equal(served, content) })
	return nil
}

// CompareAndSwap is Publish for a config that must still hold old, or with an empty old must not exist yet.
//
// It returns nil only once it has seen that Nacos stored the content, even if another write has replaced it since. If
// the config held something else, the error wraps ErrConflict: read it again, and start over. After any other error
// the content may or may not be stored.
//
// To tell a lost swap from one that was replaced at once takes Nacos's history, over HTTP. Where that cannot be read,
// both are ErrConflict.
func (c *Client) CompareAndSwap(ctx context.Context, group, dataID string, old, content []byte) error {
	key, err := configKey(group, dataID)
	if err != nil {
		return err
	}
	if err = checkWrite(key, content); err == nil {
		err = c.swap(ctx, key, old, content)
	}
	if err != nil {
		return fmt.Errorf("publishing data ID %q: %w", dataID, err)
	}
	return nil
}

func (c *Client) swap(ctx context.Context, key nacosdriver.Key, old, content []byte) error {
	// Nacos would create a config that has been deleted, whatever checksum it is given.
	switch served, err := c.read(ctx, key); {
	case err != nil:
		return err
	case !bytes.Equal(served, old):
		return ErrConflict
	case bytes.Equal(old, content):
		return nil
	}

	var witness nacosdriver.Witness
	err := c.call(ctx, func(ctx context.Context) (err error) {
		witness, err = c.driver.Swap(ctx, key, nacosdriver.Digest(old), content)
		return err
	})
	// Even a refusal may be of a second attempt, after a first that was stored.
	refused := errors.Is(err, ErrConflict)
	if err != nil && !refused {
		return err
	}
	served, readErr := c.readUntil(ctx, key, func(served []byte) bool { return refused || !bytes.Equal(served, old) })
	if readErr == nil && bytes.Equal(served, content) {
		return nil
	}

	var held bool
	err = c.call(ctx, func(ctx context.Context) (err error) {
		held, err = witness(ctx)
		return err
	})
	switch {
	case err == nil && held:
		return nil
	case err == nil, refused:
		return ErrConflict
	case readErr != nil:
		return fmt.Errorf("it may or may not be stored, since it cannot be read back: %w", readErr)
	case bytes.Equal(served, old):
		return fmt.Errorf("it may or may not be stored, since Nacos still serves the old content: %w", err)
	default:
		return fmt.Errorf("%w, just before or just after this write (the history would tell, but: %s)", ErrConflict, err.Error())
	}
}

// readUntil returns the content that is done, or else the last that Nacos served within visibilityTimeout.
func (c *Client) readUntil(ctx context.Context, key nacosdriver.Key, done func(served []byte) bool) ([]byte, error) {
	for deadline := time.Now().Add(visibilityTimeout); ; {
		served, err := c.read(ctx, key)
		if err != nil || done(served) || time.Now().After(deadline) {
			return served, err
		}
		idle.For(ctx, visibilityInterval)
	}
}

func checkWrite(key nacosdriver.Key, content []byte) error {
	if strings.HasPrefix(key.Name, cipherPrefix) {
		return errors.New("a data ID that starts with " + cipherPrefix + " is meant to be encrypted, and Nacron would send it in clear: use another")
	}
	if len(bytes.TrimSpace(content)) == 0 {
		return errors.New("Nacos stores no empty config") //nolint:staticcheck // a proper noun
	}
	if !utf8.Valid(content) {
		return errors.New("the content is not UTF-8, and Nacos would corrupt it")
	}
	// An oversized request would cost the connection, and the registrations with it.
	if !nacosdriver.Fits(content) {
		return fmt.Errorf("the content is %w, which takes just under 10 MiB, counted as a JSON string; split it over several data IDs",
			nacosdriver.ErrTooLarge)
	}
	return nil
}
