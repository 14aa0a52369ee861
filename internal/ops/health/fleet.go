package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
)

// maxNamed is how many instances one concern names.
const maxNamed = 10

// Fleet judges a service by its instances. It remembers them, to tell one that has gone from a deploy or a scale-down.
type Fleet struct {
	// OverdueAfter is as in [Facts].
	OverdueAfter int64
	// joined has when each instance started, or else when it was first listed, or 0 if it was there at the first look.
	joined map[string]int64
	// successors are the instances that have taken the place of another already.
	successors map[string]bool
	// gone are those that have left with no successor, oldest first.
	gone []departure
	// faultySince is since when no instance has been able to use the database, or 0.
	faultySince int64
	// rivalSince is since when there have been signs of an XXL-JOB admin, or 0.
	rivalSince int64
}

type departure struct {
	address string
	at      int64
}

// Judge takes in the instances as they are now, and returns the service's own concerns. The caller adds whose they are.
func (f *Fleet) Judge(executors []api.Executor, now int64) (concerns []api.Concern) {
	f.follow(executors, now)
	faulty := first(executors, api.Faulty)
	working := slices.ContainsFunc(executors, func(x api.Executor) bool {
		return works(&x) && (x.State != api.Replica || sharedFault(executors) == nil)
	})
	if working || faulty == nil {
		f.faultySince = 0
	} else if f.faultySince == 0 {
		f.faultySince = now
	}
	if !working { // each task says why it waits
		if faulty != nil && now-f.faultySince >= f.OverdueAfter/4 { // a switchover is over sooner
			c := DatabaseFault(faulty.Error).Concern(api.Ledger)
			c.At = f.faultySince
			concerns = append(concerns, c)
		}
		return concerns
	}

	add := func(cause api.Cause, at int64, why error) {
		c := api.Because(cause, why).Concern(api.Degraded)
		c.At = at
		concerns = append(concerns, c)
	}
	if len(f.gone) > 0 {
		var addresses []string
		for _, d := range f.gone {
			addresses = append(addresses, d.address)
		}
		add(api.InstanceGone, f.gone[len(f.gone)-1].at, phrase.New("these have left, and none has taken their place: %s", named(addresses)))
	}
	if down := first(executors, api.Down); down != nil {
		add(api.InstanceDown, 0, phrase.New("these are listed and do not answer: %s (%w)", in(executors, api.Down), Recognize(down.Error)))
	}
	if faulty != nil {
		wait := DatabaseFault(faulty.Error)
		add(wait.Cause, 0, phrase.New("these cannot take runs: %s (%w)", in(executors, api.Faulty), wait.Why))
	}
	if first(executors, api.LeftOut) != nil {
		add(api.LedgerGone, 0, phrase.New("these have only the trigger route, and get no run while others have a ledger: %s", in(executors, api.LeftOut)))
	}
	return concerns
}

func (f *Fleet) follow(executors []api.Executor, now int64) {
	if f.joined == nil {
		f.joined, f.successors = map[string]int64{}, map[string]bool{}
		for _, x := range executors {
			f.joined[x.Address] = x.StartedAt
		}
	}
	listed := map[string]bool{}
	for _, x := range executors {
		if listed[x.Address] = true; x.State == api.Astray { // it takes no run, so it will not be missed
			delete(f.joined, x.Address)
			delete(f.successors, x.Address)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(f.joined)) {
		if joined := f.joined[address]; !listed[address] {
			delete(f.joined, address)
			delete(f.successors, address)
			if !f.succeeded(joined, listed, now) {
				f.gone = append(f.gone, departure{address, now})
			}
		}
	}
	for _, x := range executors {
		if _, known := f.joined[x.Address]; !known && x.State != api.Astray {
			if f.joined[x.Address] = cmp.Or(x.StartedAt, now); len(f.gone) > 0 {
				i := max(0, slices.IndexFunc(f.gone, func(d departure) bool { return d.address == x.Address }))
				f.gone, f.successors[x.Address] = slices.Delete(f.gone, i, i+1), true
			}
		}
	}
	// One that stays away for so long is taken for a scale-down.
	f.gone = slices.DeleteFunc(f.gone, func(d departure) bool { return now-d.at > 10*f.OverdueAfter })
}

// succeeded finds a successor for an instance that has left: a rolling deploy starts the new one shortly before it
// stops the old one. Instances that started at about the same time are no successors of each other.
func (f *Fleet) succeeded(joined int64, listed map[string]bool, now int64) bool {
	for _, address := range slices.Sorted(maps.Keys(f.joined)) {
		if at := f.joined[address]; listed[address] && !f.successors[address] && now-at < 2*f.OverdueAfter && at-joined > 5*f.OverdueAfter {
			f.successors[address] = true
			return true
		}
	}
	return false
}

func in(executors []api.Executor, state api.ExecutorState) string {
	var addresses []string
	for _, x := range executors {
		if x.State == state {
			addresses = append(addresses, x.Address)
		}
	}
	return named(addresses)
}

func named(addresses []string) string {
	if len(addresses) > maxNamed {
		return strings.Join(addresses[:maxNamed], ", ") + ", …"
	}
	return strings.Join(addresses, ", ")
}
