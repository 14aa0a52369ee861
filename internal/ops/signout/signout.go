// Package signout owns the record of the console's sessions that have been signed out. A cookie proves itself by its
// signature, so only this record can refuse a copy of it.
//
// Of this module it imports only pkg/nacos.
package signout

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/natefinch/atomic"
)

// maxSessions is for each token. It keeps the record well inside the size of a Nacos config.
const maxSessions = 500

// Session names one sign-in.
type Session struct {
	// CanWrite tells which token it stands for. ID is random, and no secret.
	CanWrite bool
	ID       string
	// Expires is in seconds since the epoch. After that the session needs no record.
	Expires int64
}

// ended is the sessions of one token.
type ended struct {
	// Through ends every session that expires by then. It stands for those that did not fit, so that a flood of
	// sign-outs can make a token's users sign in again, but never brings a session back.
	Through  int64            `json:"through,omitempty"`
	Sessions map[string]int64 `json:"sessions"`
}

func (e ended) has(id string, expires int64) bool { return expires <= e.Through || e.Sessions[id] != 0 }

// document only grows, but for what has expired, so any two can be merged in any order.
type document struct {
	About string `json:"about"`
	Read  ended  `json:"read"`
	Write ended  `json:"write"`
}

const about = "Nacron's dispatchers keep the console's signed-out sessions here, until those expire. Do not edit it."

// add reports whether other had anything that e lacked.
func (e *ended) add(other ended, now int64) (news bool) {
	if other.Through > max(e.Through, now) {
		e.Through, news = other.Through, true
	}
	for id, expires := range other.Sessions {
		if expires > now && !e.has(id, expires) {
			if e.Sessions == nil {
				e.Sessions = map[string]int64{}
			}
			e.Sessions[id], news = expires, true
		}
	}
	if over := len(e.Sessions) - maxSessions; over > 0 {
		e.Through = max(e.Through, slices.Sorted(maps.Values(e.Sessions))[over-1])
	}
	maps.DeleteFunc(e.Sessions, func(_ string, expires int64) bool { return expires <= max(e.Through, now) })
	return news
}

func (d *document) add(other document) (news bool) {
	now := time.Now().Unix()
	read, write := d.Read.add(other.Read, now), d.Write.add(other.Write, now)
	return read || write
}

func (d *document) of(canWrite bool) *ended {
	if canWrite {
		return &d.Write
	}
	return &d.Read
}

func (d document) encode() []byte {
	d.About = about
	content, _ := json.Marshal(d) // text and numbers
	return content
}

// Record is safe for concurrent use. The nil record keeps nothing.
type Record struct {
	path string
	log  *slog.Logger

	mu    sync.Mutex
	known document
}

// Open returns a record that outlasts a restart in the file at path, unless that is empty.
func Open(path string, log *slog.Logger) *Record {
	r := &Record{path: path, log: log}
	if path == "" {
		return r
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, &r.known)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.log.Warn("cannot use the signed-out sessions on disk", "path", path, "error", err)
	}
	return r
}

// Has reports whether a session has been signed out.
func (r *Record) Has(s Session) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known.of(s.CanWrite).has(s.ID, s.Expires)
}

// Add signs a session out.
func (r *Record) Add(s Session) {
	if r == nil {
		return
	}
	var d document
	d.of(s.CanWrite).Sessions = map[string]int64{s.ID: s.Expires}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.learn(d)
}

// learn needs r.mu.
func (r *Record) learn(d document) {
	if !r.known.add(d) || r.path == "" {
		return
	}
	if err := atomic.WriteFile(r.path, bytes.NewReader(r.known.encode())); err != nil {
		r.log.Warn("could not keep the signed-out sessions on disk", "path", r.path, "error", err)
	}
}
