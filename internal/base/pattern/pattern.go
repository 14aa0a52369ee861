// Package pattern keeps regular expressions from being compiled at the start of every program that links them. Most are
// for faults or for another database, and together they take a megabyte. It imports nothing of this module.
package pattern

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Lazy compiles a constant expression when it is first needed. In a test binary that is at once, so that a misspelt
// one panics there, and not in a user's program on a rare path.
func Lazy(expression string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test") {
		compiled()
	}
	return compiled
}
