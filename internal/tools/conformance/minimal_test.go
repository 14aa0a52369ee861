package conformance_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/tools/conformance"
	"github.com/nacron/nacron/pkg/protocol"
)

// toy is a minimal executor in memory, with the fault that it names.
type toy struct {
	fault string
	mu    sync.Mutex
	done  map[string]bool
	rows  map[string]int

	meet, met   chan bool
	noteMeeting func()
}

func newToy(fault string) *toy {
	e := &toy{fault: fault, done: map[string]bool{}, rows: map[string]int{}, meet: make(chan bool), met: make(chan bool)}
	e.noteMeeting = sync.OnceFunc(func() { close(e.met) })
	return e
}

func (e *toy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	header, now := r.Header.Get(protocol.SignatureHeader), time.Now()
	if e.fault == "any time is accepted" {
		stamp, _, _ := strings.Cut(strings.TrimPrefix(header, "t="), ",")
		seconds, _ := strconv.ParseInt(stamp, 10, 64)
		now = time.Unix(seconds, 0)
	}
	trusting := e.fault == "no signature check" || (e.fault == "only a given signature is checked" && header == "")
	t, _, err := protocol.ParseTrigger(body)
	switch {
	case r.URL.Path != protocol.TriggerPath:
		http.NotFound(w, r)
	case !trusting && protocol.Verify(header, []string{secret}, now, r.Method, r.RequestURI, body) != nil:
		w.WriteHeader(http.StatusForbidden)
	case err != nil || (t.ExecutorMethod != "conformanceWrite" && t.ExecutorMethod != "conformanceCount"):
		w.WriteHeader(http.StatusBadRequest)
	default: // in the sloppy ways that a dispatcher puts up with
		switch status := e.run(t); status {
		case "failure":
			http.Error(w, "Internal Server Error", http.StatusInternalServerError)
		case "duplicated":
			http.Error(w, `{"status": "duplicated"}`, http.StatusConflict)
		default:
			fmt.Fprint(w, `{"status": "success", "durationMs": 1.5}`)
		}
	}
}

func (e *toy) run(t protocol.Trigger) (status string) {
	var p struct {
		SleepMs, Failures, Rows int
		BatchID                 string
	}
	_ = json.Unmarshal(t.Params, &p)
	marker := t.BatchID
	switch e.fault {
	case "IDs compare without case":
		marker = strings.ToLower(marker)
	case "IDs are cut":
		marker = marker[:min(len(marker), 255)]
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.done[marker] {
		return "duplicated"
	}
	if e.fault == "the marker is committed before the work" {
		e.done[marker] = true
	}
	if e.fault == "the marker is written after the commit" && p.SleepMs > 0 { // nothing then keeps two attempts apart
		e.mu.Unlock()
		select { // it sleeps until another copy is at work too, however slow the machine
		case e.meet <- true:
		case <-e.meet:
		case <-e.met:
		}
		e.mu.Lock()
		e.noteMeeting()
	}
	fails := p.Failures > 0 || (t.ExecutorMethod == "conformanceCount" && e.rows[p.BatchID] != p.Rows)
	if t.ExecutorMethod == "conformanceWrite" && (!fails || e.fault == "no transaction") {
		e.rows[t.BatchID]++
	}
	if fails {
		return "failure"
	}
	e.done[marker] = e.fault != "no marker"
	return "success"
}

func TestAMinimalExecutorReachesThatLevelOnly(t *testing.T) {
	t.Parallel()
	url := serve(t, newToy(""))
	wantLevel(t, url, conformance.Minimal)
	wantFailures(t, check(t, url, conformance.Full), "info.handlers")
}

func TestBrokenMinimalExecutors(t *testing.T) {
	t.Parallel()
	for fault, rules := range map[string][]string{
		"the marker is committed before the work": {"once.retry"},
		"the marker is written after the commit":  {"once.concurrent"},
		"no marker":                               {"once.repeat", "once.concurrent", "once.retry", "once.distinct", "once.long"},
		"no transaction":                          {"once.rollback", "once.retry"},
		"IDs compare without case":                {"once.distinct"},
		"IDs are cut":                             {"once.long"},
		"no signature check":                      {"signature.missing", "signature.secret", "signature.altered", "signature.skew"},
		"only a given signature is checked":       {"signature.missing"},
		"any time is accepted":                    {"signature.skew"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			report := check(t, serve(t, newToy(fault)), conformance.Minimal)
			if wantFailures(t, report, rules...); report.Reached != conformance.None {
				t.Errorf("reached %s", report.Reached)
			}
		})
	}
}
