package dispatcher

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/nacron/nacron/internal/tasklist/lastgood"
)

// cache is one last good list on disk. With an empty path there is none.
type cache struct{ path string }

func newCache(cfg *Config, listName string) cache {
	if cfg.CacheDir == "" {
		return cache{}
	}
	return cache{filepath.Join(cfg.CacheDir, url.QueryEscape(cfg.Env+"+"+listName)+".json")}
}

// read returns the zero document if nothing is cached.
func (c cache) read() (lastgood.Document, error) {
	if c.path == "" {
		return lastgood.Document{}, nil
	}
	switch content, err := readFile(c.path); {
	case errors.Is(err, fs.ErrNotExist):
		return lastgood.Document{}, nil
	case err != nil:
		return lastgood.Document{}, fmt.Errorf("%s: %w", c.path, err)
	default:
		return lastgood.Decode(c.path, content)
	}
}

// write replaces the file in one step. Only its owner may read it, since params may be confidential.
func (c cache) write(d lastgood.Document) error {
	if c.path == "" {
		return nil
	}
	content, err := d.Encode()
	if err != nil {
		return err
	}
	return atomic.WriteFile(c.path, bytes.NewReader(content))
}
