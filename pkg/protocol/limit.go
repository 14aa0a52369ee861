package protocol

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
)

const maxLimitKeyBytes = 64

// Limit lets at most Size attempts be at work at once, among all those in a ledger whose triggers have its Key.
type Limit struct {
	Key  string `json:"key"`
	Size int    `json:"size"`
}

// limitOf goes by the service too, since two services may share a ledger and give their limits the same name.
func limitOf(t *task.Task) *Limit {
	if t.Limit == "" {
		return nil
	}
	service := strings.TrimPrefix(t.ExecutorService, "DEFAULT_GROUP@@")
	return &Limit{Key: fmt.Sprintf("%.8x", sha256.Sum256([]byte(service+" "+t.Limit))), Size: t.LimitSize}
}

func (l *Limit) check() error {
	if l != nil && (len(l.Key) > maxLimitKeyBytes || task.CheckID(l.Key) != nil || l.Size < 1 || l.Size > limits.MaxPlaces) {
		return fmt.Errorf(`a limit has a key of 1 to %d bytes of letters, digits and "_-.:", and a size of 1 to %d`, maxLimitKeyBytes, limits.MaxPlaces)
	}
	return nil
}
