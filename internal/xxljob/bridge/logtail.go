package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/nacron/nacron/internal/ledger/attemptlog"
)

// linesAfterGap is how many of a log's last lines are asked for when what is new does not fit in a reply.
const linesAfterGap = 200

// logTail copies a job's log from its executor to the ledger, which keeps its start and its end.
type logTail struct {
	client *client
	row    handover
	kept   *attemptlog.Log
	// lines is how many have been copied or passed over.
	lines int
}

func newLogTail(b *Bridge, row handover) *logTail {
	return &logTail{client: b.client, row: row, kept: attemptlog.New(b.attemptOf(row).SaveLog)}
}

// fetch copies what is new. What it cannot get now, the next call asks for again.
func (t *logTail) fetch(ctx context.Context) {
	if !errors.Is(t.copy(ctx), errReplyTooLarge) {
		return
	}
	// There is no way to ask for less than the rest, but a page after the end tells where that is.
	end, err := t.client.log(ctx, t.row.address, t.row.logID, t.row.sentAt, math.MaxInt32)
	if err != nil {
		return
	}
	if t.skipTo(end.Last - linesAfterGap); errors.Is(t.copy(ctx), errReplyTooLarge) {
		t.skipTo(end.Last)
	}
}

func (t *logTail) copy(ctx context.Context) error {
	page, err := t.client.log(ctx, t.row.address, t.row.logID, t.row.sentAt, t.lines+1)
	if err == nil && page.Last > t.lines { // otherwise its text may be a complaint
		t.lines = page.Last
		_, err = io.WriteString(t.kept, strings.ReplaceAll(page.Text, "<br>", "\n"))
	}
	return err
}

func (t *logTail) skipTo(line int) {
	if line > t.lines {
		fmt.Fprintf(t.kept, "[lines %d to %d are only in the executor's own log]\n", t.lines+1, line)
		t.lines = line
	}
}

// close saves what has not been saved yet, and may be called again.
func (t *logTail) close() error { return t.kept.Close() }
