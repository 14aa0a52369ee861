// Package names checks a name's shape and length. It imports nothing of this module.
package names

import (
	"regexp"
	"unicode/utf8"
)

// Form keeps the length out of its pattern, where a count such as {1,255} would take up to megabytes of every process.
type Form struct {
	pattern *regexp.Regexp
	longest int
}

// New returns the form of the texts that match pattern and have up to that many characters.
func New(pattern string, longest int) Form { return Form{regexp.MustCompile(pattern), longest} }

// MatchString reports whether text has the form.
func (f Form) MatchString(text string) bool {
	return utf8.RuneCountInString(text) <= f.longest && f.pattern.MatchString(text)
}
