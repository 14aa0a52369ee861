package executor

import (
	"strconv"
	"time"
)

// SetHold shortens the time for which a request is held. Call it before the first request.
func (e *Executor) SetHold(d time.Duration) { e.routes.hold = d }

// Slots returns how many handlers may run now.
func (e *Executor) Slots() int {
	now, _ := e.budget.Handlers()
	return now
}

// Remember has the executor see short runs of that many other tasks, and of the named one after every thousand.
func (e *Executor) Remember(others int, often string) {
	e.capacity.mu.Lock()
	defer e.capacity.mu.Unlock()
	for i := range others {
		if e.capacity.paces.add(paceKey{taskID: strconv.Itoa(i)}, 0); i%1000 == 0 {
			e.capacity.paces.add(paceKey{taskID: often}, 0)
		}
	}
}
