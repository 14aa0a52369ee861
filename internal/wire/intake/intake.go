// Package intake bounds the memory that callers can take before they have shown that they know a secret. A signature
// covers the body, and so can be checked only once that is in. The starter's Intake.java has the same rules.
package intake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// PrefaceHeader is a signature that leaves the body out, with prefaceMethod for a method.
	PrefaceHeader = "Nacron-Preface"
	prefaceMethod = "PREFACE"
	// smallBytes cost about what the connection does, so a body of that size takes no turn.
	smallBytes = 16 << 10
)

// ErrBusy is the error for a body that got no room in time.
var ErrBusy = errors.New("too many large requests are being read from callers that are not yet known")

// Preface lets a signed request with a large body go past the [Budget].
func Preface(r *http.Request, secret string, now time.Time) {
	if r.ContentLength > smallBytes {
		r.Header.Set(PrefaceHeader, protocol.Sign(secret, now, prefaceMethod, r.URL.RequestURI(), nil))
	}
}

// Prefaced reports whether the request's head was signed with one of the secrets. target is as for [protocol.Verify].
func Prefaced(r *http.Request, secrets []string, target string) bool {
	preface := r.Header.Get(PrefaceHeader)
	return preface != "" && protocol.Verify(preface, secrets, time.Now(), prefaceMethod, target, nil) == nil
}

// Budget is the bytes that unknown callers share. A nil one has no limit.
type Budget struct{ room *semaphore.Weighted }

// New returns a budget of that size, which no limit of a [Budget.Read] may exceed.
func New(size int64) *Budget { return &Budget{semaphore.NewWeighted(size)} }

// Read returns a body of up to limit bytes, or a [*http.MaxBytesError]. It waits for room as long as patience. The
// caller always calls release, once it has checked the body or has done with it.
func (b *Budget) Read(w http.ResponseWriter, r *http.Request, limit int64, patience time.Duration) (body []byte, release func(), err error) {
	release = func() {}
	in := http.MaxBytesReader(w, r.Body, limit)
	if body, err = io.ReadAll(io.LimitReader(in, smallBytes+1)); err != nil || len(body) <= smallBytes {
		return body, release, err
	}
	size := r.ContentLength
	if size > limit {
		_, err := io.Copy(io.Discard, in) // a caller that is still sending would miss the answer
		return nil, release, err
	}
	if size <= 0 {
		size = limit
	}
	if b != nil {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		if b.room.Acquire(ctx, size) != nil {
			return nil, release, ErrBusy
		}
		release = func() { b.room.Release(size) }
	}
	whole := bytes.NewBuffer(append(make([]byte, 0, size+bytes.MinRead), body...))
	_, err = whole.ReadFrom(in)
	return whole.Bytes(), release, err
}
