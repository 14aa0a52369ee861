package executor

import "time"

// SetHold shortens the time for which a request is held. Call it before the first request.
func (e *Executor) SetHold(d time.Duration) { e.hold = d }
