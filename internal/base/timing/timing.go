// Package timing owns the settings of a dispatcher's time that only this module's tests change. They travel in the
// public configs, where no user can see them. It imports nothing of the module.
package timing

import (
	"sync/atomic"
	"time"
)

// Settings leave everything as it is in production when they are zero.
type Settings struct {
	// MisfireAfter replaces the misfire threshold.
	MisfireAfter time.Duration
	// Skew is added to the wall clock, in nanoseconds. A test never sets the machine's own.
	Skew *atomic.Int64
}

// Wall returns what the dispatcher takes for the wall clock's reading at now.
func (s *Settings) Wall(now time.Time) time.Time {
	if s.Skew != nil {
		now = now.Add(time.Duration(s.Skew.Load()))
	}
	return now.Round(0)
}

// Hidden is embedded in a config under an unexported name, and gives it no exported field or method.
type Hidden struct{ settings Settings }

func (h *Hidden) timing() *Settings { return &h.settings }

// Of returns the settings in a config that embeds [Hidden].
func Of(config interface{ timing() *Settings }) *Settings { return config.timing() }
