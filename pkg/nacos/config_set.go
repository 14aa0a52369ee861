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

	"github.com/nacron/nacron/internal/nacosdriver"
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
	key, err := prefixKey(group, prefix)
	if err != nil {
		return err
	}
	set := &configSet{driver: c.driver, group: key.Group, prefix: prefix, known: map[nacosdriver.Key]download{}}
	return c.watch(ctx, &c.configs, key, set.release, func(ctx context.Context) time.Duration {
		switch err := c.call(ctx, set.refresh); {
		case ctx.Err() != nil:
		case err != nil:
			fn(nil, fmt.Errorf("reading data IDs %q (group %s, namespace %s): %w", key.Name, key.Group, c.namespace, err))
		default:
			fn(set.contents(), nil)
		}
		return pollInterval
	})
}

// configSet is what one watch knows. A search only ever adds to it: a config
// leaves when a read of its own ID finds nothing.
type configSet struct {
	driver        nacosdriver.Driver
	group, prefix string
	known         map[nacosdriver.Key]download
}

// download is zero for a config that has yet to be read, or read again.
type download struct {
	content []byte
	digest  string
}

// refresh keeps what it has read when it fails, so that the next one carries on.
func (s *configSet) refresh(ctx context.Context) error {
	if err := s.dropChanged(ctx); err != nil {
		return err
	}
	if err := s.readMissing(ctx); err != nil {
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
	for _, key := range found {
		if _, ok := s.known[key]; !ok && key.Group == s.group && strings.HasPrefix(key.Name, s.prefix) {
			s.known[key] = download{}
		}
	}
	return s.readMissing(ctx)
}

// dropChanged compares all checksums in one request, and drops the content that is out of date.
func (s *configSet) dropChanged(ctx context.Context) error {
	if len(s.known) == 0 {
		return nil
	}
	digests := make(map[nacosdriver.Key]string, len(s.known))
	for key, held := range s.known {
		digests[key] = held.digest
	}
	changed, err := s.driver.Listen(ctx, digests)
	for _, key := range changed {
		s.known[key] = download{}
	}
	return err
}

func (s *configSet) readMissing(ctx context.Context) error {
	var missing, gone []nacosdriver.Key
	size := 0
	for key, held := range s.known {
		if size += len(held.content); held.content == nil {
			missing = append(missing, key)
		}
	}
	var mu sync.Mutex
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(parallelDownloads)
	for _, key := range missing {
		reads.Go(func() error {
			content, err := s.driver.GetConfig(reading, key)
			mu.Lock()
			defer mu.Unlock()
			switch size += len(content); {
			case err != nil:
				return fmt.Errorf("data ID %q: %w", key.Name, err)
			case len(content) == 0:
				delete(s.known, key)
				gone = append(gone, key)
			case size > maxSetBytes:
				return errSetTooLarge
			default:
				s.known[key] = download{content, nacosdriver.Digest(content)}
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

func (s *configSet) contents() map[string][]byte {
	contents := make(map[string][]byte, len(s.known))
	for key, held := range s.known {
		contents[key.Name] = bytes.Clone(held.content)
	}
	return contents
}

// release may stop pushes that another watch wants. That one asks again with its next poll.
func (s *configSet) release(ctx context.Context, _ nacosdriver.Key) error {
	if len(s.known) == 0 {
		return nil
	}
	return s.driver.Unlisten(ctx, slices.Collect(maps.Keys(s.known))...)
}
