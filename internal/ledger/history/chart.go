package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Sample is one outcome, with what a chart needs of its attempts.
type Sample struct {
	Time    int64
	Outcome protocol.Outcome
	// Attempt is the one that ended the shard, or 0.
	Attempt int
	// Since is that of the run's request, and FirstStart that of the shard's first attempt. LastStart and LastEnd are
	// those of the attempt that ended it. Each is 0 if there is no such record.
	Since, FirstStart, LastStart, LastEnd int64
}

func (r *reader) readChart(ctx context.Context) error {
	q := r.query.Chart
	if q == nil {
		return nil
	}
	through := q.From + q.StepMs*int64(q.Buckets) - 1
	samples, from, err := r.Samples(ctx, q.TaskID, q.From, through)
	if err != nil {
		return err
	}
	if from > q.From {
		r.answer.ChartFrom = from
	}
	r.answer.Chart = make([]wire.Bucket, q.Buckets)
	for i := range r.answer.Chart {
		r.answer.Chart[i].From = q.From + int64(i)*q.StepMs
	}
	for _, s := range samples {
		if s.Time >= from && (s.Time >= r.moment.PrunedBefore || s.FirstStart != 0) { // the others are only kept for downstream steps
			count(&r.answer.Chart[(s.Time-q.From)/q.StepMs], s)
		}
	}
	if !q.Stretches || from > through {
		return nil
	}
	stretches, err := r.Stretches(ctx, q.TaskID, from, through)
	stretches = slices.DeleteFunc(stretches, func(s wire.Stretch) bool { return s.Through < r.moment.PrunedBefore })
	slices.SortFunc(stretches, func(x, y wire.Stretch) int {
		return cmp.Or(cmp.Compare(y.From, x.From), cmp.Compare(x.TaskID, y.TaskID))
	})
	r.answer.Stretches = stretches[:min(len(stretches), wire.MaxStretches)]
	return err
}

func count(b *wire.Bucket, s Sample) {
	switch s.Outcome {
	case protocol.Succeeded:
		if s.Attempt > 0 { // otherwise it was carried over, and counts in the run that did the work
			b.Succeeded++
		}
	case protocol.Failed:
		b.Failed++
	case protocol.Skipped:
		b.Skipped++
	case protocol.Cancelled:
		b.Cancelled++
	}
	if s.FirstStart != 0 {
		b.Lateness.Observe(s.FirstStart - max(s.Time, s.Since))
	}
	if s.LastStart != 0 {
		b.Duration.Observe(s.LastEnd - s.LastStart)
	}
}
