package inspect

import (
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/pkg/protocol"
)

// service is an executor service, and so one ledger.
type service struct {
	name string

	mu        sync.Mutex
	instances []planner.Instance
	// hadLedger stays set once an instance has had every route, as the planner's level does.
	hadLedger bool
	// good is the URL that answered last.
	good   string
	ledger planner.LedgerNews
}

// gap is an [api.Gap] as an error.
type gap struct {
	service string
	cause   api.Cause
	text    string
}

func (g *gap) Error() string { return g.Phrase().Error() }

// Phrase implements [phrase.Carrier].
func (g *gap) Phrase() *phrase.Phrase {
	return phrase.New("service %q: %w", g.service, health.Recognize(g.text))
}

func errBeyondReach(service string) error {
	return &gap{service, api.Embedded, "this dispatcher cannot reach it: that takes one of its replicas, or a secret if it has none"}
}

// SetInstances replaces a service's instances.
func (in *Inspector) SetInstances(name string, instances []planner.Instance) {
	s := in.service(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances = instances
	s.hadLedger = s.hadLedger || slices.ContainsFunc(instances, func(x planner.Instance) bool { return x.Level == planner.Full })
	in.watch.nudge()
}

// Forget drops a service that the dispatcher follows no more.
func (in *Inspector) Forget(name string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.services, name)
}

func (in *Inspector) service(name string) *service {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.services[name]
	if s == nil {
		s = &service{name: name}
		if name == in.cfg.Self.Serves {
			s.instances = []planner.Instance{{Level: planner.Full, Tags: in.cfg.Self.Tags}}
			s.instances[0].URL, s.instances[0].Weight = planner.LocalURL, 1
		}
		in.services[name] = s
	}
	return s
}

func (s *service) listed() []planner.Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instances
}

// leaveOut marks the executors that the planner gives no run: for being minimal, or for having another database.
func (s *service) leaveOut(executors []api.Executor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hadLedger = s.hadLedger || len(answering(executors)) > 0
	for i := range executors {
		switch x := &executors[i]; {
		case s.hadLedger && x.State == api.Minimal:
			x.State = api.LeftOut
		case x.State == api.Ready && slices.Contains(s.ledger.Strays, x.Address):
			x.State = api.Astray
		}
	}
}

// urls returns the instances that may have a ledger, beginning with the one that answered last.
func (s *service) urls() (urls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, instance := range s.instances {
		if instance.Level != planner.Minimal && !slices.Contains(s.ledger.Strays, instance.URL) {
			urls = append(urls, instance.URL)
		}
	}
	i := max(0, slices.Index(urls, s.good))
	return slices.Concat(urls[i:], urls[:i])
}

// isFull says that the instance has every route. If one seems to be missing, something in between has answered.
func (s *service) isFull(url string) bool {
	return slices.ContainsFunc(s.listed(), func(x planner.Instance) bool { return x.URL == url && x.Level == planner.Full })
}

// ownFaults are the refusals that are about the request, and not about the instance.
var ownFaults = []protocol.Code{protocol.CodeMalformed, protocol.CodeUnknownRun, protocol.CodeTooOld, protocol.CodeTooLarge}
