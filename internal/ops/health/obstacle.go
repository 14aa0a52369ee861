package health

import (
	"encoding/json"
	"slices"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/readiness"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
)

// Obstacle puts in words why none of a service's executors can take a task's runs, or returns nil.
func Obstacle(t *task.Def, executors []api.Executor) *api.Wait {
	shared := sharedFault(executors)
	obstacle, nearest := readiness.Of(t, executors, func(x api.Executor) readiness.Instance {
		return readiness.Instance{Out: !works(&x) && x.State != api.Faulty, Tags: x.Tags,
			Told: x.State == api.Ready || x.State == api.Faulty, Handlers: x.Handlers, NoWorkflows: x.State == api.Ready && !x.Workflows,
			Minimal: x.State == api.Minimal, Faulty: x.State == api.Faulty || (x.State == api.Replica && shared != nil), BroadcastOnly: x.BroadcastOnly}
	})
	switch obstacle {
	case readiness.NoInstance:
		return nobody(executors)
	case readiness.NoTags:
		tags, _ := json.Marshal(t.Tags) // text always encodes
		return api.Because(api.Blocked, phrase.New("no instance of its service has the tags %s", tags))
	case readiness.NoHandler:
		return api.Because(api.NoHandler, phrase.New("no instance of its service has the handler %q", t.ExecutorMethod))
	case readiness.NeedsWorkflows:
		return api.Because(api.NoWorkflows, phrase.New("its service's executors are of a release without %s: upgrade them", readiness.WorkflowField(t)))
	case readiness.NeedsLedger:
		if field := readiness.WorkflowField(t); field != "" {
			return api.Because(api.NoLedger, phrase.New("its service's executors have no ledger, which %s needs", field))
		}
		return api.Because(api.NoLedger, phrase.New("its service's executors have no ledger, which children, fixedDelay and shards: per-instance need"))
	case readiness.BroadcastOnly:
		return api.Because(api.NoLedger, phrase.New("its service's executors have no ledger, and take only broadcasts"))
	case readiness.DatabaseFault:
		if nearest.State == api.Replica {
			return DatabaseFault(shared.Error)
		}
		return DatabaseFault(nearest.Error)
	default:
		return nil
	}
}

// works says that the instance takes runs, as far as can be told.
func works(x *api.Executor) bool {
	return x.State == api.Ready || x.State == api.Minimal || x.State == api.Replica
}

// sharedFault returns an instance whose database has a fault that replicas, which cannot be asked, must have too.
func sharedFault(executors []api.Executor) *api.Executor {
	if x := first(executors, api.Faulty); x != nil && dbfault.Of(x.Error) != dbfault.PoolExhausted {
		return x
	}
	return nil
}

func first(executors []api.Executor, state api.ExecutorState) *api.Executor {
	if i := slices.IndexFunc(executors, func(x api.Executor) bool { return x.State == state }); i >= 0 {
		return &executors[i]
	}
	return nil
}

// nobody says why a service has no instance that is up.
func nobody(executors []api.Executor) *api.Wait {
	switch down := first(executors, api.Down); {
	case len(executors) == 0:
		return api.Because(api.NoInstance, phrase.New("its service has no instance"))
	case first(executors, api.NotReady) != nil:
		return api.Because(api.Unreachable, phrase.New("no instance of its service is ready"))
	case first(executors, api.Astray) != nil:
		return api.Because(api.Unreachable, phrase.New("no instance has the database that it has been using"))
	case down != nil:
		return api.Because(api.Unreachable, phrase.New("no instance of its service answers: %w", Recognize(down.Error)))
	}
	return api.Because(api.LedgerGone, phrase.New("its service had a ledger, and its instances now have only the trigger route, so its runs wait. "+
		"Deploy the executor again. Or restart the dispatchers to go on without a ledger: a run may then be repeated, "+
		"and there is no catch-up, overlap control or history"))
}

// DatabaseFault names what an executor says of its database.
func DatabaseFault(text string) *api.Wait {
	if fault := dbfault.Of(text); fault != "" {
		return api.Because(api.Cause(fault), fault.Explain(Recognize(text)))
	}
	return api.Because(api.Unreachable, phrase.New("the ledger's database cannot be used: %w", Recognize(text)))
}
