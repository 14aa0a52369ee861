package tasklist

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/task"
)

// listsOf parses lists A, B and so on. Each is entries for listOf, without "taskId: " and with ";" between them.
// "?" is a list that is not loaded. Every task has the given name.
func listsOf(t *testing.T, name string, texts ...string) []List {
	t.Helper()
	lists := make([]List, len(texts))
	for i, text := range texts {
		source := string(rune('A' + i))
		switch text {
		case "?":
			lists[i] = List{Source: source, Partial: true}
			continue
		case "":
			text = "tasks: []"
		default:
			prefix := "name: " + name + ", taskId: "
			text = listOf(strings.Split(prefix+strings.ReplaceAll(text, ";", ";"+prefix), ";")...)
		}
		var err error
		if lists[i], err = Parse(source, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return lists
}

func describeLists(lists []List) (tasks, problems string) {
	var parts []string
	for _, l := range lists {
		parts = append(parts, describe(task.Tasks(l.Tasks)))
		for _, p := range l.Problems {
			problems += p.Error() + "\n"
		}
	}
	return strings.Join(parts, "|"), problems
}

func TestLink(t *testing.T) {
	for _, c := range []struct{ why, before, after, tasks, problem string }{
		{"children cross lists", "", "a, children: [b]|b", "a=new|b=new", ""},
		{"a new duplicate does not start", "", "a|b;a", "|b=new", `B:4: task "a": duplicate taskId, in A:3 and in B:4`},
		{"a duplicate stays where it was", "|a", "a|a", "|a=old", `A:3: task "a": duplicate taskId, in B:3 and in A:3`},
		{"a bad entry is a duplicate too", "a", "a|a, x: 1", "a=old|", "duplicate"},
		{"a copy cannot disable", "a", "a|a, enabled: false", "a=old|", "duplicate"},
		{"the owner can disable", "a", "a, enabled: false|a", "!a=old|", "duplicate"},
		{"a task moves", "a", "|a", "|a=new", ""},
		{"a task moves with a fault", "a", "|a, x: 1", "|a=old", "unknown field"},
		{"a task moves to two lists", "a", "|a|a", "|a=old|", "duplicate"},
		{"a list that is not loaded keeps its tasks", "a;b", "?|a", "b=old a=old|", "in the last good version of A and in B:3"},
		{"a list that is gone keeps none", "a|b", "a", "a=new", ""},
		{"an unknown child", "", "a, children: [reprot]|report", "|report=new", `A:3: task "a": children: "reprot" is in no task list; did you mean "report"?`},
		{"a child lacks its app", "", "a, children: [pay]|shop.pay", "|shop.pay=new", `did you mean "shop.pay"?`},
		{"a removed child", "a, children: [b];b", "a, children: [b], enabled: false", "!a=old", "in no task list"},
		{"a rejected child is known", "", "a, children: [b]|b, x: 1", "a=new|", "unknown field"},
		{"a child may be in a list not loaded", "", "a, children: [b]|?", "a=new|", ""},
		{"a child may have a bad ID", "", "a, children: [b]|b b", "a=new|", "cannot contain"},
		{"a broadcast is made a child", "a|b, mode: broadcast", "a, children: [b]|b, mode: broadcast", "a=old|b=new", `"b" has mode broadcast`},
		{"a child is made a broadcast", "a, children: [b]|b", "a, children: [b]|b, mode: broadcast", "a=new|b=old", `B:3: task "b": mode:`},
		{"its own child", "", "a, children: [a]", "", "a -> a;"},
		{"a new cycle", "", "a, children: [b];d, children: [a]|b, children: [c];c, children: [a]", "d=new|", "a -> b -> c -> a;"},
		{"two cycles", "", "a, children: [b, c];b, children: [a];c, children: [a]", "", "crosses a -> b -> a"},
		{"the edit that closes a cycle", "a, children: [b]|b", "a, children: [b]|b, children: [a]", "a=new|b=old", "b -> a -> b"},
		{"a link is reversed", "a, children: [b];b", "a;b, children: [a]", "a=new b=new", ""},
		{"a cycle with a kept task", "a, children: [b];b", "a, x: 1;b, children: [a]", "a=old b=old", "b -> a -> b"},
		{"after crosses lists", "", "a, after: b|b", "a=new|b=new", ""},
		{"an unknown upstream task", "", "a, after: [ordres]|orders", "|orders=new", `A:3: task "a": after: "ordres" is in no task list; did you mean "orders"?`},
		{"a removed upstream task", "a, after: b;b", "a, after: b", "a=old", "in no task list"},
		{"a rejected upstream task is known", "", "a, after: b|b, x: 1", "a=new|", "unknown field"},
		{"it waits for itself", "", "a, after: a;b", "b=new", "after: they make a cycle, a -> a;"},
		{"the after that closes a cycle", "a, after: b|b", "a, after: b|b, after: a", "a=new|b=old", `"b": after: they make a cycle, a -> b -> a`},
		{"a cycle of both kinds", "a, after: b|b", "a, after: b, children: [b]|b", "a=old|b=new", "children: they make a cycle, a -> b -> a"},
		{"a broadcast is waited for", "a|b, mode: broadcast", "a, after: b|b, mode: broadcast", "a=old|b=new", `after: "b" has mode broadcast`},
		{"an upstream task is made a broadcast", "a, after: b|b", "a, after: b|b, mode: broadcast", "a=new|b=old", `B:3: task "b": mode: with this edit, "a"`},
		{"a child is made to wait too", "a, children: [b];b", "a, children: [b];b, after: a", "a=new b=old", "among its children"},
		{"a step is made a child too", "a;b, after: a", "a, children: [b];b, after: a", "b=new a=old", "children: with this edit"},
		{"a child becomes a step", "a, children: [b];b", "a;b, after: a", "a=new b=new", ""},
		{"an upstream task is given a fixed delay", "a;b, after: a", "a, fixedDelay: 1m;b, after: a", "b=new a=old", `"a" has a fixedDelay`},
		{"a limit over two services", "", "a, limit: {x: 1}, executorService: t;b, limit: {x: 1};c, limit: {x: 1}", "b=new c=new",
			`A:3: task "a": limit: "x" is counted by the service "s"`},
		{"a limit stays with its service", "c, limit: {x: 1}, executorService: t", "a, limit: {x: 1};b, limit: {x: 1};c, limit: {x: 1}, executorService: t",
			"c=new", `counted by the service "t"`},
		{"a limit moves whole", "a, limit: {x: 1}", "a, limit: {x: 1}, executorService: t", "a=new", ""},
		{"two lists have a limit each", "", "a, limit: {x: 1}|b, limit: {x: 2}, executorService: t", "a=new|b=new", ""},
		{"two lists size one limit", "", "a, limit: {x: 1}|b, limit: {x: 2}", "a=new|b=new", `B:3: warning: task "b": limit "x" is 2 here and 1 for "a"`},
		{"saved lists that disagree", "a, children: [b];c|b, children: [a];c", "?|?", "c=old|", ""},
	} {
		previous, lists := listsOf(t, "old", strings.Split(c.before, "|")...), listsOf(t, "new", strings.Split(c.after, "|")...)
		inputs := fmt.Sprint(previous, lists)
		tasks, problems := describeLists(Link(lists, previous))
		if tasks != c.tasks || !strings.Contains(problems, c.problem) || (problems == "") != (c.problem == "") {
			t.Errorf("%s: got %q, want %q and %q in:\n%s", c.why, tasks, c.tasks, c.problem, problems)
		}
		if fmt.Sprint(previous, lists) != inputs {
			t.Errorf("%s: Link changed its inputs", c.why)
		}
	}
}

func TestLinkKeepsAListThatCannotBeParsed(t *testing.T) {
	previous := Link(listsOf(t, "old", "a"), nil)
	broken, err := Parse("A", []byte("tasks: ["))
	got := Link([]List{broken}, previous)[0]
	if err == nil || describe(task.Tasks(got.Tasks)) != "a=old" || got.Checksum != previous[0].Checksum || len(got.Problems) != 1 || len(got.Rejected) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// wantSound checks what Link promises, by following every path.
func wantSound(t *testing.T, lists []List) {
	t.Helper()
	tasks := map[string]task.Task{}
	for _, l := range lists {
		for _, task := range l.Tasks {
			if _, twice := tasks[task.ID]; twice {
				t.Fatalf("%s is there twice", task.ID)
			}
			tasks[task.ID] = *task.Task()
		}
	}
	var follow func(path []string)
	follow = func(path []string) {
		last := path[len(path)-1]
		next := slices.Clone(tasks[last].Children)
		for id, step := range tasks {
			if slices.Contains(step.After, last) {
				next = append(next, id)
			}
		}
		for _, child := range next {
			if slices.Contains(path, child) || tasks[child].Mode == task.ModeBroadcast {
				t.Fatalf("%v leads to %s", path, child)
			}
			follow(append(path, child))
		}
	}
	for id := range tasks {
		follow([]string{id})
	}
}

func TestLinkUnderRandomEdits(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 3))
			var previous []List
			for edit := range 20 {
				texts := make([]string, 2)
				for id := range 6 {
					entry := fmt.Sprint(";", id, []string{"", ", mode: broadcast", ", x: 1", fmt.Sprintf(", children: [%d]", r.IntN(7)),
						fmt.Sprintf(", children: [%d, %d]", r.IntN(3), 3+r.IntN(3)), fmt.Sprintf(", after: %d", r.IntN(7)),
						", fixedDelay: 1m"}[r.IntN(7)])
					for i := range texts {
						if (i == id%2) != (r.IntN(15) == 0) {
							texts[i] += entry
						}
					}
				}
				for i := range texts {
					if texts[i] = strings.TrimPrefix(texts[i], ";"); r.IntN(10) == 0 {
						texts[i] = "?"
					}
				}
				lists := listsOf(t, fmt.Sprint(edit), texts...)
				linked := Link(lists, previous)
				wantSound(t, linked)
				for _, l := range linked {
					for _, task := range l.Tasks {
						if kept := task.Name != fmt.Sprint(edit); kept != slices.Contains(l.Rejected, task.ID) {
							t.Fatalf("%s is from edit %s of %d, and Rejected is %v", task.ID, task.Name, edit, l.Rejected)
						}
					}
				}
				once, _ := describeLists(linked)
				if twice, _ := describeLists(Link(lists, linked)); once != twice {
					t.Fatalf("%q gave %s, and then %s", texts, once, twice)
				}
				previous = linked
			}
		})
	}
}

// chain is a list of n tasks, where each has the next as its child until edit changes it.
func chain(n int, edit func(i int, t *task.Task)) []List {
	tasks := make([]task.Task, n)
	for i := range tasks {
		tasks[i].ID = fmt.Sprint("t", i)
		if i+1 < n {
			tasks[i].Children = []string{fmt.Sprint("t", i+1)}
		}
		edit(i, &tasks[i])
	}
	return []List{{Source: "A", Tasks: task.Defs(tasks...)}}
}

func TestLinkALongChain(t *testing.T) {
	const n = 100_000
	previous := Link(chain(n, func(int, *task.Task) {}), nil)
	if len(previous[0].Tasks) != n || len(previous[0].Problems) != 0 {
		t.Fatalf("got %d tasks", len(previous[0].Tasks))
	}
	ring := chain(n, func(i int, t *task.Task) { t.Children = []string{fmt.Sprint("t", (i+1)%n)} })
	if got := Link(ring, previous)[0]; len(got.Tasks) != n || len(got.Problems) != 1 || !strings.Contains(got.Problems[0].Message, "(99990 more) -> t99999") {
		t.Errorf("got %d tasks and %d problems", len(got.Tasks), len(got.Problems))
	}
	if got := Link(chain(n, func(i int, t *task.Task) { t.Children = []string{fmt.Sprint("u", i)} }), nil)[0]; len(got.Rejected) != n {
		t.Errorf("%d tasks with an unknown child were rejected", len(got.Rejected))
	}
}

// In both of these, each task that falls back to its old definition puts the next one at fault.
func TestLinkFaultsThatFollowEachOther(t *testing.T) {
	const n = 5 * maxRounds
	previous := chain(n, func(int, *task.Task) {})
	for _, edit := range []func(int, *task.Task){
		func(i int, t *task.Task) { t.Children = []string{fmt.Sprint("t", max(i-1, 0))} },
		func(i int, t *task.Task) {
			if i > 0 {
				t.Children, t.Mode = nil, task.ModeBroadcast
			}
		},
	} {
		got := Link(chain(n, edit), previous)
		if wantSound(t, got); len(got[0].Tasks) != n {
			t.Errorf("got %d tasks", len(got[0].Tasks))
		}
	}
}
