package bridge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// callback returns nil only when every result that is awaited has been stored. The executor repeats it otherwise.
func (b *Bridge) callback(r *http.Request, body []byte) error {
	results, err := parseResults(body)
	if err != nil {
		return err
	}
	results = slices.DeleteFunc(results, func(entry result) bool {
		if entry.AdminSentAt > 0 {
			b.rival.sent(time.UnixMilli(entry.AdminSentAt), true)
		}
		if entry.LogID == 0 && b.complaints.Allow() {
			b.log.Warn("passed over a result that has no logId which the bridge could have given out", "from", r.RemoteAddr)
		}
		return entry.LogID == 0
	})
	for some := range slices.Chunk(results, idsAtOnce) {
		// What is stored after the executor has given up need not be stored again.
		if err := b.takeResults(context.WithoutCancel(r.Context()), some); err != nil {
			b.watch.unsettle()
			return fmt.Errorf("could not store the results: %w", err)
		}
	}
	return nil
}

func (b *Bridge) takeResults(ctx context.Context, results []result) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	logIDs := make([]int64, len(results))
	for i, r := range results {
		logIDs[i] = r.LogID
	}
	rows, err := b.store.load(ctx, logIDs...)
	if err != nil {
		return err
	}
	for _, r := range results {
		row, known := rows[r.LogID]
		if !known || row.code != 0 {
			b.log.Debug("a result is repeated, or is not for this ledger", "logId", r.LogID)
			continue
		}
		if err := b.takeResult(ctx, row, r); err != nil {
			return err
		}
	}
	return nil
}

// takeResult does not go by whether the row was open when it was read: its attempt may have been given up since.
func (b *Bridge) takeResult(ctx context.Context, row handover, r result) error {
	if stored, err := b.store.saveResult(ctx, row, r, false); stored || err != nil {
		b.watch.tell(r.LogID)
		return err
	}
	late, err := b.store.saveResult(ctx, row, r, true)
	if late {
		b.noteLate(ctx, row, r)
	}
	return err
}

var reported = map[int]string{codeSuccess: "success", codeFailure: "failure", codeTimeout: "a timeout", codeUnclear: "what the bridge cannot understand"}

// lateNote is a line for an attempt's log.
func lateNote(code int, message string) string {
	return fmt.Sprintf("[after this attempt had ended, its executor reported %s] %s\n", reported[code], message)
}

// noteLate tells people what became of an attempt that had been given up. Its outcome stands.
func (b *Bridge) noteLate(ctx context.Context, row handover, r result) {
	log := b.log.With("taskId", row.trigger.TaskID, "batchId", row.trigger.BatchID, "attempt", row.attempt)
	log.Warn("a result has come after its attempt had ended", "result", reported[r.Code])
	text, err := b.store.savedLog(ctx, row)
	if err == nil {
		text += lateNote(r.Code, r.Message)
		err = b.attemptOf(row).SaveLog(ctx, text)
	}
	if err != nil {
		log.Warn("could not add that to the attempt's log", "error", err)
	}
}
