package wire

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// ChildPart is the part of the run that a parent's run, named without a shard, gives each of its children.
func ChildPart(parentBatchID string) string {
	return fmt.Sprintf("#child-%.8x", sha256.Sum256([]byte(parentBatchID)))
}

// RetryPart is the part of the one run that may retry a run, named without a shard.
func RetryPart(batchID string) string {
	return fmt.Sprintf("#retry-%.8x", sha256.Sum256([]byte(batchID)))
}

// IsRetryPart reports whether a part is of the kind that [RetryPart] gives, which no other run may have.
func IsRetryPart(part string) bool { return strings.HasPrefix(part, "#retry-") }

// RerunPart begins the part of a run that is requested for a past instant.
const RerunPart = "#rerun-"

// MakesUp reports whether a part is that of a rerun or a retry, which does the work of a past run. No overlap policy
// skips or replaces such a run, or skips or replaces another for its sake.
func MakesUp(part string) bool { return IsRetryPart(part) || strings.HasPrefix(part, RerunPart) }
