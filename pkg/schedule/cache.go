package schedule

import (
	"strings"
	"sync"
	"time"
)

// A long task list repeats few expressions, fewer date patterns and fewer zones.
var (
	expressions cache[*expression]
	calendars   cache[*calendar]
	zones       cache[*time.Location]
)

const maxCacheEntries = 4096

// cache shares immutable values by the text that they were made from.
type cache[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

// get returns the value for text, building it if need be. Errors are not kept.
func (c *cache[V]) get(text string, build func() (V, error)) (V, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v, ok := c.values[text]; ok {
		return v, nil
	}
	v, err := build()
	if err != nil {
		return v, err
	}
	// Starting afresh when full costs one more build of each value still in use.
	if c.values == nil || len(c.values) == maxCacheEntries {
		c.values = map[string]V{}
	}
	c.values[strings.Clone(text)] = v
	return v, nil
}
