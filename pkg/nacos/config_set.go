package nacos

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	maxSetConfigs = 2000
	maxSetBytes   = 16 << 20

	parallelDownloads = 8
)

var (
	errTooManyConfigs = fmt.Errorf("more than %d configs match: delete some, or split them over several prefixes", maxSetConfigs)
	errSetTooLarge    = fmt.Errorf("the configs hold more than %d MiB together: shorten them, or split them over several prefixes", maxSetBytes>>20)
)

// WatchConfigs follows every config of a group whose data ID starts with prefix,
// until ctx ends, and then returns nil. It returns an error at once for an
// illegal group or prefix, and when the client is closed. An empty group means
// DEFAULT_GROUP.
//
// fn is called from this goroutine, at once and about once a second, with the
// contents by whole data ID, which it may keep or change. A nil error means that
// Nacos confirmed exactly this set just now; it may be empty. Otherwise there is
// no set, and the error wraps ErrUnreachable, says why Nacos refused, or says
// that there are more than 2,000 configs or 16 MiB.
func (c *Client) WatchConfigs(ctx context.Context, group, prefix string, fn func(contents map[string][]byte, err error)) error {
	return c.WatchVersions(ctx, group, prefix, nil, func(versions map[string]Version, err error) {
		if err != nil {
			fn(nil, err)
			return
		}
		contents := make(map[string][]byte, len(versions))
		for dataID, v := range versions {
			contents[dataID] = bytes.Clone(v.Content)
		}
		fn(contents, nil)
	})
}

// WatchVersions is to [Client.WatchConfigs] what [Client.WatchVersion] is to WatchConfig. known is by data ID. Calls share
// the bytes of a content that has not changed, so fn must not change them.
func (c *Client) WatchVersions(ctx context.Context, group, prefix string, known map[string]Stamp, fn func(map[string]Version, error)) error {
	key, err := prefixKey(group, prefix)
	if err != nil {
		return err
	}
	set := &configSet{driver: c.driver, group: key.Group, prefix: prefix, known: map[nacosdriver.Key]*tracked{}}
	for dataID, stamp := range known {
		if key, err := configKey(group, dataID); err == nil {
			set.add(key, stamp)
		}
	}
	var audit audit
	var epoch int
	return c.watch(ctx, &c.configs, key, set.release, func(ctx context.Context) time.Duration {
		_, now := c.link.state()
		set.doubt(audit.listing(ctx, c, key.Group, prefix), now != epoch)
		epoch = now
		switch err := c.call(ctx, set.refresh); {
		case ctx.Err() != nil:
		case err != nil:
			fn(nil, fmt.Errorf("reading data IDs %q (group %s, namespace %s): %w", key.Name, key.Group, c.namespace, err))
		default:
			versions := make(map[string]Version, len(set.known))
			for key, t := range set.known {
				versions[key.Name] = t.best
			}
			fn(versions, nil)
		}
		return pollInterval
	})
}

// configSet is what one watch knows. A search only ever adds to it: a config
// leaves when a read of its own ID finds nothing.
type configSet struct {
	driver        nacosdriver.Driver
	group, prefix string
	known         map[nacosdriver.Key]*tracked
}

func (s *configSet) add(key nacosdriver.Key, stamp Stamp) {
	if s.known[key] == nil && key.Group == s.group && strings.HasPrefix(key.Name, s.prefix) {
		s.known[key] = &tracked{key: key, best: Version{Stamp: stamp}}
	}
}

// doubt marks what is to be looked at again: what an audit contradicts, everything after a reconnection, and a few of
// the configs that have not been read for long.
func (s *configSet) doubt(listing map[nacosdriver.Key]string, reconnected bool) {
	rereads := 0
	for _, t := range s.known {
		t.compare(listing)
		if reconnected || rereads < parallelDownloads && time.Since(t.readAt) > rereadAfter {
			t.readAt = time.Time{}
			rereads++
		}
	}
}

// refresh keeps what it has read when it fails, so that the next one carries on.
func (s *configSet) refresh(ctx context.Context) error {
	if err := s.markChanged(ctx); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	// Every known config exists, so an equal count leaves no room for another.
	switch count, err := s.driver.CountConfigs(ctx, s.group, s.prefix); {
	case err != nil:
		return err
	case count > maxSetConfigs:
		return errTooManyConfigs
	case count == len(s.known):
		return nil
	}
	found, err := s.driver.SearchConfigs(ctx, s.group, s.prefix)
	if err != nil {
		return err
	}
	for _, listed := range found {
		s.add(listed.Key, Stamp{})
	}
	return s.settle(ctx)
}

// markChanged compares all checksums in one request, and marks the configs that must be read again.
func (s *configSet) markChanged(ctx context.Context) error {
	if len(s.known) == 0 {
		return nil
	}
	digests := make(map[nacosdriver.Key]string, len(s.known))
	for key, held := range s.known {
		digests[key] = held.digest
	}
	changed, err := s.driver.Listen(ctx, digests)
	for _, key := range changed {
		if t := s.known[key]; t != nil {
			t.readAt = time.Time{}
		}
	}
	return err
}

func (s *configSet) settle(ctx context.Context) error {
	var unsettled []*tracked
	var gone []nacosdriver.Key
	size := 0
	for _, t := range s.known {
		if t.readAt.IsZero() || t.best.Content == nil || t.digest != t.best.Checksum || !t.plain() {
			unsettled = append(unsettled, t)
		} else {
			size += len(t.best.Content)
		}
	}
	var mu sync.Mutex
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(parallelDownloads)
	for _, t := range unsettled {
		reads.Go(func() error {
			err := s.settleOne(reading, t)
			mu.Lock()
			defer mu.Unlock()
			switch size += len(t.best.Content); {
			case err != nil:
				return fmt.Errorf("data ID %q: %w", t.key.Name, err)
			case t.best.Checksum == "":
				delete(s.known, t.key)
				gone = append(gone, t.key)
			case size > maxSetBytes:
				*t = tracked{key: t.key, best: Version{Stamp: t.best.Stamp}}
				return errSetTooLarge
			}
			return nil
		})
	}
	err := reads.Wait()
	if len(gone) > 0 {
		_ = s.driver.Unlisten(ctx, gone...) // pushes that nobody wants are harmless
	}
	return err
}

func (s *configSet) settleOne(ctx context.Context, t *tracked) error {
	if t.readAt.IsZero() {
		if err := t.read(ctx, s.driver); err != nil {
			return err
		}
	}
	t.suspect = t.suspect || t.digest == "" // it is in the set because the database has had it
	return t.settle(ctx, s.driver)
}

// release may stop pushes that another watch wants. That one asks again with its next poll.
func (s *configSet) release(ctx context.Context, _ nacosdriver.Key) error {
	if len(s.known) == 0 {
		return nil
	}
	return s.driver.Unlisten(ctx, slices.Collect(maps.Keys(s.known))...)
}
