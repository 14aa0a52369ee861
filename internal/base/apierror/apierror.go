// Package apierror owns the error with which an operator's request is refused. It is below the API so that the editor
// of the task lists can give one too.
//
// It may import only phrase.
package apierror

import (
	"cmp"
	"net/http"

	"github.com/nacron/nacron/internal/base/phrase"
)

// Error is the body of every answer whose HTTP status is not 200.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	words   *phrase.Phrase
}

// Errorf returns an error that the console can word in its user's language. See [phrase.New].
func Errorf(code Code, format string, args ...any) *Error {
	words := phrase.New(format, args...)
	return &Error{Code: code, Message: words.Error(), words: words}
}

func (e *Error) Error() string { return e.Message }

// Phrase implements [phrase.Carrier].
func (e *Error) Phrase() *phrase.Phrase { return e.words }

// Code names the cause of an [Error]. Codes are stable; messages are not.
type Code string

// The codes.
const (
	Invalid      Code = "invalid"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	NotFound     Code = "not_found"
	// Conflict: the list has changed since it was read, or the run is not in a state that allows this.
	Conflict    Code = "conflict"
	TooLarge    Code = "too_large"
	Unsupported Code = "unsupported"
	Unavailable Code = "unavailable"
)

var statuses = map[Code]int{
	Unauthorized: http.StatusUnauthorized, Forbidden: http.StatusForbidden, NotFound: http.StatusNotFound, Conflict: http.StatusConflict,
	TooLarge: http.StatusRequestEntityTooLarge, Unsupported: http.StatusUnprocessableEntity, Unavailable: http.StatusServiceUnavailable,
}

// HTTPStatus is the status that goes with the error's code.
func (e *Error) HTTPStatus() int { return cmp.Or(statuses[e.Code], http.StatusBadRequest) }
