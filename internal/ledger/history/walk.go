package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxShards bounds the runs of one page, or the recent ones of all tasks, by what they cost to read. Each task's
	// first run is read whatever it costs.
	maxShards = 20_000
	// maxRounds bounds the listings. One is enough where each run has one shard and one attempt.
	maxRounds = 5
	// loadShards and loadRuns bound one call of Load, and so the records in memory and the size of a statement.
	loadShards, loadRuns = 5000, 1000
	// endOfTime is after every instant that a batch ID can name.
	endOfTime = 1e15
)

// Window asks which runs a task has from the instant From up to, but without, the run Before. A stretch that began
// earlier and reaches From is one of them.
type Window struct {
	TaskID string
	From   int64
	Before rules.Key
	// Outcome, if set, lets the source leave out runs that have no shard with it.
	Outcome protocol.Outcome
	// Timers asks for the runs of timers too. Rough lets the source leave out those of them that are costly to find,
	// where it would otherwise cut the listing.
	Timers, Rough bool
	// Rows is how many of each kind of record are worth reading, newest first.
	Rows int
}

// Entry stands for one record of a run.
type Entry struct {
	// Key names no shard.
	rules.Key
	ShardTotal int
}

// Compare orders entries by instant and part.
func (e Entry) Compare(other Entry) int { return compare(e.Key, other.Key) }

// Listing has an entry, or several, for each run of a [Window] from Floor on. It may have others too, in any order.
type Listing struct {
	Entries []Entry
	Floor   rules.Key
}

// Cut says that some kind of record was not read beyond the run k.
func (l *Listing) Cut(k rules.Key) {
	if compare(k, l.Floor) > 0 {
		l.Floor = k
	}
}

func compare(x, y rules.Key) int {
	return cmp.Or(cmp.Compare(x.Time, y.Time), strings.Compare(x.Part, y.Part))
}

// walk goes back through a task's runs. Its window is what is left.
type walk struct {
	Window
	want  int
	found []Entry
	// done says that nothing is left.
	done bool
	// width is the most records that a run has been seen to have, and price the shards of the next run, if known.
	width, price int
}

func newWalk(taskID string, want int) *walk {
	return &walk{Window: Window{TaskID: taskID, Before: rules.Key{Time: endOfTime}}, want: want, width: 1, price: 1}
}

// take moves on through a listing for as long as the runs' shards fit in room, and returns how much of it is used.
func (w *walk) take(l Listing, room int) (used int) {
	records, shards := map[rules.Key]int{}, map[rules.Key]int{}
	var keys []rules.Key
	for _, e := range l.Entries {
		if compare(e.Key, l.Floor) < 0 || compare(e.Key, w.Before) >= 0 {
			continue
		}
		if records[e.Key]++; records[e.Key] == 1 {
			keys = append(keys, e.Key)
		}
		shards[e.Key] = max(shards[e.Key], e.ShardTotal, 1)
		w.width = max(w.width, records[e.Key], e.ShardTotal)
	}
	slices.SortFunc(keys, func(x, y rules.Key) int { return compare(y, x) })
	for _, k := range keys {
		if w.price = shards[k]; len(w.found) == w.want || (len(w.found) > 0 && used+w.price > room) {
			return used
		}
		w.found, w.Before, used = append(w.found, Entry{k, w.price}), k, min(used+w.price, room)
	}
	if w.price, w.done = 1, l.Floor == (rules.Key{}); !w.done {
		w.Before = l.Floor
	}
	return used
}

// find takes all the walks forward together. Each round shares the room that is left among those that want more.
func (r *reader) find(ctx context.Context, walks []*walk) error {
	room := maxShards
	for range maxRounds {
		walks = slices.DeleteFunc(slices.Clone(walks), func(w *walk) bool { return w.done || len(w.found) == w.want })
		share := room / max(len(walks), 1)
		if walks = slices.DeleteFunc(walks, func(w *walk) bool { return w.price > share }); len(walks) == 0 {
			break
		}
		windows := make([]Window, len(walks))
		for i, w := range walks {
			w.Rows = min((w.want-len(w.found))*w.width, share) + 1
			windows[i] = w.Window
		}
		listings, err := r.List(ctx, windows)
		if err != nil {
			return err
		}
		for i, w := range walks {
			room -= w.take(listings[i], share)
		}
	}
	return nil
}

// summaries returns the runs that the walks find, by task and newest first.
func (r *reader) summaries(ctx context.Context, walks []*walk) (map[string][]wire.RunSummary, error) {
	if err := r.find(ctx, walks); err != nil {
		return nil, err
	}
	return r.summarize(ctx, walks)
}

// Summaries returns those of a task's runs that have a record. They have one shard each, and come newest first.
func Summaries(ctx context.Context, source Source, taskID string, runs []rules.Key) ([]wire.RunSummary, error) {
	r, w := &reader{Source: source}, newWalk(taskID, len(runs))
	for _, k := range runs {
		w.found = append(w.found, Entry{k, 1})
	}
	if err := r.readClock(ctx); err != nil {
		return nil, err
	}
	all, err := r.summarize(ctx, []*walk{w})
	return all[taskID], err
}

func (r *reader) summarize(ctx context.Context, walks []*walk) (map[string][]wire.RunSummary, error) {
	all := map[string][]wire.RunSummary{}
	for _, keys := range portions(walks) {
		loaded, err := r.Load(ctx, keys)
		if err != nil {
			return nil, err
		}
		for id, b := range loaded {
			runs := b.Split()
			for _, k := range keys[id] {
				if runs[k] == nil { // it was pruned just now
					continue
				}
				s := runs[k].Summary(k, r.moment)
				if r.isOnlyKept(s) {
					continue
				}
				s.Error = brief(s.Error)
				mend(&s.Error, &s.Instance, &s.Key)
				all[id] = append(all[id], s)
			}
		}
	}
	return all, nil
}

// isOnlyKept reports whether all that is left of a run is an outcome that the pruner keeps for downstream steps. It would
// show as a run with no attempt, and make the time after it look like a gap.
func (r *reader) isOnlyKept(s wire.RunSummary) bool {
	return s.Outcome != "" && s.StartedAt == 0 && max(s.TriggerTime, s.FinishedAt) < r.moment.PrunedBefore
}

// portions parts what the walks have found among calls of Load, in order.
func portions(walks []*walk) []map[string][]rules.Key {
	var all []map[string][]rules.Key
	runs, shards := 0, 0
	for _, w := range walks {
		for _, e := range w.found {
			if runs, shards = runs+1, shards+e.ShardTotal; all == nil || runs > loadRuns || shards > loadShards {
				all, runs, shards = append(all, map[string][]rules.Key{}), 1, e.ShardTotal
			}
			last := all[len(all)-1]
			last[w.TaskID] = append(last[w.TaskID], e.Key)
		}
	}
	return all
}
