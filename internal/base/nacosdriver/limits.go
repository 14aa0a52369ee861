package nacosdriver

import (
	"encoding/json"
	"strings"

	"github.com/nacron/nacron/internal/base/names"
)

// MaxContentBytes leaves room for the rest of a gRPC message, of which Nacos and the SDK each take 10 MiB.
const MaxContentBytes = 10<<20 - 32<<10

// What both Nacos 2 and Nacos 3 accept. They answer anything else with a
// misleading error, or with a success that stores nothing.
var (
	groupPattern   = names.New(`^[\w.:-]+$`, 128)
	servicePattern = names.New(`^[!-?A-~][!-~]*$`, 512)
)

// LegalGroup reports whether Nacos takes this as the name of a group.
func LegalGroup(name string) bool { return groupPattern.MatchString(name) }

// LegalService reports whether Nacos takes this as the name of a service, without its group.
func LegalService(name string) bool {
	return servicePattern.MatchString(name) && !strings.Contains(name, "@@")
}

// Fits reports whether Nacos takes a config of this size. It travels as a JSON string.
func Fits(content []byte) bool {
	if len(content) > MaxContentBytes {
		return false
	}
	escaped, _ := json.Marshal(string(content)) // a string always marshals
	return len(escaped) <= MaxContentBytes
}
