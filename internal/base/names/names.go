// Package names checks a name's shape and length. Of this module it imports only package pattern.
package names

import (
	"regexp"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/pattern"
)

// Form keeps the length out of its pattern, where a count such as {1,255} would take up to megabytes of every process.
type Form struct {
	compiled func() *regexp.Regexp
	longest  int
}

// New returns the form of the texts that match the expression and have up to that many characters.
func New(expression string, longest int) Form { return Form{pattern.Lazy(expression), longest} }

// MatchString reports whether text has the form.
func (f Form) MatchString(text string) bool {
	return utf8.RuneCountInString(text) <= f.longest && f.compiled().MatchString(text)
}
