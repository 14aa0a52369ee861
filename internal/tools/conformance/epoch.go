package conformance

// epoch is the instant from which a trial counts its seconds. It is in the past by any clock that accepts our
// signatures, and so are the 300 s after it.
type epoch int64

// at is the instant n seconds after the trial's epoch.
func (e epoch) at(n int) int64 { return int64(e) + int64(n)*1000 }

// write and steps return the run of a task at the trial's second n.
func (e epoch) write(task string, n int) trigger { return newTrigger(writeHandler, task, e.at(n)) }

func (e epoch) steps(task string, n int) trigger { return newTrigger(stepsHandler, task, e.at(n)) }

// period takes its instants as the trial's seconds.
func (e epoch) period(schedule string, since, confirmed int) object {
	return object{"schedule": schedule, "since": e.at(since), "confirmedAt": e.at(confirmed)}
}

// inForce is a period as the ledger gives it.
func (e epoch) inForce(schedule string, since int) object {
	return object{"schedule": schedule, "since": e.at(since), "lapsed": false}
}

// key names a request, or its pending entry, at the trial's second n.
func (e epoch) key(part string, n int) object { return object{"part": part, "triggerTime": e.at(n)} }
