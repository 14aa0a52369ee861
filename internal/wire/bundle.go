package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// BundleHeader says, on any answer, that the executor takes bundles: several triggers in one request.
	BundleHeader = "Nacron-Bundles"
	// MaxBundleItems is the most triggers in one.
	MaxBundleItems = 32
)

// BundleItem is one trigger of a bundle, with the values of its two trace headers.
type BundleItem[T any] struct {
	Trigger     T      `json:"trigger"`
	Traceparent string `json:"traceparent,omitempty"`
	Tracestate  string `json:"tracestate,omitempty"`
}

// NewBundleItem takes the trace from the headers that the trigger would have alone.
func NewBundleItem[T any](trigger T, header http.Header) BundleItem[T] {
	return BundleItem[T]{trigger, header.Get("Traceparent"), header.Get("Tracestate")}
}

// Header is the reverse of [NewBundleItem].
func (i BundleItem[T]) Header() http.Header {
	return http.Header{"Traceparent": {i.Traceparent}, "Tracestate": {i.Tracestate}}
}

// BundleResult has one of its fields.
type BundleResult struct {
	Answer  *protocol.Answer  `json:"answer,omitempty"`
	Refusal *protocol.Refusal `json:"refusal,omitempty"`
}

// IsBundle tells a bundle from a single trigger.
func IsBundle(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) }

// ParseBundle leaves each trigger to be read and checked by itself.
func ParseBundle(body []byte) ([]BundleItem[json.RawMessage], error) {
	// What does not fit in an array is passed over, and so takes no memory.
	var items [MaxBundleItems + 1]*BundleItem[json.RawMessage]
	if err := json.Unmarshal(body, &items); err != nil {
		return nil, fmt.Errorf("the body is not a bundle of triggers: %w", err)
	}
	var taken []BundleItem[json.RawMessage]
	for i, item := range items {
		switch {
		case item == nil:
		case i == MaxBundleItems || i != len(taken):
			return nil, fmt.Errorf("a bundle has at most %d items, and none after a null", MaxBundleItems)
		default:
			taken = append(taken, *item)
		}
	}
	if len(taken) == 0 {
		return nil, errors.New("the body is an empty list, and neither a trigger nor a bundle")
	}
	return taken, nil
}
