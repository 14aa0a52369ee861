package limits

import "encoding/json"

// Counted is a JSON list whose items take no memory.
type Counted []skipped

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// Outline reads the lists of a large body, so that one with too many items is refused before they are decoded: three
// bytes of JSON can become hundreds in memory. A small body has an empty outline, and is spared the second reading.
func Outline[T any](body []byte) (lists T) {
	const smallBody = 128 << 10
	if len(body) > smallBody {
		_ = json.Unmarshal(body, &lists) // The full reading names any fault.
	}
	return lists
}
