package metrics

import "sync"

// maxOpenRuns bounds the sharded runs of one task whose shards are being added up.
const maxOpenRuns = 64

// success is when a task, or any task of a service, last succeeded.
type success struct {
	mu sync.Mutex
	// at is in epoch milliseconds, and 0 until a success has been seen.
	at int64
	// shards counts those that have succeeded, by the batch ID of their whole run.
	shards map[string]int
}

func (s *success) note(at int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = max(s.at, at)
}

func (s *success) seconds() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(s.at) / 1000
}

// completes notes that one of a run's shards has succeeded, and reports whether all of them now have.
func (s *success) completes(batchID string, total int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shards == nil || (len(s.shards) >= maxOpenRuns && s.shards[batchID] == 0) {
		s.shards = map[string]int{} // a run that has failed, or was finished elsewhere, is never completed
	}
	if s.shards[batchID]++; s.shards[batchID] < total {
		return false
	}
	delete(s.shards, batchID)
	return true
}
