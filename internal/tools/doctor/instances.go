package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

func (e *exam) checkService(s *service) {
	replicas := e.replicasOf(s.name)
	if len(e.peers) > 0 && len(replicas) == 0 && !slices.ContainsFunc(e.peers, func(p peer) bool { return !p.ServesOnly }) {
		e.report.add(Failed, "dispatchers", s.name, "each dispatcher is embedded in another service and has no secret, so none takes this one's tasks",
			`Give one of them the secret, or start "nacron serve".`)
	}
	if len(s.instances) == 0 {
		e.explainNoInstance(s, replicas)
		return
	}
	ready := e.checkInstances(s)
	e.checkSecret(s)
	e.checkTasks(s, ready, replicas)
	e.checkLedgers(s)
}

func (e *exam) explainNoInstance(s *service, replicas []peer) {
	switch {
	case s.err != nil && !errors.Is(s.err, nacos.ErrNoInstance):
		e.report.add(Failed, "instances", s.name, s.err.Error(), fixForRead(s.err, "Check the service's name, and that this Nacos user may read services."))
	case len(replicas) > 0:
		e.report.add(Warning, "instances", s.name, "it is served by "+phrase.Counted(len(replicas), "embedded replica")+
			" with no HTTP, so its handlers and ledger cannot be checked from here", "See the log or the console of one of them.")
		e.checkTasks(s, nil, replicas)
	case len(s.foreign) > 0:
		e.report.add(Failed, "instances", s.name, fmt.Sprintf("its instances are all for other environments than %q", e.Dispatcher.Env),
			"Give the executors this Env, or correct --env or --namespace.", s.foreign...)
	case s.err == nil:
		e.report.add(Failed, "instances", s.name, "it has no instance, since there is no Nacos and no fixed URL",
			"Give --executor "+s.name+"=URL, or --nacos.")
	default:
		e.report.add(Failed, "instances", s.name, s.err.Error(), "Start the service, or correct executorService. If it was started, read its log: "+
			"an executor refuses to start, and never registers, when its database is away or the ledger's unique index is broken.")
	}
}

// checkInstances returns those that can take a run.
func (e *exam) checkInstances(s *service) (ready []*instance) {
	var unreachable, routeless, foreign, unready, deserted, hidden, minimal []string
	hasLedger := slices.ContainsFunc(s.instances, (*instance).full)
	for _, in := range s.instances {
		switch {
		case in.unreachable != nil:
			unreachable = append(unreachable, in.says(in.unreachable))
		case in.advertised && in.stranger != nil:
			routeless = append(routeless, in.says(in.stranger))
		case in.info != nil && in.info.Env != e.Dispatcher.Env:
			foreign = append(foreign, in.says(fmt.Sprintf("it serves %q", in.info.Env)))
		case in.bridge() && len(in.info.Behind) == 0:
			deserted = append(deserted, in.url)
		case in.info != nil && !in.info.Ready:
			unready = append(unready, in.url)
		case in.full():
			ready = append(ready, in)
		default:
			if in.info != nil {
				hidden = append(hidden, in.url)
			} else {
				minimal = append(minimal, in.url)
			}
			if !hasLedger {
				ready = append(ready, in)
			}
		}
	}
	before := len(e.report.Findings)
	note := func(details []string, what, fix string) {
		e.report.addIfAny(failedIf(len(ready) == 0), "instances", s.name, what+": "+s.share(details), fix, details...)
	}
	note(unreachable, "cannot be reached from here", "Check that each is running, and that dispatchers can reach the IP and port that it gives.")
	note(routeless, "registered as an executor, but without its routes",
		"Mount the executor on the port and under the prefix that it registers, and before any middleware that asks for a login.")
	note(foreign, "set up for another environment", "Give the executors this Env, or correct --env or --executor.")
	note(unready, "not ready", "Call Executor.Run, or wait until it has finished starting or stopping.")
	note(deserted, "a bridge that none of the app's XXL-JOB executors answers",
		"Check that they run, and have the bridge's address and token. The bridge logs why it steers round each.")
	note(hidden, "registered without the executor's metadata, so dispatchers do not use the ledger there",
		"Add Executor.Metadata to the host's own registration.")
	if hasLedger {
		note(minimal, "minimal beside others that have a ledger, and so given no runs", "Deploy the executor there too.")
	} else {
		note(minimal, "minimal or no executor, so with no catch-up or overlap control, and no handlers to check",
			"Use package executor there, unless the trigger route alone is meant.")
	}
	if s.unasked > 0 {
		e.report.add(Warning, "instances", s.name, fmt.Sprintf("only the first %d of %d are checked", maxInstances, maxInstances+s.unasked),
			"Check others with --executor.")
	}
	if len(e.report.Findings) == before {
		e.report.ok("instances", s.name, phrase.Counted(len(ready), "instance")+", and each answers")
	}
	return ready
}

// full reports whether a dispatcher takes the instance for more than a minimal executor.
func (in *instance) full() bool {
	return in.advertised || (in.fixed && (in.info != nil || in.refusal != nil))
}

func (in *instance) bridge() bool {
	return in.info != nil && slices.Contains(in.info.Handlers, wire.AnyHandler)
}

func (in *instance) says(what any) string { return fmt.Sprint(in.url, ": ", what) }

// share counts some of the service's instances.
func (s *service) share(details []string) string {
	return fmt.Sprintf("%d of %s", len(details), phrase.Counted(len(s.instances), "instance"))
}

func (e *exam) checkSecret(s *service) {
	var unsigned, refused, late []string
	taken := 0
	for _, in := range s.instances {
		switch {
		case in.info != nil:
			taken++
		case in.refusal == nil:
		case in.refusal.Code == protocol.CodeUnsigned:
			unsigned = append(unsigned, in.url)
		case strings.Contains(in.refusal.Message, "clock"): // a proxy has replaced or dropped the Date header
			late = append(late, in.says(in.refusal.Message))
		default:
			refused = append(refused, in.says(in.refusal.Message))
		}
	}
	e.report.addIfAny(Failed, "secret", s.name, "a signature is required by "+s.share(unsigned),
		"Set NACRON_SECRET in place of --allow-unsigned. If it is set, a proxy drops the header "+protocol.SignatureHeader+".", unsigned...)
	e.report.addIfAny(Failed, "secret", s.name, "the secret is refused by "+s.share(refused),
		"Set NACRON_SECRET to the executors' Secret, or add it to their OtherSecrets.", refused...)
	e.report.addIfAny(Failed, "clock", s.name, "the signature's time is refused by "+s.share(late)+", which tells nothing of the secret", clockFix, late...)
	switch {
	case len(unsigned)+len(refused) > 0 || taken == 0:
	case e.Dispatcher.Secret == "":
		e.report.add(Warning, "secret", s.name, "it takes unsigned requests, so whoever can reach it can run any handler",
			"Outside a laptop, give the executors and the dispatchers a secret.")
	default:
		e.report.ok("secret", s.name, "accepted by "+phrase.Counted(taken, "instance"))
	}
}
