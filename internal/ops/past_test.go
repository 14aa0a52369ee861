package ops_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// nextSecond returns the next whole second once it is past.
func nextSecond() int64 {
	second := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(second) + time.Millisecond)
	return second.UnixMilli()
}

// awaitTick waits for a scheduled run that is later than now to succeed, and returns its instant.
func (o *operator) awaitTick(taskID string) (instant int64) {
	o.t.Helper()
	q := api.RunQuery{TaskID: taskID, From: time.Now().UnixMilli() + 1, Outcome: protocol.Succeeded}
	simtime.Eventually(o.t, taskID+" runs", func() bool {
		for _, r := range must(o.Runs(o.t.Context(), q))(o.t).Runs {
			instant = r.TriggerTime
		}
		return instant != 0
	})
	return instant
}

func (o *operator) awaitPast(batchID string, cause api.Cause) api.RunDetail {
	o.t.Helper()
	return o.awaitRun(batchID, "is put down to "+string(cause), func(r api.RunDetail) bool { return r.Past != nil && r.Past.Cause == cause })
}

// awaitOff waits until the ledger has the task as paused, and returns an instant of that pause.
func (o *operator) awaitOff(taskID string) (instant int64) {
	o.t.Helper()
	simtime.Eventually(o.t, taskID+" is paused", func() bool {
		instant = time.Now().UnixMilli() - 1
		past := must(o.Run(o.t.Context(), idOf(taskID, instant)))(o.t).Past
		return past != nil && past.Cause == api.Paused && past.Until == 0
	})
	return instant
}

func TestAPauseThatIsOverSaysWhoAndWhen(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		const on, off = "taskId: a, every: 1s", "taskId: a, every: 1s, enabled: false"
		s := newSite(t, on)
		o, ctx := s.start(), t.Context()
		before := o.awaitTick("a")
		type pause struct {
			user         string
			from, within int64
		}
		var pauses []pause
		for _, way := range []struct {
			user string
			do   func()
		}{
			{"ann", func() { must(o.SetEnabled(ctx, "a", false))(t) }},
			{"", func() { s.publish(list(off)) }}, // in Nacos itself, and so by nobody we know
			{"ann", func() {
				must(o.Publish(ctx, api.Edit{Base: must(o.List(ctx, ""))(t).Checksum, Content: list(off)}))(t)
			}},
		} {
			from := time.Now().UnixMilli()
			way.do()
			pauses = append(pauses, pause{way.user, from, o.awaitOff("a")})
			s.publish(list(on))
			o.awaitTick("a")
		}
		o.awaitTick("a") // the ledger has settled the pauses, and dropped their periods
		for _, p := range pauses {
			run := o.awaitPast(idOf("a", p.within), api.Paused)
			if past := run.Past; past.User != p.user || past.Since < p.from || past.Since > p.within || past.Until < p.within || run.Wait.Cause != api.Paused {
				t.Errorf("%+v is told as %+v", p, past)
			}
		}
		o.awaitPast(idOf("a", before-1000*60), api.Unrecorded)
		if past := o.awaitPast(idOf("a", before+1), api.NotScheduled).Past; past.Until == 0 {
			t.Errorf("the schedule before the first pause is told as %+v", past)
		}
		if notes := must(o.Task(ctx, "a"))(t).Notes; len(notes) != 2 {
			t.Errorf("who did what is %+v", notes)
		}
	})
}

// The dispatcher that saw the outage and took the pause has gone by the time that the service is back.
func TestAnOutageIsNotBlamedOnALaterEdit(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: paused, every: 1s", "taskId: edited, every: 1s")
		stop := s.executor("shop", s.db)
		o, ctx := s.dispatcher(), t.Context()
		o.awaitTick("paused")
		stop()
		o.awaitConcern(api.Overdue, "paused", true)
		missed := nextSecond()
		time.Sleep(2 * time.Second) // most of the time in which that run could have been delivered
		s.publish(list("taskId: paused, every: 1s", "taskId: edited, every: 1h"))
		o.awaitTask("edited", func(d api.TaskDetail) bool { return d.Schedule.EveryMs == hour })
		before := time.Now().UnixMilli()
		must(o.SetEnabled(ctx, "paused", false))(t)
		after := time.Now().UnixMilli()
		o.stop()

		o = s.dispatcher()
		s.executor("shop", s.db)
		for _, id := range []string{"paused", "edited"} {
			run := o.awaitPast(idOf(id, missed), api.NoInstance)
			if run.Outcome != protocol.Skipped || run.Past.Since > missed || run.Past.Until < after {
				t.Errorf("the outage is told as %+v of %+v", run.Past, run.RunSummary)
			}
			if page := must(o.Runs(ctx, api.RunQuery{TaskID: id, To: missed, Limit: 1}))(t); page.Past[run.BatchID].Cause != api.NoInstance {
				t.Errorf("the history has %+v", page)
			}
		}
		notes := o.awaitTask("paused", func(d api.TaskDetail) bool { return len(d.Notes) > 0 }).Notes
		// The note's time is put right by the ledger's clock, which takes a request to read.
		if n := notes[0]; len(notes) != 1 || n.User != "ann" || n.Action != "pause" || n.At > after+1 || n.At < before-callTime {
			t.Errorf("the pause between %d and %d is noted as %+v", before, after, notes)
		}
		if past := must(o.Run(ctx, idOf("paused", o.awaitOff("paused"))))(t).Past; past.User != "ann" {
			t.Errorf("the pause is told as %+v", past)
		}
		simtime.Eventually(t, "the spool is empty", func() bool {
			return !strings.Contains(string(must(s.nacos.Client(t).ReadConfig(ctx, "", "nacron-last-good.test.unsent-notes"))(t)), "ann")
		})
	})
}

// callTime is the longest that a request to a ledger may take, in milliseconds.
const callTime = 4000

func TestWithAFileForAListNotesWaitInTheCacheFolder(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, path, cache := newSite(t), filepath.Join(t.TempDir(), "tasks.yaml"), t.TempDir()
		if err := os.WriteFile(path, []byte(list("taskId: a, every: 1h")), 0o600); err != nil {
			t.Fatal(err)
		}
		onDisk := func(c *dispatcher.Config) { c.TaskFile, c.CacheDir = path, cache }
		o := s.dispatcher(onDisk)
		must(o.SetEnabled(t.Context(), "a", false))(t)
		o.stop()
		s.executor("shop", s.db)
		s.dispatcher(onDisk).awaitTask("a", func(d api.TaskDetail) bool { return len(d.Notes) == 1 && d.Notes[0].User == "ann" })
	})
}

func TestAMissedRunOfWhichNothingIsRecordedSaysSo(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		began := time.Now().Truncate(time.Second).Add(-time.Minute)
		o := newSite(t, "taskId: a, every: 1s, startAt: "+began.UTC().Format(time.RFC3339)).start()
		if run := o.awaitPast(idOf("a", began.UnixMilli()+1000), api.Unrecorded); run.Reason != protocol.ReasonMisfire {
			t.Errorf("the run is %+v", run.RunSummary)
		}
	})
}

func TestTheCancellerIsKeptAsLongAsTheRun(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, executorMethod: hold, timeoutMs: 0")
		o := s.start()
		batchID := o.trigger("a")
		must(o.Cancel(t.Context(), batchID))(t)
		err := s.db.Exec(`WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 300)
		INSERT INTO nacron_note (env, task_id, note_key, noted_at, user_name, action, batch_id, detail)
		SELECT 'test', 'a', n, ? + n, 'bo', 'run', 'a@' || n, '' FROM later`, time.Now().UnixMilli()).Error
		if err != nil {
			t.Fatal(err)
		}
		notes := must(o.Run(t.Context(), batchID))(t).Notes
		if !slices.ContainsFunc(notes, func(n wire.Note) bool { return n.Action == "cancel" && n.User == "ann" }) {
			t.Errorf("the run's notes are %+v", notes)
		}
	})
}

func TestAnInstantOfAFixedDelayGivesTheNearestRuns(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, fixedDelay: 1h")
		o := s.start()
		first := o.awaitTask("a", func(d api.TaskDetail) bool { return len(d.Recent) == 1 && d.Recent[0].Outcome != "" }).Recent[0]
		// Many pages of runs follow the instant: one a minute, and none in the second hour.
		start := first.TriggerTime - 24*hour
		err := s.db.Exec(`WITH RECURSIVE runs(at) AS (SELECT ? UNION ALL SELECT at + 60000 FROM runs WHERE at < ?)
		INSERT INTO nacron_batch (env, trigger_time, task_id, part, shard, shard_total, batch_id, through_time, outcome, reason, error, result, attempt, finished_at)
		SELECT 'test', at, 'a', '', 0, 1, 'a@' || at, at, 'succeeded', '', '', '', 1, at FROM runs WHERE at NOT BETWEEN ? AND ?`,
			start, start+12*hour, start+hour+1, start+2*hour-1).Error
		if err != nil {
			t.Fatal(err)
		}
		for instant, want := range map[int64][2]int64{
			start - 1: {0, start}, start + 1: {start, start + 60_000}, start + hour + 5: {start + hour, start + 2*hour},
			first.TriggerTime - 1: {start + 12*hour, first.TriggerTime}, first.TriggerTime + 1: {first.TriggerTime, 0},
		} {
			var got [2]int64
			if nearest := must(o.Run(t.Context(), idOf("a", instant)))(t).Nearest; nearest != nil {
				for i, run := range []*wire.RunSummary{nearest.Before, nearest.After} {
					if run != nil {
						got[i] = run.TriggerTime
					}
				}
			}
			if got != want {
				t.Errorf("around %d it has %d, want %d", instant, got, want)
			}
		}
	})
}
