package monitor

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
)

// Services owns what is known of the executor services, and the way to their ledgers.
type Services struct {
	env      string
	executor func(url string) wire.Executor
	peers    *Peers
	clock    *Clock
	changed  signal

	mu     sync.Mutex
	byName map[string]*service
}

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
	// followed says that the dispatcher tells of its instances. Otherwise they are those that were last looked up.
	followed bool
	// timers says by URL whether an instance can fire them, if it has told. ledgerID is from the last answer about
	// timers, and changes counts the operators' changes to them.
	timers   map[string]bool
	ledgerID string
	changes  int
}

// LossMattersFor is how long it stays a concern that a ledger went back, and how long its children are asked for.
const LossMattersFor = time.Hour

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
func (ss *Services) SetInstances(name string, instances []planner.Instance) {
	s := ss.service(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances, s.followed = instances, true
	s.hadLedger = s.hadLedger || slices.ContainsFunc(instances, func(x planner.Instance) bool { return x.Level == planner.Full })
	ss.changed.raise()
}

// Forget drops a service that the dispatcher follows no more.
func (ss *Services) Forget(name string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byName, name)
}

func (ss *Services) service(name string) *service {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byName[name]
	if s == nil {
		s = &service{name: name}
		if name == ss.peers.self.Serves {
			s.instances = []planner.Instance{{Level: planner.Full, Tags: ss.peers.self.Tags}}
			s.instances[0].URL, s.instances[0].Weight = planner.LocalURL, 1
		}
		ss.byName[name] = s
	}
	return s
}

func (s *service) listed() []planner.Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instances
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

// hasRoute says that the instance is known to have a request's route. If that seems to be missing, something in between
// has answered.
func (s *service) hasRoute(url string, how manner) bool {
	if how.timers {
		fires, _ := s.firesTimers(url)
		return fires
	}
	return slices.ContainsFunc(s.listed(), func(x planner.Instance) bool { return x.URL == url && x.Level == planner.Full })
}

func (s *service) firesTimers(url string) (fires, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fires, known = s.timers[url]
	return fires, known
}

// SetLedger takes in how a service stands with its ledger. It does not block.
func (ss *Services) SetLedger(news planner.LedgerNews) {
	s := ss.service(news.Service)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger = news
	ss.changed.raise()
}

func (s *service) news() planner.LedgerNews {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger
}

// LossOf returns the commits that a service's ledger has last lost, if it has ever gone back.
func (ss *Services) LossOf(service string) planner.Loss { return ss.service(service).news().Loss }

func (ss *Services) ledgerConcerns(c *Catalog, service string) (concerns []api.Concern) {
	news := ss.service(service).news()
	add := func(cause api.Cause, at int64, why error) {
		concern := api.Because(cause, why).Concern(api.Ledger)
		concern.List, concern.Service, concern.At, concern.Own = c.byService[service][0].list.Name, service, at, cause == api.Outranked
		concerns = append(concerns, concern)
	}
	if loss := news.Loss; ss.clock.Now()-loss.Until < LossMattersFor.Milliseconds() {
		stretch := phrase.New("before %s", ss.clock.Format(loss.Until))
		if loss.From != 0 {
			stretch = phrase.New("between %s and %s", ss.clock.Format(loss.From), ss.clock.Format(loss.Until))
		}
		add(api.WentBack, loss.Until, phrase.New("its database has lost commits made %w. Scheduled runs and children are made up as after an outage. "+
			"Runs that were requested, backfilled or cancelled in that time may be gone, so ask for them again", stretch))
	}
	if len(news.Strays) > 0 {
		add(api.Stray, 0, phrase.New("these instances have another database than the service has been using, and get no run: %s",
			strings.Join(news.Strays[:min(len(news.Strays), 10)], ", ")))
	}
	if news.Outranked != "" {
		add(api.Outranked, 0, health.Recognize(news.Outranked))
	}
	return concerns
}
