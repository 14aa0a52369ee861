package simulation

import (
	stdcmp "cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/schedule"
)

var update = flag.Bool("update", false, "rewrite the expected lines of the stories")

// TestStories plays each file in testdata. A story starts at 0:00.5, and each line is a step:
//
//	list ENTRY | ENTRY    publish tasks, in YAML's flow style; params say how long the handler takes and how often it fails
//	start, kill NAME...   d1 is a dispatcher, e1 an executor, o1 one of the service "other", m1 a minimal one, x1 a bridge,
//	                      v1 one of version 1, a1 an agent,
//	                      b1 one of the service "bare" with no database, c1 such a one of "main", and r1 a replica of the service "app"
//	haunt NAME...         kill dispatchers, and have Nacos list them for three more minutes
//	stale, fresh NAME...  their Nacos node goes on serving the present list, and ends that
//	file NAME ENTRY       give a dispatcher that is yet to start a list on disk
//	apart                 give the service "other" a ledger of its own
//	database NAME ID      give an executor that is yet to start another ledger; the ID "copy" is a copy of the service's
//	snapshot, restore     the database goes back to the last snapshot
//	news                  what the dispatchers say of their ledgers, and how many runs were committed in another
//	spans                 what the dispatchers have had noted about the past since the last spans
//	traffic               how many triggers and syncs there were, and tasks read, since the last traffic
//	tag NAME KEY=VALUE    give an executor or replica that is yet to start a tag
//	request NAME TASK KEY have a dispatcher ask for a run
//	backfill NAME TASK N  have it ask for a rerun at each of the N seconds before the story
//	force NAME TASK TIME  have it ask for a forced backfill's run at that time
//	retry NAME TASK TIME  have it retry the run at that time, or else the last retry of that
//	status NAME TASK      why a dispatcher says that the task waits
//	where TASK            which instances have run it since the last where, and how often
//	cut, heal NAME...     cut dispatchers off from Nacos, and end that
//	freeze NAME TIME      as SIGSTOP does
//	skew NAME TIME        set a dispatcher's clock wrong
//	delay skips TIME      a sync that has a skip takes so long on its way
//	stall TIME            the database answers nothing
//	zone NAME ZONE        give a dispatcher that is yet to start a default time zone
//	slots N               cap each executor's handlers
//	retention TIME        shorten the ledger's
//	wait TIME
//	sleep TIME            wait with every process frozen
//	pending               how many entries the ledger has of work outside the schedule
//	doubles               how many runs both a minimal executor and one with a ledger have run
//	repeats NAME          how many runs an executor's own ledger has that the service's has too
//	entry TASK            what the ledger's entry has executors do with its timers
//	tally TASK            how its scheduled and its requested runs have ended, and whether the latter started in order
//	show TASK             what the ledger has gained since the last show: the indented lines that follow
func TestStories(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no stories", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := story{newWorld(t, 1), map[*rules.Outcome]bool{}, map[string]bool{}, &snapshot{}}
			var got strings.Builder
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					got.WriteString(line + s.step(strings.TrimSpace(line)))
				}
			}
			if *update {
				if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Errorf("the story went otherwise (-want +got):\n%s", diff)
			}
		})
	}
}

type story struct {
	*world
	shown  map[*rules.Outcome]bool
	placed map[string]bool
	saved  *snapshot
}

func (s story) step(line string) string {
	if line == "" || strings.HasPrefix(line, "#") {
		return ""
	}
	verb, rest, _ := strings.Cut(line, " ")
	args := strings.Fields(rest)
	duration := func() time.Duration {
		d, err := time.ParseDuration(args[len(args)-1])
		if err != nil {
			s.t.Fatal(err)
		}
		return d
	}
	switch verb {
	case "list":
		s.publish(strings.Split(rest, "|")...)
	case "start":
		for _, name := range args {
			s.start(name)
		}
	case "kill":
		for _, name := range args {
			s.kill(name)
		}
	case "stale", "fresh":
		for _, name := range args {
			if s.stale[name] = len(s.editions) - 1; verb == "fresh" {
				delete(s.stale, name)
			}
		}
	case "file":
		s.files[args[0]] = new(s.parse([]string{strings.TrimPrefix(rest, args[0])}))
	case "haunt":
		for _, name := range args {
			s.haunt(name, 3*time.Minute)
		}
	case "cut", "heal":
		for _, name := range args {
			s.dispatchers[name].cut = verb == "cut"
		}
		s.membersChanged()
	case "freeze":
		s.process(args[0]).frozenUntil = s.now + duration()
	case "skew":
		s.dispatchers[args[0]].skew = duration()
	case "stall":
		s.stalledUntil = s.now + duration()
	case "delay":
		s.skipsTake = duration()
	case "zone":
		zone, err := schedule.Zone(args[1])
		if err != nil {
			s.t.Fatal(err)
		}
		s.zones[args[0]] = zone
	case "tag":
		key, value, _ := strings.Cut(args[1], "=")
		s.tags[args[0]] = map[string]string{key: value}
	case "request":
		return s.ask(args[0], args[1], wire.Request{Part: "#" + args[2]})
	case "backfill":
		n, _ := strconv.ParseInt(args[2], 10, 64)
		for ; n > 0; n-- {
			s.ask(args[0], args[1], wire.Request{Part: fmt.Sprint(string(wire.KindRerun), n), TriggerTime: (dawn.Unix() - n) * 1000})
		}
	case "force":
		return s.ask(args[0], args[1], wire.Request{Part: wire.KindRerun.Part(args[2] + ":key"), TriggerTime: dawn.Unix()*1000 + duration().Milliseconds()})
	case "retry":
		b, run := s.recordsOf(args[1]), rules.Key{Time: dawn.Unix()*1000 + duration().Milliseconds()}
		if i := slices.IndexFunc(b.Requests, func(r wire.Request) bool { return r.TriggerTime == run.Time }); i >= 0 {
			run.Part = b.Requests[i].Part
		}
		return s.ask(args[0], args[1], retryOf(b, lastOfChain(b, run)))
	case "status":
		status, _ := s.dispatchers[args[0]].planner.Task(args[1])
		return "    " + stdcmp.Or(status.Waiting, "nothing") + "\n"
	case "apart":
		s.otherLedger = s.anotherLedger("other", false)
	case "database":
		s.ledgers[args[0]] = s.anotherLedger(args[1], args[1] == "copy")
	case "snapshot":
		*s.saved = *s.snapshot()
	case "restore":
		s.restore(s.saved)
	case "repeats":
		return s.repeats(s.ledgers[rest])
	case "news":
		return s.tellNews()
	case "spans":
		return s.tellSpans()
	case "traffic":
		defer func() { s.triggers, s.syncs, s.reads = 0, 0, 0 }()
		return fmt.Sprintf("    %d triggers, %d syncs of %d tasks\n", s.triggers, s.syncs, s.reads)
	case "where":
		return s.where(rest)
	case "slots":
		s.slots, _ = strconv.Atoi(rest)
	case "retention":
		s.retention = duration()
	case "doubles":
		twice := slices.DeleteFunc(slices.Clone(s.commits), func(c commit) bool { return !s.unrecorded[c.BatchID] })
		return fmt.Sprintf("    %d, of %d on the minimal executor and %d in the ledger\n", len(twice), len(s.unrecorded), len(s.commits))
	case "sleep":
		for _, d := range s.dispatchers {
			d.frozenUntil = s.now + duration()
		}
		for _, e := range s.executors {
			e.frozenUntil = s.now + duration()
		}
		s.wait(duration())
	case "pending":
		entries := 0
		for _, b := range s.ledger.Tasks {
			entries += len(b.Pending)
		}
		return fmt.Sprintf("    %d\n", entries)
	case "wait":
		s.wait(duration())
	case "entry":
		return tellEntry(s.ledger, rest)
	case "tally":
		return tally(s.ledger.Tasks[rest])
	case "show":
		return s.show(s.recordsOf(rest))
	default:
		s.t.Fatalf("no such step: %s", line)
	}
	return ""
}

func (s story) ask(dispatcher, taskID string, r wire.Request) string {
	told := "no answer"
	s.dispatchers[dispatcher].request(taskID, r, func(id protocol.BatchID, err error) {
		if told = "stored for " + stamp(id.TriggerTime); err != nil {
			told = err.Error()
		}
	})
	for deadline := s.now + time.Minute; told == "no answer" && s.now < deadline; {
		s.wait(time.Millisecond)
	}
	return "    " + told + "\n"
}

func (s story) repeats(other *memstore.Ledger) string {
	runs, twice := 0, 0
	for id, b := range other.Tasks {
		for _, a := range b.Attempts {
			runs++
			if slices.ContainsFunc(s.commits, func(c commit) bool { return c.taskID == id && c.Key == a.Key }) {
				twice++
			}
		}
	}
	return fmt.Sprintf("    %d of %d\n", twice, runs)
}

func (s story) tellNews() (out string) {
	for _, who := range slices.Sorted(maps.Keys(s.news)) {
		if name, _, _ := strings.Cut(who, " "); s.dispatchers[name] == nil {
			continue
		}
		if n := s.news[who]; len(n.Strays) > 0 {
			out += fmt.Sprintf("    %s: the strays %s\n", who, n.Strays)
		} else if n.Outranked != "" {
			out += fmt.Sprintf("    %s: %s\n", who, n.Outranked)
		} else if n.Loss.Until != 0 {
			out += fmt.Sprintf("    %s: it went back, from %s until %s\n", who, stamp(n.Loss.From), stamp(n.Loss.Until))
		}
	}
	return out + fmt.Sprintf("    %d runs in another ledger\n", s.astray)
}

func (s story) tellSpans() (out string) {
	defer clear(s.spans)
	for _, line := range slices.Sorted(maps.Keys(s.spans)) {
		out += "    " + line + "\n"
	}
	return stdcmp.Or(out, "    nothing\n")
}

func (s story) where(taskID string) string {
	counts := map[string]int{}
	for _, c := range slices.Concat(s.commits, s.copies) {
		if id := fmt.Sprint(c.taskID, c.Key, c.Executor); c.taskID == taskID && !s.placed[id] {
			s.placed[id] = true
			counts[c.Instance]++
		}
	}
	return "    " + strings.TrimPrefix(fmt.Sprint(counts), "map") + "\n"
}

func tally(b *rules.Records) string {
	scheduled, requested, late := map[protocol.Outcome]int{}, map[protocol.Outcome]int{}, int64(0)
	for _, o := range b.Outcomes {
		if o.Part != "" {
			requested[o.Outcome]++
			continue
		}
		_, by := describe(b, o)
		scheduled[o.Outcome]++
		late = max(late, by)
	}
	attempts := slices.DeleteFunc(slices.Clone(b.Attempts), func(a *rules.Attempt) bool { return a.Part == "" })
	inOrder := slices.IsSortedFunc(attempts, func(x, y *rules.Attempt) int { return stdcmp.Compare(x.Time, y.Time) })
	return strings.ReplaceAll(fmt.Sprintf("    scheduled %v, under %d0 s late; requested %v, in order: %t\n", scheduled, late/10_000+1, requested, inOrder), "map", "")
}

// show tells of the new outcomes, with neighbours that went the same way on one line.
func (s story) show(b *rules.Records) string {
	type stretch struct {
		from, through, worst int64
		runs                 int
		what                 string
	}
	var stretches []stretch
	for _, o := range slices.SortedStableFunc(slices.Values(b.Outcomes), func(x, y *rules.Outcome) int {
		return int(x.Time-y.Time)*limits.MaxShards + x.Shard - y.Shard
	}) {
		if s.shown[o] {
			continue
		}
		s.shown[o] = true
		what, late := describe(b, o)
		if n := len(stretches) - 1; n >= 0 && stretches[n].what == what && (stretches[n].worst < 1000) == (late < 1000) {
			stretches[n].through, stretches[n].worst = o.Through, max(stretches[n].worst, late)
			stretches[n].runs++
		} else {
			stretches = append(stretches, stretch{o.Time, o.Through, late, 1, what})
		}
	}
	if len(stretches) == 0 {
		return "    nothing\n"
	}
	var out strings.Builder
	for _, x := range stretches {
		when := stamp(x.from)
		if x.through > x.from {
			when += "-" + stamp(x.through)
		}
		fmt.Fprintf(&out, "    %-9s  %d %s", when, x.runs, x.what)
		if x.worst >= 1000 {
			fmt.Fprintf(&out, ", up to %d s late", x.worst/1000)
		}
		out.WriteString("\n")
	}
	return out.String()
}

func describe(b *rules.Records, o *rules.Outcome) (what string, lateMs int64) {
	attempts := slices.DeleteFunc(slices.Clone(b.Attempts), func(a *rules.Attempt) bool { return a.Key != o.Key })
	what = string(o.Outcome)
	if o.Reason != "" {
		what += " (" + string(o.Reason) + ")"
	}
	if root, fate := wire.Cause(o.Error).Root(); root != "" {
		id, _ := protocol.ParseBatchID(root)
		what += fmt.Sprintf(" for %s: %s", stdcmp.Or(id.TaskID, root), fate)
	}
	if o.ShardTotal > 1 {
		what = fmt.Sprintf("of %d shards %s", o.ShardTotal, what)
	}
	switch i := slices.IndexFunc(b.Requests, func(r wire.Request) bool { return r.Part == o.Part }); {
	case i >= 0 && b.Requests[i].Parent != nil:
		what += fmt.Sprintf(" with the results %s", b.Requests[i].Parent.Results)
	case i >= 0 && b.Requests[i].Retries != "":
		what += " in a retry"
	case flow.Resumes(o.Part):
		what += " in the place of the scheduled run"
	case i >= 0:
		what += " on request"
	}
	if len(attempts) == 0 {
		return "record, " + what, 0
	}
	last := attempts[len(attempts)-1]
	what += ", sent by " + last.Caller
	if len(attempts) > 1 {
		var story []string
		for _, a := range attempts {
			story = append(story, strings.TrimSpace(a.Instance+" "+string(a.Failure)))
		}
		what += ": " + strings.Join(story, ", then ")
	}
	return what, last.StartedAt - o.Time
}
