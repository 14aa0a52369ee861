// Package testknob holds the settings that only this module's fault tests change. It imports nothing of the module.
package testknob

import (
	"sync/atomic"
	"time"
)

// MisfireAfter replaces the misfire threshold of dispatchers that start afterwards, unless it is 0.
var MisfireAfter time.Duration

// ClockSkew is added to the wall clock, in nanoseconds. A test never sets the machine's own.
var ClockSkew atomic.Int64

// Wall returns what this process takes for the wall clock's reading at now.
func Wall(now time.Time) time.Time { return now.Round(0).Add(time.Duration(ClockSkew.Load())) }
