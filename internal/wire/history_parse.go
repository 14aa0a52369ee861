package wire

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxInstant is the latest that a batch ID can name.
	maxInstant = 999_999_999_999_999

	maxNoteKeyBytes    = 200
	maxNoteUserBytes   = 255
	maxNoteDetailBytes = 2048
)

// Any such word will do, so that an executor stores the notes of a later release's dispatcher.
var actionForm = regexp.MustCompile(`^[a-z_]{1,16}$`)

// ParseHistory reads and checks a request body.
func ParseHistory(body []byte) (History, error) {
	type recent struct{ TaskIDs limits.Counted }
	if len(limits.Outline[struct{ Recent recent }](body).Recent.TaskIDs) > MaxRecentTasks {
		return History{}, fmt.Errorf("recent: it takes at most %d tasks", MaxRecentTasks)
	}
	return parse(body, "the body is not a query of the history: ", (*History).check)
}

func (h *History) check() error {
	var runErr error
	if h.Run != "" {
		_, runErr = protocol.ParseBatchID(h.Run)
	}
	for i, err := range []error{h.Runs.check(), h.Recent.check(), runErr, h.Chart.check(), h.Notes.check()} {
		if err != nil {
			return fmt.Errorf("%s: %w", []string{"runs", "recent", "run", "chart", "notes"}[i], err)
		}
	}
	return nil
}

func (q *RunsQuery) check() error {
	switch {
	case q == nil:
		return nil
	case q.Limit < 1 || q.Limit > MaxHistoryRuns:
		return fmt.Errorf("limit must be 1 to %d", MaxHistoryRuns)
	case checkBounds(q.From, q.To) != nil:
		return checkBounds(q.From, q.To)
	case !slices.Contains([]protocol.Outcome{"", protocol.Succeeded, protocol.Failed, protocol.Skipped, protocol.Cancelled}, q.Outcome):
		return fmt.Errorf("%.40q is no outcome: use succeeded, failed, skipped or cancelled", q.Outcome)
	}
	if err := task.CheckID(q.TaskID); err != nil || q.Before == "" {
		return err
	}
	if id, err := protocol.ParseBatchID(q.Before); err != nil || id.TaskID != q.TaskID || id.Sharded {
		return fmt.Errorf("before is %.80q, and must be the next of an earlier page of this task", q.Before)
	}
	return nil
}

func (q *RecentQuery) check() error {
	if q == nil {
		return nil
	}
	if len(q.TaskIDs) > MaxRecentTasks || q.Count < 1 || q.Count > MaxRecentRuns {
		return fmt.Errorf("it takes at most %d tasks, and a count of 1 to %d", MaxRecentTasks, MaxRecentRuns)
	}
	for _, id := range q.TaskIDs {
		if err := task.CheckID(id); err != nil {
			return err
		}
	}
	return nil
}

func (q *ChartQuery) check() error {
	switch {
	case q == nil:
		return nil
	case q.Buckets < 1 || q.Buckets > MaxChartBuckets:
		return fmt.Errorf("buckets must be 1 to %d", MaxChartBuckets)
	case q.StepMs < 1 || q.StepMs > limits.MaxMillis:
		return fmt.Errorf("stepMs must be 1 to %d", limits.MaxMillis)
	case q.From < 0 || q.From > maxInstant:
		return fmt.Errorf("from must be 0 to %d, in epoch milliseconds", maxInstant)
	case q.TaskID == "":
		return nil
	}
	return task.CheckID(q.TaskID)
}

func (q *NotesQuery) check() error {
	switch {
	case q == nil:
		return nil
	case q.Limit < 1 || q.Limit > MaxNotes:
		return fmt.Errorf("limit must be 1 to %d", MaxNotes)
	case q.From < 0 || q.From > maxInstant:
		return fmt.Errorf("from must be 0 to %d, in epoch milliseconds", maxInstant)
	case q.TaskID == "" && (q.Spans || q.BatchID != ""):
		return errors.New("spans and batchId need a taskId")
	case q.TaskID == "":
		return nil
	}
	if err := task.CheckID(q.TaskID); err != nil || q.BatchID == "" {
		return err
	}
	_, err := protocol.ParseBatchID(q.BatchID)
	return err
}

var errManyNotes = fmt.Errorf("a request stores at most %d notes", MaxNotes)

// ParseNotes reads and checks a request body, and cuts each note's User and Detail to the size that a ledger keeps.
func ParseNotes(body []byte) (Notes, error) {
	if len(limits.Outline[struct{ Notes limits.Counted }](body).Notes) > MaxNotes {
		return Notes{}, errManyNotes
	}
	return parse(body, "the body is not a list of notes: ", (*Notes).check)
}

func (all *Notes) check() error {
	if len(all.Notes) > MaxNotes {
		return errManyNotes
	}
	for i := range all.Notes {
		n := &all.Notes[i]
		if err := n.check(); err != nil {
			return fmt.Errorf("note %d: %w", i+1, err)
		}
		n.User, n.Detail = Clip(n.User, maxNoteUserBytes), Clip(n.Detail, maxNoteDetailBytes)
	}
	return nil
}

func (n *Note) check() error {
	if n.Key == "" || len(n.Key) > maxNoteKeyBytes {
		return fmt.Errorf("key must be 1 to %d bytes", maxNoteKeyBytes)
	}
	if n.At < 0 || n.At > maxInstant {
		return fmt.Errorf("at must be 0 to %d, in epoch milliseconds", maxInstant)
	}
	if !actionForm.MatchString(n.Action) {
		return fmt.Errorf(`action %.40q is not 1 to 16 lower-case letters and "_"`, n.Action)
	}
	if err := task.CheckID(n.TaskID); err != nil || n.BatchID == "" {
		return err
	}
	_, err := protocol.ParseBatchID(n.BatchID)
	return err
}
