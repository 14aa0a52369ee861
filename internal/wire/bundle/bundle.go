// Package bundle owns the messages by which several triggers share one request. docs/reference/protocol.md describes
// them. Of this module it imports only pkg/protocol.
package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// Header says, on any answer, that the executor takes bundles.
	Header = "Nacron-Bundles"
	// MaxItems is the most triggers in one.
	MaxItems = 32
)

// Item is one trigger of a bundle, with the values of its two trace headers.
type Item[T any] struct {
	Trigger     T      `json:"trigger"`
	Traceparent string `json:"traceparent,omitempty"`
	Tracestate  string `json:"tracestate,omitempty"`
}

// NewItem takes the trace from the headers that the trigger would have alone.
func NewItem[T any](trigger T, header http.Header) Item[T] {
	return Item[T]{trigger, header.Get("Traceparent"), header.Get("Tracestate")}
}

// Header is the reverse of [NewItem].
func (i Item[T]) Header() http.Header {
	return http.Header{"Traceparent": {i.Traceparent}, "Tracestate": {i.Tracestate}}
}

// Result has one of its fields.
type Result struct {
	Answer  *protocol.Answer  `json:"answer,omitempty"`
	Refusal *protocol.Refusal `json:"refusal,omitempty"`
}

// Is tells a bundle from a single trigger.
func Is(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) }

// Parse leaves each trigger to be read and checked by itself.
func Parse(body []byte) ([]Item[json.RawMessage], error) {
	// What does not fit in an array is passed over, and so takes no memory.
	var items [MaxItems + 1]*Item[json.RawMessage]
	if err := json.Unmarshal(body, &items); err != nil {
		return nil, fmt.Errorf("the body is not a bundle of triggers: %w", err)
	}
	var taken []Item[json.RawMessage]
	for i, item := range items {
		switch {
		case item == nil:
		case i == MaxItems || i != len(taken):
			return nil, fmt.Errorf("a bundle has at most %d items, and none after a null", MaxItems)
		default:
			taken = append(taken, *item)
		}
	}
	if len(taken) == 0 {
		return nil, errors.New("the body is an empty list, and neither a trigger nor a bundle")
	}
	return taken, nil
}
