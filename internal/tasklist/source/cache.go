package source

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
)

// CachePath returns the file of that name in a cache folder, or nothing if there is no folder.
func CachePath(dir, env, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, url.QueryEscape(env+"+"+name)+".json")
}

// ReadCache returns the zero document if nothing is cached.
func (s Source) ReadCache() (lastgood.Document, error) {
	if s.CachePath == "" {
		return lastgood.Document{}, nil
	}
	switch content, err := ReadFile(s.CachePath); {
	case errors.Is(err, fs.ErrNotExist):
		return lastgood.Document{}, nil
	case err != nil:
		return lastgood.Document{}, fmt.Errorf("%s: %w", s.CachePath, err)
	default:
		return lastgood.Decode(s.CachePath, content)
	}
}

// writeCache replaces the file in one step. Only its owner may read it, since params may be confidential.
func (s Source) writeCache(d lastgood.Document) error {
	if s.CachePath == "" {
		return nil
	}
	content, err := d.Encode()
	if err != nil {
		return err
	}
	return atomic.WriteFile(s.CachePath, bytes.NewReader(content))
}
