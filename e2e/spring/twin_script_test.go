//go:build integration

package spring

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	scriptSteps = 300
	// In a request, each world puts the task's revision and its next instant in place of these.
	itsRevision, itsNext = 111_111_111_111_111, 222_222_222_222_222
)

var word = regexp.MustCompile(`[A-Za-z_]+`)

// script makes the same random steps in both worlds, until it finds a difference.
type script struct {
	*twins
	*rand.Rand
	t *testing.T
	// seen collects the words of the answers and the rows, which show what states were reached.
	seen map[string]bool

	// now is the script's own clock, by which it chooses its instants. base is where that began.
	base, now int64
	// task is the one that the next steps are about, and runs are those that have been named so far.
	task string
	runs map[string][]run
	// gated says that a handler which writes would wait.
	gated bool

	step       int
	difference string
	stalled    bool
}

func newScript(t *testing.T, w *twins, seed uint64, seen map[string]bool) *script {
	base := w.clear(t)
	return &script{twins: w, Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seen: seen, base: base, now: base, runs: map[string][]run{}}
}

func (s *script) play() (difference string) {
	for ; s.step < scriptSteps && s.difference == ""; s.step++ {
		if s.step%15 == 0 {
			s.task = pick(s, taskIDs...)
		}
		switch n := s.IntN(100); {
		case s.step == scriptSteps*4/5:
			s.moveHorizon(s.t, s.base+(s.now-s.base)/2)
		case n < 5:
			s.hold()
		case n < 15:
			s.edit()
		case n < 18:
			s.send("notes", s.notes())
		case n < 25:
			s.read()
		case n < 27:
			s.abandon()
		default:
			s.act()
		}
	}
	s.read()
	return s.difference
}

func (s *script) act() {
	switch n := s.IntN(100); {
	case n < 58:
		s.send("trigger", s.trigger())
	case n < 65:
		s.send("cancel", wire.Cancel{BatchID: s.batchID()})
	default:
		s.send("sync", s.sync())
	}
}

// send gives a request to the same seat in both worlds, and returns the pure one's answer.
func (s *script) send(route string, request any) map[string]any {
	// Readings of the clock must be in the same order in both worlds, so no two steps share a millisecond.
	time.Sleep(3 * time.Millisecond)
	seat, body := min(s.IntN(3), 1), encode(request)
	var answers []map[string]any
	for _, w := range s.both() {
		began := time.Now()
		answers = append(answers, w.call(seat, route, s.fill(w, body)))
		s.noteStall(route, body, began)
	}
	s.compare(fmt.Sprintf("%s to seat %d %s", route, seat, body), answers[0], answers[1])
	return answers[0]
}

// noteStall knows how long a sync waits for its writes, and for those of a review.
func (s *script) noteStall(route, body string, began time.Time) {
	patience := time.Second
	if strings.Contains(body, `"trouble"`) {
		patience /= 4
	}
	s.stalled = s.stalled || (route == "sync" && time.Since(began) >= patience)
}

func (s *script) fill(w *world, body string) string {
	for mark, column := range map[string]string{fmt.Sprint(itsRevision): "revision", fmt.Sprint(itsNext): "next_time"} {
		if strings.Contains(body, mark) {
			body = strings.ReplaceAll(body, mark, fmt.Sprint(w.number(s.t, "SELECT "+column+" FROM nacron_task WHERE env = ? AND task_id = ?", env, s.task)))
		}
	}
	return body
}

func (s *script) compare(what string, pure, mixed map[string]any) {
	if pure["unanswered"] != nil || pure["code"] == "unavailable" {
		s.t.Fatalf("step %d: %s: %v", s.step, what, pure)
	}
	for _, answer := range []map[string]any{pure, mixed} {
		if answer["startedAt"] != nil { // it includes how long the claim took
			answer["startedAt"] = true
		}
	}
	want := s.pure.blur(pure)
	s.see(encode(want))
	s.found(differ(what, want, s.mixed.blur(mixed)))
}

func (s *script) see(text string) {
	for _, w := range word.FindAllString(text, -1) {
		s.seen[w] = true
	}
}

func (s *script) found(difference string) {
	if difference != "" {
		s.difference = cmp.Or(s.difference, fmt.Sprintf("step %d: %s", s.step, difference))
	}
}

// hold keeps a real attempt open during a few other steps, or until one of them ends it.
func (s *script) hold() {
	seat, trigger := min(s.IntN(3), 1), s.trigger()
	trigger.ExecutorMethod, trigger.WarnAfterMs = "conformanceWrite", pick[int64](s, 0, 1)
	var answers []chan map[string]any
	var gates []func()
	for _, w := range s.both() {
		gates = append(gates, w.closeGate(s.t))
		slowAt := w.slowAt(s.t, s.task)
		answer := w.start(seat, "trigger", s.fill(w, encode(trigger)))
		s.await(func() bool {
			return len(answer) > 0 || (w.atGate(s.t) > 0 && (trigger.WarnAfterMs == 0 || w.slowAt(s.t, s.task) != slowAt))
		})
		answers = append(answers, answer)
	}
	const open = "SELECT COUNT(*) FROM nacron_attempt a WHERE failure = '' AND executor_id NOT LIKE 'ghost%' AND task_id = ? AND NOT EXISTS " +
		"(SELECT 1 FROM nacron_batch b WHERE b.env = a.env AND b.trigger_time = a.trigger_time AND b.batch_id = a.batch_id)"
	s.gated = true
	for n := s.IntN(6); n > 0 && s.difference == "" && s.pure.number(s.t, open, s.task) > 0; n-- {
		pick(s, s.act, s.act, s.act, s.act, s.read)()
	}
	s.gated = false
	for _, open := range gates {
		open()
	}
	s.compare(fmt.Sprintf("held trigger to seat %d %s", seat, encode(trigger)), <-answers[0], <-answers[1])
}

func (s *script) await(holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("step %d: the attempt has neither ended, nor reached the gate and been marked if slow", s.step)
		}
	}
}

func (w *world) slowAt(t *testing.T, taskID string) any {
	var column string
	must(t, w.db.Raw("SELECT COALESCE(trouble, '') FROM nacron_task WHERE env = ? AND task_id = ?", env, taskID).Scan(&column).Error)
	marks, _ := decode(column).(map[string]any)
	slow, _ := marks["Slow"].(map[string]any)
	return slow["At"]
}

func pick[T any](s *script, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *script) chance(percent int) bool { return s.IntN(100) < percent }
