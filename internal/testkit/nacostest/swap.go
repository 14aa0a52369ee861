package nacostest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

var errHidden = errors.New("the fake hides its records")

// swaps is what a server needs to answer swaps as badly as Nacos does: it reports each as a success, even a lost one.
type swaps struct {
	writes              []write
	lag                 time.Duration
	noRecords, readOnly bool
	before, after       func()
}

type write struct {
	key      nacosdriver.Key
	digest   string
	replaced nacosdriver.Config
	servedAt time.Time
}

// Lag makes the server serve each write from now on only this long after it is stored, as Nacos 3 does.
func (s *Server) Lag(lag time.Duration) { s.change(func() { s.lag = lag }) }

// HideRecords refuses to show the configs' rows and history from now on, as Nacos 3 does to a client without a login.
func (s *Server) HideRecords() { s.change(func() { s.noRecords = true }) }

// RefuseSwaps treats every client from now on as one whose account may only read.
func (s *Server) RefuseSwaps() { s.change(func() { s.readOnly = true }) }

// AroundSwap has functions called just before and just after the next swap is decided. Either may be nil.
func (s *Server) AroundSwap(before, after func()) {
	s.change(func() { s.before, s.after = before, after })
}

// Store writes a config as the console would, without waiting until it is served.
func (s *Server) Store(group, dataID, content string) {
	s.change(func() { s.store(newKey(group, dataID), []byte(content)) })
}

func (s *Server) store(key nacosdriver.Key, content []byte) {
	w := write{key: key, digest: nacosdriver.Digest(content)}
	if s.lag > 0 {
		w.replaced, w.servedAt = s.configs[key], time.Now().Add(s.lag)
	}
	s.writes = append(s.writes, w)
	if s.configs[key] = (nacosdriver.Config{Content: bytes.Clone(content), StoredAt: s.stamp()}); len(content) == 0 {
		delete(s.configs, key)
	}
	s.pushConfig(key)
}

func (s *Server) served(key nacosdriver.Key) nacosdriver.Config {
	content := s.configs[key]
	for _, w := range slices.Backward(s.writes) {
		if !time.Now().Before(w.servedAt) {
			break
		}
		if w.key == key {
			content = w.replaced
		}
	}
	return content
}

func (c *conn) Swap(ctx context.Context, key nacosdriver.Key, base string, content []byte) (nacosdriver.Witness, error) {
	var before, after func()
	var since int
	var readOnly bool
	err := c.serve(ctx, func(s *Server) {
		before, after, s.before, s.after, since, readOnly = s.before, s.after, nil, nil, len(s.writes), s.readOnly
	})
	if err != nil {
		return nil, err
	}
	if readOnly {
		return nil, fmt.Errorf("the fake's user %w", nacosdriver.ErrForbidden)
	}
	if before != nil {
		before()
	}
	err = c.serve(ctx, func(s *Server) {
		if stored, exists := s.configs[key]; !exists || nacosdriver.Digest(stored.Content) == base {
			s.store(key, content)
		}
	})
	if err != nil {
		return nil, err
	}
	if after != nil {
		after()
	}
	digest := nacosdriver.Digest(content)
	return func(ctx context.Context) (held bool, err error) {
		var hidden bool
		err = c.serve(ctx, func(s *Server) {
			hidden = s.noRecords
			held = slices.ContainsFunc(s.writes[since:], func(w write) bool { return w.key == key && w.digest == digest })
		})
		if hidden {
			return false, errHidden
		}
		return held, err
	}, nil
}
