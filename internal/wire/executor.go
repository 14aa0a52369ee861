package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// Executor is the one way to call an executor, with a method for each route. Package remote implements it over HTTP,
// and [InProcess] for the executor in this process.
//
// If the executor has refused a call, the error wraps its [*protocol.Refusal]. Over HTTP it may instead wrap
// [ErrUnsent] or [ErrNoRoute], and is a [*ResponseError] whenever something has responded.
type Executor interface {
	Info(context.Context) (Info, error)
	Trigger(context.Context, protocol.Trigger) (protocol.Answer, error)
	Sync(context.Context, Sync) (SyncAnswer, error)
	Cancel(context.Context, Cancel) (protocol.Answer, error)
	History(context.Context, History) (HistoryAnswer, error)
	Notes(context.Context, Notes) (struct{}, error)
	Check(context.Context, Check) (CheckAnswer, error)
	Timers(context.Context, Timers) (TimersAnswer, error)
}

var (
	// ErrUnsent says that no connection was made, so nothing can have started.
	ErrUnsent = errors.New("the request was not sent")
	// ErrNoRoute says that whatever is at a URL has answered, and has no such route.
	ErrNoRoute = errors.New("the route is not served")
)

// ResponseError is an HTTP response other than the answer that was asked for. It may come from the executor, from a
// proxy, or from a service that is no executor.
type ResponseError struct {
	// Status is 0 if the response broke off, which says as little about its sender as silence does.
	Status int
	Date   time.Time
	Body   []byte
	// Unread is why there is no Body.
	Unread error
}

func (e *ResponseError) Error() string {
	switch over, isOver := errors.AsType[*http.MaxBytesError](e.Unread); {
	case e.Unread == nil:
		return fmt.Sprintf("HTTP %d with the body %.200q", e.Status, e.Body)
	case isOver:
		return fmt.Sprintf("HTTP %d with a body over the limit of %d bytes", e.Status, over.Limit)
	case e.Status == 0:
		return "could not read the answer: " + e.Unread.Error()
	}
	return e.Unread.Error()
}

// Claimed returns the body read as a refusal, which has no code if it is none. Many frameworks put a "code" in their
// own errors, so this alone does not show that an executor has refused.
func (e *ResponseError) Claimed() *protocol.Refusal {
	var r protocol.Refusal
	if json.Unmarshal(e.Body, &r) != nil {
		return new(protocol.Refusal)
	}
	return &r
}

// Unwrap returns what the response certainly means, or nil.
func (e *ResponseError) Unwrap() error {
	switch r := e.Claimed(); {
	case e.Unread != nil:
		return e.Unread
	case r.Message != "" && r.HTTPStatus() == e.Status && r.Code != protocol.CodeUnknownRoute:
		return r
	case e.Status < http.StatusInternalServerError || e.Status == http.StatusNotImplemented:
		return fmt.Errorf("%w (HTTP %d)", ErrNoRoute, e.Status)
	}
	return nil
}

// FailedAt words the error of a call to url for an operator, who is told the instance and what its response means.
func FailedAt(url string, err error) error {
	switch response, responded := errors.AsType[*ResponseError](err); {
	case !responded:
		return err
	case response.Unread != nil:
		return fmt.Errorf("could not read the answer of %s: %w", url, response.Unread)
	case response.Unwrap() != nil:
		err = response.Unwrap()
	}
	return fmt.Errorf("%s: %w", url, err)
}

// IsOfSignature reports whether a code says that a request's signature is missing or wrong.
func IsOfSignature(code protocol.Code) bool {
	return code == protocol.CodeUnsigned || code == protocol.CodeBadSignature
}

// Malformed is the refusal of a message that cannot be read, or fails its check.
func Malformed(err error) error {
	return &protocol.Refusal{Code: protocol.CodeMalformed, Message: err.Error()}
}

// AsRefusal returns what a caller is told of a route's error.
func AsRefusal(err error) *protocol.Refusal {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal
	}
	return &protocol.Refusal{Code: protocol.CodeUnavailable, Message: "the ledger is out of reach: " + err.Error()}
}

// Encode writes JSON with <, > and & left as they are, so that params and results keep the size at which they were checked.
func Encode(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
