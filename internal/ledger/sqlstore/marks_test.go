package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (f *fixture) marks(l *Store) []wire.TaskMarks {
	f.Helper()
	answer, err := l.Sync(f.Context(), wire.Sync{Marks: &wire.MarksQuery{}})
	f.check(err)
	return answer.Marks
}

func TestReadingCreatesNothingAndSuccessListsNothing(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		f.wantAnswer(f.claim(l, dueRun("healthy", time.Second)).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
		_, err := l.Sync(f.Context(), wire.Sync{Tasks: []wire.TaskSync{{TaskID: "unknown"}}, Marks: &wire.MarksQuery{}})
		f.check(err)
		f.want("SELECT task_id FROM nacron_task WHERE trouble IS NULL", "healthy")
		f.want("SELECT task_id FROM nacron_trouble")
	})
}

func TestMarksLogsAndNotesGoWithTheRetention(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		fail := func() {
			a := f.claim(l, dueRun("settle", 0))
			f.check(a.SaveLog(f.Context(), "trying"))
			a.Perform(func(context.Context) error { return errors.New(strings.Repeat("单", 1000)) })
		}
		fail()
		f.exec("INSERT INTO nacron_note VALUES ('prod', 'settle', 'old', 1, '', '', '', ''), ('prod', 'settle', 'new', ?, '', '', '', '')",
			time.Now().Add(time.Hour).UnixMilli())
		if mark := f.marks(l)[0].Failed; mark.Reason != protocol.ReasonError || mark.Error != strings.Repeat("单", 85)+" … "+strings.Repeat("单", 83) {
			f.Errorf("the mark is %+v", mark)
		}
		f.eventually("the mark to be pruned", func() bool {
			f.pruneBefore(l, time.Millisecond)
			var listed int64
			f.check(f.db.Table("nacron_trouble").Count(&listed).Error)
			return len(f.marks(l)) == 0 && listed == 0
		})
		f.want("SELECT log FROM nacron_log")
		f.want("SELECT note_key FROM nacron_note", "new")
		fail()
		if mark := f.marks(l)[0].Failed; mark.Count != 2 {
			f.Errorf("after another failure the mark is %+v", mark)
		}
	})
}

// fillMarks gives the ledger tasks of which the nth has failed n ms after the first.
func (f *fixture) fillMarks(l *Store, tasks int) {
	var rows, listed [][]any
	first := time.Now().Add(-time.Hour).UnixMilli()
	for n := range tasks {
		marks := rules.Marks{Failed: rules.Mark{Count: 1, At: first + int64(n), Error: strings.Repeat("x", 200)}}
		rows = append(rows, []any{l.db.Env, fmt.Sprint("t", n), marksColumn(marks)})
		listed = append(listed, []any{l.db.Env, fmt.Sprint("t", n), marks.ListedUntil()})
	}
	f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_task (env, task_id, trouble)", "", rows...))
	f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_trouble ("+tables.MarkedColumns+")", "", listed...))
}

func TestTheNewestMarksAreReported(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		f.fillMarks(l, wire.MaxMarkedTasks+5)
		got := f.marks(l)
		if len(got) != wire.MaxMarkedTasks || got[0].TaskID != "t1004" || got[len(got)-1].TaskID != "t5" {
			f.Errorf("got %d, from %s to %s", len(got), got[0].TaskID, got[len(got)-1].TaskID)
		}
	})
}
