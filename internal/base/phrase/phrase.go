// Package phrase owns messages that can be worded again in another language. A phrase keeps its format, which is both
// its English and its code in a catalogue, and its arguments. So logs and the command line have English with no
// catalogue, and the console looks the format up in languages/<tag>/phrases.
//
// It imports nothing of ours.
package phrase

import (
	"errors"
	"fmt"
	"strconv"
)

// Phrase is a message, and an error with that message.
type Phrase struct {
	format  string
	args    []any
	english error
}

// New formats as [fmt.Errorf] does. The format must be a constant. An argument that is itself a phrase is worded in the
// same language, and any other, such as a user's text or a driver's error, stays as it is.
func New(format string, args ...any) *Phrase {
	return &Phrase{format, args, fmt.Errorf(format, args...)}
}

// Errorf is [New] for a function that returns an error.
func Errorf(format string, args ...any) error { return New(format, args...) }

// Error returns the English.
func (p *Phrase) Error() string { return p.english.Error() }

// Unwrap returns the argument of %w.
func (p *Phrase) Unwrap() error { return errors.Unwrap(p.english) }

// Phrase makes a phrase its own [Carrier].
func (p *Phrase) Phrase() *Phrase { return p }

// Carrier is an error of another type that has a phrase for its whole message, or nil.
type Carrier interface {
	error
	Phrase() *Phrase
}

// Catalogue has one language's format for each English one. Where it needs the arguments in another order it numbers
// them, as in %[2]s. The nil catalogue is English.
type Catalogue map[string]string

// Word returns an error's message in the catalogue's language, as far as the error is made of phrases. A plain error is
// looked up by its whole text.
func (c Catalogue) Word(err error) string {
	var p *Phrase
	if carrier, ok := err.(Carrier); ok { //nolint:errorlint // a phrase further in would lack what is wrapped around it
		p = carrier.Phrase()
	}
	if p == nil {
		if inner := errors.Unwrap(err); inner != nil && inner.Error() == err.Error() {
			return c.Word(inner) // the wrapper adds no words
		}
		return c.lookUp(err.Error())
	}
	args := make([]any, len(p.args))
	for i, arg := range p.args {
		if inner, ok := arg.(error); ok {
			arg = errors.New(c.Word(inner))
		}
		args[i] = arg
	}
	return fmt.Errorf(c.lookUp(p.format), args...).Error()
}

func (c Catalogue) lookUp(english string) string {
	if text, ok := c[english]; ok {
		return text
	}
	return english
}

// Counted returns a number and its noun, in English alone.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
