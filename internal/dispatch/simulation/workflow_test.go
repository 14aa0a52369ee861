package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestRandomWorkflows(t *testing.T) { playSeeds(t, max(*seeds/50, 6), workflowWeather) }

// diamond is a workflow in a storm.
//
//	root -> left, right, extra -> join -> report, page (when failed), tidy (when done), digest (its own schedule)
//	paced (a fixed delay) -> second -> third
//
// left fails until it is retried, and right has shards. They are in different ledgers, unless replicas run them all.
type diamond struct {
	*chaos
	near, far, joinAt string
	// fixed is what was drawn for each task.
	fixed map[string]string

	period, version                 int
	withExtra, rootOff, extraPaused bool
}

func workflowWeather(w *world) []string {
	w.misfireAfter, w.otherLedger = 40*time.Second, w.anotherLedger("other", false)
	d := &diamond{chaos: &chaos{world: w, hurt: map[string]bool{}, kinds: "deo"}, near: "main", far: "other", period: pick(w, 3, 5, 10)}
	if w.random.IntN(4) == 0 {
		d.kinds, d.near, d.far = "r", "app", "app"
	}
	d.joinAt = pick(w, d.near, d.far)
	d.fixed = map[string]string{
		"root":  fmt.Sprintf("misfire: %s, overlap: %s, params: {ms: %d}", pick(w, "once", "all", "skip"), pick(w, "queue", "allow"), pick(w, 0, 90, 1500)),
		"left":  pick(w, "", "", "shards: 2, ") + "params: {broken: true}",
		"right": fmt.Sprintf("shards: 3, limit: bank, retryCount: 1, retryDelay: 50ms, params: {ms: %d, fail: %d}", pick(w, 0, 90), pick(w, 0, 0, 1)),
		"join":  fmt.Sprintf("overlap: %s, params: {broken: %t}", pick(w, "queue", "allow"), w.random.IntN(4) == 0),
	}
	d.publishSteps()
	for _, kind := range d.kinds {
		for i := range 1 + w.random.IntN(map[rune]int{'d': 4, 'e': 2, 'o': 2, 'r': 3}[kind]) {
			w.start(fmt.Sprintf("%c%d", kind, i))
		}
	}
	w.wait(3 * time.Second)
	w.loss, w.lateness = pick(w, 0, 0, 0.005), pick(w, 0, 0, 0.005)
	for w.now < storm {
		pick(w, d.editSteps, d.editSteps, d.editSteps, d.crash, d.crash, d.haunt, d.freeze, d.cut, d.goStale, d.skew, d.stall, d.goBack, d.stray,
			d.blackout, d.requestStep, d.requestStep, d.retrySteps, d.retrySteps, d.retrySteps)()
		w.wait(w.between(0, 12*time.Second))
	}
	w.loss, w.lateness = 0, 0
	w.wait(70 * time.Second) // the longest fault has ended
	calmFrom := w.now
	d.retrySteps()
	w.wait(calm)
	faults := w.checkWorkflows(calmFrom, calmFrom+10*time.Second)
	if requests := w.triggers + w.syncs; requests > 120*int(w.now/time.Second) {
		faults = append(faults, fmt.Sprintf("%d triggers and %d syncs in %s", w.triggers, w.syncs, w.now))
	}
	return faults
}

func (d *diamond) publishSteps() {
	join := "left, right"
	if d.withExtra {
		join += ", extra"
	}
	var lines []string
	add := func(id, service, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("{taskId: %s, executorService: %s, %s, %s}", id, service, fmt.Sprintf(format, args...), cmp.Or(d.fixed[id], "x-plain: 1")))
	}
	add("root", d.near, byCron+", enabled: %t", d.period, !d.rootOff)
	add("left", d.near, "after: [root], name: v%d", d.version)
	add("right", d.far, "after: [root]")
	add("extra", d.far, "after: [root], limit: bank, enabled: %t", !d.extraPaused)
	add("join", d.joinAt, "after: [%s]", join)
	add("report", d.far, "after: [join], name: v%d", d.version)
	add("page", d.near, "after: [join], when: failed")
	add("tidy", d.near, "after: [left, right], when: done")
	add("digest", d.far, byCron+", after: [join], misfire: all", 4)
	add("paced", d.far, byDelay, 7)
	add("second", d.near, "after: [paced]")
	add("third", d.far, "after: [second]")
	d.trace("publish %v", lines)
	d.publish(lines...)
}

func (d *diamond) editSteps() {
	switch d.random.IntN(7) {
	case 0, 1, 2:
		d.period = pick(d.world, 2, 3, 5, 10)
		// Dispatchers hear of an edit 100 to 450 ms later, so this has them differ about an instant.
		d.wait(time.Duration(2000-(d.instant()+d.between(100, 450).Nanoseconds())%2000) * time.Millisecond)
	case 3:
		d.withExtra = !d.withExtra
	case 4:
		d.rootOff = !d.rootOff
	case 5:
		d.extraPaused = !d.extraPaused
	default:
		d.version++
	}
	d.publishSteps()
}

// requestStep asks for an odd millisecond, at which no schedule has an instant.
func (d *diamond) requestStep() {
	r := wire.Request{Part: fmt.Sprint("#manual-", d.serial), TriggerTime: (d.instant() - 2) | 1}
	if d.random.IntN(4) == 0 {
		r.Part = flow.Only(r.Part)
	}
	d.askTwice(pick(d.world, "root", "root", "join"), r)
}

// retrySteps retries some of the runs that have failed, and each again in case that was not enough.
func (d *diamond) retrySteps() {
	for _, id := range []string{"left", "join"} {
		failed := slices.DeleteFunc(slices.Clone(d.recordsOf(id).Outcomes), func(o *rules.Outcome) bool { return o.Outcome != protocol.Failed })
		for range min(len(failed), 3) {
			run := pick(d.world, failed[max(0, len(failed)-pick(d.world, 1, 1000)):]...).Key
			for i := range 2 {
				d.after(time.Duration(i)*d.between(0, 4*time.Second), func() {
					b := d.recordsOf(id)
					d.askTwice(id, retryOf(b, lastOfChain(b, rules.Key{Time: run.Time, Part: run.Part})))
				})
			}
		}
	}
}

// recordsOf finds a task in whichever ledger has it.
func (w *world) recordsOf(taskID string) *rules.Records {
	if w.otherLedger != nil && w.ledger.Tasks[taskID] == nil {
		return cmp.Or(w.otherLedger.Tasks[taskID], &rules.Records{TaskID: taskID})
	}
	return cmp.Or(w.ledger.Tasks[taskID], &rules.Records{TaskID: taskID})
}

// definitionsOf returns the task as each edition has it.
func (w *world) definitionsOf(taskID string) (defs []task.Task) {
	for _, e := range w.editions {
		for _, t := range e.list.Tasks {
			if t.ID == taskID {
				defs = append(defs, *t.Task())
			}
		}
	}
	return defs
}

// limitsOf gives a list the limits that its entries name.
func limitsOf(entries []string) string {
	if slices.ContainsFunc(entries, func(e string) bool { return strings.Contains(e, "limit: bank") }) {
		return fmt.Sprintf("limits: {bank: %d}\n", bankSize)
	}
	return ""
}
