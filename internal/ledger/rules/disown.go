package rules

// Disown ends an attempt that its executor has done with. The ledger has lost the record of that, and would take the
// attempt for live as long as the executor holds its lease.
type Disown struct {
	TaskID  string
	Attempt Attempt
}

// Forgotten returns a Disown for each of the executor's attempts that keeps its run waiting, and is not at work.
func (rec *Records) Forgotten(executor string, atWork func(taskID string, k Key) bool, m Moment) (ops []*Disown) {
	for _, a := range rec.Attempts {
		if a.Executor == executor && !atWork(rec.TaskID, a.Key) && (a.Lingers(m) || (a.Failure == "" && rec.run(a.Key).outcome(a.Shard) == nil)) {
			ops = append(ops, &Disown{rec.TaskID, *a})
		}
	}
	return ops
}

// Task implements [Op].
func (d *Disown) Task() string { return d.TaskID }

// Reads implements [Op].
func (d *Disown) Reads(Task) []Range { return []Range{d.Attempt.Range()} }

// Apply ends only the very attempt that was read, which may have ended since. It goes by the start too, because a
// ledger that has gone back gives the same number out again.
func (d *Disown) Apply(rec *Records, m Moment) {
	r := rec.run(d.Attempt.Key)
	for _, a := range r.attempts[d.Attempt.Shard] {
		switch {
		case a.Number != d.Attempt.Number || a.Executor != d.Attempt.Executor || a.StartedAt != d.Attempt.StartedAt:
		case a.Failure != "":
			rec.setReturned(a, true, m)
		case r.outcome(a.Shard) == nil:
			a.unseen(rec, "the ledger has gone back, and lost the record of how the attempt ended", m)
		}
	}
}
