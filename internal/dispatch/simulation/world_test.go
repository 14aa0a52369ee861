package simulation

import (
	"container/heap"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
	"github.com/nacron/nacron/pkg/protocol"
)

// dawn is when every world begins. It is half a second off, so that nothing in a story happens on a tick.
var dawn = time.Date(2030, 1, 1, 0, 0, 0, 5e8, time.UTC)

// nacosLag is how long Nacos takes to tell of a change.
const nacosLag = 600 * time.Millisecond

// world is a cluster in simulated time. Its clock is the true one, and the ledger's.
type world struct {
	t      testing.TB
	random *rand.Rand
	now    time.Duration
	events events
	serial int

	misfireAfter time.Duration
	// loss and lateness are the chances that a message is dropped, or held up for seconds.
	loss, lateness float64
	stalledUntil   time.Duration
	// skipsTake is how much longer than other messages a sync takes that has a skip.
	skipsTake time.Duration

	// slots, if set, caps each executor's handlers, and retention is how far back the ledger takes runs.
	slots     int
	retention time.Duration

	// otherLedger, if set, is that of the service "other".
	ledger, otherLedger *memstore.Ledger
	dispatchers         map[string]*dispatcher
	executors           map[string]*executor
	// ledgers has those of the executors that are not to have their service's.
	ledgers map[string]*memstore.Ledger
	// losses are the times that the ledger went back, and news what the dispatchers have made of it and of strays.
	losses []planner.Loss
	news   map[string]planner.LedgerNews
	// spans has a line for each that a dispatcher has told of.
	spans map[string]bool
	// astray counts the runs that were committed in another ledger.
	astray int
	// files has the list of each dispatcher that reads one from disk, and stale the edition that its Nacos node is stuck at.
	files map[string]*tasklist.List
	stale map[string]int
	// ghosts are dispatchers that have died, and that Nacos still lists.
	ghosts map[string]planner.Peer
	// caches are what each dispatcher has on disk, and zones its default time zone if that is not UTC.
	caches map[string][]task.Def
	zones  map[string]*time.Location
	// tags are those of each executor or replica.
	tags map[string]map[string]string
	// editions are the lists that Nacos has held.
	editions []edition
	edits    lastgood.Edits

	// timers are those of the tasks that have any. They are in the ledger, but in no snapshot of it.
	timers []*timerTask

	// unrecorded are the batch IDs that executors with no ledger have run.
	unrecorded map[string]bool
	commits    []commit
	starts     []start
	// copies are the broadcasts that have run, and requested the runs whose requests were acknowledged.
	copies                 []commit
	requested              []protocol.BatchID
	recorded               map[string][]record
	triggers, syncs, reads int
	trace                  func(format string, args ...any)
}

type edition struct {
	at   time.Duration
	list tasklist.List
}

// commit is a row of the business table.
type commit struct {
	taskID string
	rules.Attempt
	parent *protocol.Parent
}

// record says that the ledger took a task's definition from an edition.
type record struct {
	at      time.Duration
	edition int
}

func newWorld(t testing.TB, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), misfireAfter: time.Minute, retention: 7 * 24 * time.Hour, ledger: memstore.New(),
		dispatchers: map[string]*dispatcher{}, executors: map[string]*executor{}, recorded: map[string][]record{},
		caches: map[string][]task.Def{}, zones: map[string]*time.Location{}, unrecorded: map[string]bool{},
		ledgers: map[string]*memstore.Ledger{}, news: map[string]planner.LedgerNews{}, spans: map[string]bool{},
		files: map[string]*tasklist.List{}, stale: map[string]int{},
		ghosts:   map[string]planner.Peer{},
		tags:     map[string]map[string]string{},
		editions: []edition{{}}, trace: func(string, ...any) {}}
	w.ledger.ID = "main"
	w.ledger.Evicted = func(a rules.Attempt) {
		if e := w.executors[a.Instance]; e != nil && e.id == a.Executor {
			e.oust(a)
		}
		for _, t := range w.timers {
			t.evict(a)
		}
	}
	return w
}

func (w *world) instant() int64 { return dawn.Add(w.now).UnixMilli() }

func sinceDawn(instant int64) time.Duration { return time.UnixMilli(instant).Sub(dawn) }

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type events []event

func (e events) Len() int { return len(e) }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || (e[i].at == e[j].at && e[i].serial < e[j].serial)
}
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.events, event{w.now + d, w.serial, do})
}

func (w *world) wait(d time.Duration) {
	until := w.now + d
	for len(w.events) > 0 && w.events[0].at <= until {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = until
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)))
}

// carry delivers a message, perhaps late, perhaps never.
func (w *world) carry(deliver func()) {
	switch chance := w.random.Float64(); {
	case chance < w.loss:
	case chance < w.loss+w.lateness:
		w.after(w.between(time.Second, 20*time.Second), deliver)
	default:
		w.after(w.between(time.Millisecond, 5*time.Millisecond), deliver)
	}
}

// process is what dispatchers and executors have in common: they can freeze, and they die.
type process struct {
	w           *world
	name        string
	dead        bool
	frozenUntil time.Duration
}

// do runs an event in the process, once that is awake.
func (p *process) do(event func()) {
	switch {
	case p.dead:
	case p.frozenUntil > p.w.now:
		p.w.after(p.frozenUntil-p.w.now, func() { p.do(event) })
	default:
		event()
	}
}

func (p *process) after(d time.Duration, event func()) { p.w.after(d, func() { p.do(event) }) }

func (w *world) process(name string) *process {
	if d := w.dispatchers[name]; d != nil {
		return d.process
	}
	if e := w.executors[name]; e != nil {
		return e.process
	}
	w.t.Fatalf("%s is not running", name)
	return nil
}

// start starts a dispatcher (d1), an executor (e1), one of the service "other" (o1), a minimal one (m1), one of
// the service "bare" that has no database (b1), or a replica of the service "app" (r1), which is both.
func (w *world) start(name string) {
	p := &process{w: w, name: name}
	if name[0] == 'd' || name[0] == 'r' {
		w.startDispatcher(p)
	}
	if name[0] != 'd' {
		w.startExecutor(p)
	}
	w.membersChanged()
}

func (w *world) kill(name string) {
	w.process(name).dead = true
	if e := w.executors[name]; e != nil {
		e.resetConnections()
	}
	delete(w.dispatchers, name)
	delete(w.executors, name)
	w.membersChanged()
}

// haunt kills a dispatcher together with its Nacos node.
func (w *world) haunt(name string, listedFor time.Duration) {
	ghost := w.dispatchers[name].self
	w.ghosts[ghost.ID] = ghost
	w.kill(name)
	w.after(listedFor, func() {
		delete(w.ghosts, ghost.ID)
		w.membersChanged()
	})
}

func (w *world) membersChanged() {
	w.after(nacosLag, func() {
		for _, name := range slices.Sorted(maps.Keys(w.dispatchers)) {
			d := w.dispatchers[name]
			d.handle(d.hearMembers)
		}
	})
}

// parse makes a list of entries in flow style.
func (w *world) parse(entries []string) tasklist.List {
	text := limitsOf(entries) + "defaults: {executorService: main, executorMethod: work}\ntasks: [" + strings.Join(entries, ", ") + "]"
	list, err := tasklist.Parse("list", []byte(text))
	if err != nil {
		w.t.Fatal(err)
	}
	return list
}

// publish makes the entries the list in Nacos.
func (w *world) publish(entries ...string) {
	list := w.parse(entries)
	list.StoredAt = max(w.instant(), w.editions[len(w.editions)-1].list.StoredAt+1)
	for _, e := range w.editions {
		for _, t := range e.list.Tasks {
			named := func(now task.Def) bool { return now.ExecutorService == t.ExecutorService }
			if !slices.ContainsFunc(list.Tasks, named) && !slices.Contains(list.FormerServices, t.ExecutorService) {
				list.FormerServices = append(list.FormerServices, t.ExecutorService)
			}
		}
	}
	w.edits = w.edits.After(w.editions[len(w.editions)-1].list.Tasks, list, dawn.Add(w.now))
	w.edits.Apply(&list)
	w.editions = append(w.editions, edition{w.now, list})
	for _, name := range slices.Sorted(maps.Keys(w.dispatchers)) {
		d := w.dispatchers[name]
		w.after(w.between(100*time.Millisecond, 450*time.Millisecond), func() { d.handle(d.hearList) })
	}
}

func stamp(instant int64) string {
	return fmt.Sprintf("%d:%02d", (instant-dawn.Unix()*1000)/60_000, (instant-dawn.Unix()*1000)/1000%60)
}
