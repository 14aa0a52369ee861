package lastgood

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

const maxDataID = 255

// Config is the Nacos config in which the dispatchers of an environment keep one list's document.
type Config struct {
	client        *nacos.Client
	Group, DataID string
}

// NewConfig returns the config beside a list. The list's name is its data ID, or the prefix of several with "*" after it.
func NewConfig(client *nacos.Client, group, env, list string) *Config {
	dataID := "nacron-last-good." + env + "." + strings.TrimSuffix(list, "*") + ".json"
	if len(dataID) > maxDataID {
		dataID = fmt.Sprintf("%.200s.%016x.json", dataID, xxhash.Sum64String(dataID))
	}
	return &Config{client, group, dataID}
}

// envelope is the config's content. It is compressed, since a document spells out every default of every task.
type envelope struct {
	About string `json:"about"`
	Gzip  []byte `json:"gzip"`
}

const about = "Nacron's dispatchers keep the last good version of a task list here, for a restart after a bad edit. Do not edit it."

// Read returns the zero document if there is none.
func (c *Config) Read(ctx context.Context) (Document, error) {
	content, err := c.content(ctx)
	if content == nil {
		return Document{}, err
	}
	return c.unpack(content)
}

func (c *Config) content(ctx context.Context) ([]byte, error) {
	content, err := c.client.ReadConfig(ctx, c.Group, c.DataID)
	if errors.Is(err, nacos.ErrNotFound) {
		return nil, nil
	}
	return content, err
}

// Write stores the document, unless the config has a later one or an equal one that is as good. After an error that
// wraps [nacos.ErrConflict] it is to be called again.
func (c *Config) Write(ctx context.Context, d Document) error {
	old, err := c.content(ctx)
	if err != nil {
		return err
	}
	if stored, err := c.unpack(old); err == nil { // anything else is replaced
		d.Former = After(d.List.Tasks, time.Now(), d, stored)
		d.Edits = d.Edits.With(stored.Edits, time.Now())
		if !d.improves(stored) {
			return nil
		}
	}
	content, err := pack(d)
	if err != nil {
		return err
	}
	return c.client.CompareAndSwap(ctx, c.Group, c.DataID, old, content)
}

// improves: dispatchers differ over one version only in the last good definitions and the former services that they know.
func (d Document) improves(stored Document) bool {
	switch {
	case d.OlderThan(stored):
		return false
	case d.List.Checksum != stored.List.Checksum:
		return true
	case len(d.List.Tasks) != len(stored.List.Tasks):
		return len(d.List.Tasks) > len(stored.List.Tasks)
	}
	for dataID, stamp := range d.Stamps {
		if stamp.StoredAt > stored.Stamps[dataID].StoredAt {
			return true
		}
	}
	return !slices.Equal(d.Former.Names(), stored.Former.Names()) || !slices.Equal(d.List.Rejected, stored.List.Rejected)
}

func pack(d Document) ([]byte, error) {
	content, err := d.Encode()
	if err != nil {
		return nil, err
	}
	if len(content) > tasklist.MaxListBytes {
		return nil, fmt.Errorf("with its defaults spelled out the list is larger than %d MiB; split it", tasklist.MaxListBytes>>20)
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // a buffer takes everything
	_ = writer.Close()
	return json.MarshalIndent(envelope{about, packed.Bytes()}, "", "  ")
}

func (c *Config) unpack(content []byte) (Document, error) {
	var e envelope
	var reader io.Reader
	err := json.Unmarshal(content, &e)
	if err == nil {
		reader, err = gzip.NewReader(bytes.NewReader(e.Gzip))
	}
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, tasklist.MaxListBytes+1))
	}
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", c.DataID, err)
	}
	return Decode(c.DataID, content)
}
