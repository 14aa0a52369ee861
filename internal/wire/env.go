package wire

import (
	"fmt"

	"github.com/nacron/nacron/internal/base/names"
)

var envName = names.New(`^[\w.:-]+$`, 64)

// CheckEnv reports whether env can name an environment. It becomes part of a Nacos data ID and of every ledger key.
func CheckEnv(env string) error {
	if !envName.MatchString(env) {
		return fmt.Errorf(`the environment %.80q must be 1 to 64 ASCII letters, digits or "_-.:", such as "prod"`, env)
	}
	return nil
}
