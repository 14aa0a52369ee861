package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// shelves is a [Source] of runs that have succeeded. It counts what it is made to read.
type shelves struct {
	Source
	// runs are by task, newest first.
	runs                          map[string][]Entry
	lists, listed, loaded, widest int
}

func (*shelves) ID(context.Context) (string, error)           { return "test", nil }
func (*shelves) Moment(context.Context) (rules.Moment, error) { return rules.Moment{}, nil }

// List keeps the runs with a part and those without as two kinds of record, which therefore end at different runs.
func (s *shelves) List(_ context.Context, windows []Window) ([]Listing, error) {
	s.lists++
	listings := make([]Listing, len(windows))
	for i, w := range windows {
		rows := map[bool]int{}
		for _, e := range s.runs[w.TaskID] {
			kind := e.Part == ""
			for n := 0; n < e.ShardTotal && rows[kind] < w.Rows && e.Time >= w.From && compare(e.Key, w.Before) < 0; n++ {
				listings[i].Entries = append(listings[i].Entries, e)
				if rows[kind]++; rows[kind] == w.Rows {
					listings[i].Cut(e.Key)
				}
			}
		}
		s.listed += len(listings[i].Entries)
	}
	return listings, nil
}

func (s *shelves) Load(_ context.Context, runs map[string][]rules.Key) (map[string]*rules.Records, error) {
	loaded, shards := map[string]*rules.Records{}, 0
	for id, keys := range runs {
		loaded[id] = &rules.Records{TaskID: id}
		for _, e := range s.runs[id] {
			if slices.Contains(keys, e.Key) { // one row stands for them all
				shards += e.ShardTotal
				loaded[id].Outcomes = append(loaded[id].Outcomes, &rules.Outcome{Key: e.Key, Through: e.Time, ShardTotal: 1, Outcome: protocol.Succeeded})
			}
		}
	}
	s.loaded, s.widest = s.loaded+shards, max(s.widest, shards)
	return loaded, nil
}

func series(runs, shards int) (all []Entry) {
	for i := range runs {
		all = append(all, Entry{rules.Key{Time: int64(runs - i)}, shards})
	}
	return all
}

func (s *shelves) read(t *testing.T, h wire.History) wire.HistoryAnswer {
	s.lists, s.listed, s.loaded, s.widest = 0, 0, 0, 0
	answer, err := Read(t.Context(), s, h)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestPagesHaveEveryRunOnceWhateverItsShards(t *testing.T) {
	for seed := range uint64(8) {
		random, s := rand.New(rand.NewPCG(seed, 0)), &shelves{runs: map[string][]Entry{}}
		var want, got []string
		for instant := int64(60); instant > 0; instant-- {
			for _, part := range []string{"#b", "#a", ""} {
				if random.IntN(3) == 0 {
					s.runs["t"] = append(s.runs["t"], Entry{rules.Key{Time: instant, Part: part}, []int{1, 1, 3, 1000}[random.IntN(4)]})
					want = append(want, fmt.Sprint("t@", instant, part))
				}
			}
		}
		for q := (wire.RunsQuery{TaskID: "t", Limit: 1 + random.IntN(80)}); ; {
			page := s.read(t, wire.History{Runs: &q})
			for _, run := range page.Runs {
				got = append(got, run.BatchID)
			}
			if len(page.Runs) == 0 && page.Next != "" || len(page.Runs) > q.Limit || s.loaded > maxShards {
				t.Fatalf("seed %d: %+v got %d runs of %d shards", seed, q, len(page.Runs), s.loaded)
			}
			if q.Before = page.Next; q.Before == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func TestRecentRunsShareTheirRoom(t *testing.T) {
	for _, c := range []struct{ wide, wantOfWide, mostLists, mostShards int }{
		{0, 0, 1, maxShards}, {1, 16, 2, maxShards + 1000}, {5, 4, 2, maxShards + 5000}, {200, 1, 1, 200_000},
	} {
		s, q := &shelves{runs: map[string][]Entry{}}, &wire.RecentQuery{Count: wire.MaxRecentRuns}
		want := map[string]int{}
		for i := range wire.MaxRecentTasks {
			id := fmt.Sprint("t", i)
			q.TaskIDs, s.runs[id], want[id] = append(q.TaskIDs, id), series(30, 1), q.Count
			if i < c.wide {
				s.runs[id], want[id] = series(30, 1000), c.wantOfWide
			}
		}
		recent := s.read(t, wire.History{Recent: q}).Recent
		for id, n := range want {
			if runs := recent[id]; len(runs) != n || runs[0].TriggerTime != 30 || runs[n-1].TriggerTime != int64(31-n) {
				t.Fatalf("with %d wide tasks, %s has %d runs; want its latest %d", c.wide, id, len(runs), n)
			}
		}
		if s.lists > c.mostLists || s.listed > 2*maxShards || s.loaded > c.mostShards || s.widest > loadShards {
			t.Errorf("with %d wide tasks: %d listings of %d entries, and %d shards loaded, up to %d at once", c.wide, s.lists, s.listed, s.loaded, s.widest)
		}
	}
}
