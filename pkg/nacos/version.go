package nacos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	// stampGrain: Nacos on MySQL dates a version to the second, so stamps that are closer tell no order.
	stampGrain = 1000
	// lagPatience is how long a sound node may be behind the database.
	lagPatience = 5 * time.Second
	// auditEvery is how often a watch compares its checksums with the database's.
	auditEvery = 15 * time.Second
	// rereadAfter: a config that was changed and changed back between two polls has a new stamp and its old checksum.
	rereadAfter = time.Minute
)

// Stamp names a version of a config.
type Stamp struct {
	// Checksum is the hex MD5 of the content.
	Checksum string `json:"checksum"`
	// StoredAt is when Nacos stored it, in epoch milliseconds, or 0 if Nacos does not say. Within one watch it grows with
	// every change, even where Nacos's clock does not.
	StoredAt int64 `json:"storedAt"`
}

// Version is a config's formal content, as Nacos has just confirmed it.
type Version struct {
	Stamp
	Content []byte
	// Warning, if set, needs a person although the content is right. It wraps [ErrBeta] or [ErrStale] if the content had to
	// be read from Nacos's database.
	Warning error
}

// tracked is what a watch knows of one config. A node serves configs from a copy of its own, which stops changing when the
// node loses the database. So whatever does not look newer than the best version so far is checked against the database.
type tracked struct {
	key nacosdriver.Key
	// served is what the node gave at readAt, which is zero if it must be read again.
	served nacosdriver.Config
	digest string
	readAt time.Time
	// best has no Checksum while the config does not exist.
	best Version
	// suspect asks for one look at the database. behindSince is when that first contradicted served.
	suspect     bool
	behindSince time.Time
}

func (t *tracked) read(ctx context.Context, driver nacosdriver.Driver) error {
	served, err := driver.GetConfig(ctx, t.key)
	if err != nil {
		return err
	}
	digest := nacosdriver.Digest(served.Content)
	if digest != t.digest {
		t.behindSince = time.Time{}
	}
	if digest == t.best.Checksum && t.best.Content != nil { // or each reading would hold a long list a second time
		served.Content = t.best.Content
	}
	t.served, t.digest, t.readAt = served, digest, time.Now()
	return nil
}

// plain reports whether served can be taken at its word.
func (t *tracked) plain() bool {
	return !t.served.Beta && !t.suspect && t.behindSince.IsZero() &&
		(t.digest == t.best.Checksum || t.served.StoredAt > t.best.StoredAt || t.best.Stamp == Stamp{})
}

// settle brings best up to date, or says why it cannot be confirmed.
func (t *tracked) settle(ctx context.Context, driver nacosdriver.Driver) error {
	if t.plain() {
		t.adopt(t.served, t.digest)
		return nil
	}
	t.suspect = false
	stored, err := driver.StoredConfig(ctx, t.key)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		t.adopt(stored, nacosdriver.Digest(stored.Content))
		t.judgeNode(driver)
		return nil
	case t.served.Beta:
		return betaError(err)
	case !t.behindSince.IsZero(), t.digest != t.best.Checksum && t.served.StoredAt != 0 && t.served.StoredAt <= t.best.StoredAt-stampGrain:
		driver.LeaveNode()
		return fmt.Errorf("%w than the one stored at %s, and Nacos's database cannot be asked (%s): check that every node "+
			"reaches it. If the older version is meant, publish it again", ErrStale, time.UnixMilli(t.best.StoredAt).UTC().Format(time.RFC3339), err.Error())
	}
	t.adopt(t.served, t.digest)
	return nil
}

func (t *tracked) adopt(config nacosdriver.Config, digest string) {
	if digest != t.best.Checksum {
		t.best.Content = nil
		if digest != "" && t.best.StoredAt != 0 {
			t.best.StoredAt++
		}
	}
	if t.best.Content == nil {
		t.best.Content = config.Content
	}
	t.best.Checksum, t.best.StoredAt, t.best.Warning = digest, max(t.best.StoredAt, config.StoredAt), nil
}

// judgeNode follows a look at the database.
func (t *tracked) judgeNode(driver nacosdriver.Driver) {
	switch {
	case t.served.Beta:
		t.best.Warning = fmt.Errorf("data ID %q: %w, which is ignored in favour of the formal one: stop the beta, or publish it for all", t.key.Name, ErrBeta)
	case t.digest == t.best.Checksum:
		t.behindSince = time.Time{}
	case t.behindSince.IsZero():
		t.behindSince = time.Now()
	case time.Since(t.behindSince) > lagPatience:
		driver.LeaveNode()
		t.best.Warning = fmt.Errorf("data ID %q: %w than its database has, so that one is used: check that every node reaches the database",
			t.key.Name, ErrStale)
	}
}

func betaError(cause error) error {
	return fmt.Errorf("%w, and the formal one cannot be read (%s): stop the beta, or publish it for all", ErrBeta, cause.Error())
}

// audit finds out that a node is behind when nothing newer has ever come from it. It runs beside its watch, since a search
// may take as long as a node without a database likes.
type audit struct {
	due    time.Time
	result chan []nacosdriver.Listed
}

// listing returns the database's checksums when a search has brought them, and starts the next search when it is due.
func (a *audit) listing(ctx context.Context, c *Client, group, prefix string) (digests map[nacosdriver.Key]string) {
	switch now := time.Now(); {
	case a.due.IsZero():
		a.due, a.result = now.Add(auditEvery), make(chan []nacosdriver.Listed, 1)
	case now.After(a.due):
		a.due = now.Add(auditEvery)
		go func() {
			ctx, cancel := context.WithTimeout(ctx, auditEvery)
			defer cancel()
			if found, err := c.driver.SearchConfigs(ctx, group, prefix); err == nil {
				select {
				case a.result <- found:
					c.configs.wakeAll()
				default:
				}
			} else if !errors.Is(err, context.Canceled) {
				c.log.Debug("could not compare configs with Nacos's database", "error", err)
			}
		}()
	}
	select {
	case found := <-a.result:
		digests = make(map[nacosdriver.Key]string, len(found))
		for _, listed := range found {
			digests[listed.Key] = listed.Digest
		}
	default:
	}
	return digests
}

// compare takes an audit's listing, which is nil between audits.
func (t *tracked) compare(listing map[nacosdriver.Key]string) {
	t.suspect = t.suspect || listing != nil && listing[t.key] != t.best.Checksum
}
