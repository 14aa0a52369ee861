package tasklist

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

const (
	maxLimitNameBytes = 64
	maxLimits         = 10_000
)

// namedLimits holds the top-level "limits" of one list.
type namedLimits struct {
	names    []string
	named    map[string]namedLimit
	problems []Problem
	// hints spares a search for each of the tasks that name one missing limit.
	hints map[string]string
}

// namedLimit has the size 0 if it has a fault.
type namedLimit struct{ size, line int }

// readLimits reads the top-level "limits". A bad limit goes to problems, and is no error.
func readLimits(v value) (*namedLimits, error) {
	if v.kind != kindMap && v.kind != kindNull {
		return nil, faultAt(v.line, "limits: expected a name and a number for each, such as {bank: 2}, but found %s", v.describe())
	}
	if len(v.items) > 2*maxLimits {
		return nil, faultAt(v.line, "the list has %d limits; the limit is %d", len(v.items)/2, maxLimits)
	}
	l := &namedLimits{named: map[string]namedLimit{}, hints: map[string]string{}}
	for key, val := range v.pairs {
		name, size, err := readLimit(key, val)
		if first, ok := l.named[name]; ok && err == nil {
			size, err = 0, phrase.Errorf("%s is also on line %d; remove one", quote(name), first.line)
		}
		if err != nil {
			l.problems = append(l.problems, faultAt(key.line, "limits: %v", err))
		}
		l.named[name], l.names = namedLimit{size, key.line}, append(l.names, name)
	}
	return l, nil
}

// readLimit reads one pair such as "bank: 2".
func readLimit(key, val value) (name string, size int, err error) {
	if name, err = key.scalar(); err != nil {
		return "", 0, err
	}
	text, err := val.scalar()
	n, ok := wholeNumber(text, limits.MaxPlaces)
	switch {
	case err != nil:
		return name, 0, phrase.Errorf("%s: %w", quote(name), err)
	case text == "" && typingHint(name) != nil:
		return name, 0, phrase.Errorf("%s has no value; %s", quote(name), typingHint(name))
	case len(name) > maxLimitNameBytes || task.CheckID(name) != nil:
		return name, 0, phrase.Errorf(`%s cannot name a limit; use up to %d bytes of letters, digits and "_-.:"`, quote(name), maxLimitNameBytes)
	case !ok || n == 0:
		return name, 0, phrase.Errorf("%s: %w", quote(name), phrase.New("%s is not a whole number from 1 to %d", quote(text), limits.MaxPlaces))
	}
	return name, int(n), nil
}

// readLimitField reads a limit's name, a limit itself, or nothing. A name is looked up only for a task, so that a bad
// limit in the defaults spares the tasks that have another.
func readLimitField(d *draft, v value) (err error) {
	switch d.Limit, d.LimitSize = "", 0; {
	case v.kind == kindMap && len(v.items) == 2:
		d.Limit, d.LimitSize, err = readLimit(v.items[0], v.items[1])
	case v.kind == kindMap || v.kind == kindList:
		err = phrase.Errorf("a task has one limit: a name from \"limits\", or a name with its number, such as {bank: 2}")
	default:
		d.Limit, err = v.scalar()
	}
	return err
}

func (d *draft) settleLimit() {
	if d.Limit == "" || d.LimitSize != 0 || !d.read("limit") {
		return
	}
	var err error
	if d.LimitSize, err = d.limits.find(d.Limit); err != nil {
		d.fault(d.lines["limit"], "%v", err)
	}
}

// find has a nil receiver for a JSON config.
func (l *namedLimits) find(name string) (size int, err error) {
	if l != nil {
		if limit, ok := l.named[name]; ok && limit.size == 0 {
			return 0, phrase.Errorf("limit %s has a fault, on line %d", quote(name), limit.line)
		} else if ok {
			return limit.size, nil
		}
	}
	if n, ok := wholeNumber(name, limits.MaxPlaces); ok {
		return 0, phrase.Errorf(`a limit needs a name, by which tasks share it; write {"bank": %d}`, n)
	}
	if l == nil {
		return 0, phrase.Errorf(`a config has no "limits" to name; give the number too, as in {%s: 2}`, quote(name))
	}
	if _, ok := l.hints[name]; !ok && len(l.hints) < maxSuggestions {
		l.hints[name] = nearestID(name, l.names)
	}
	if meant := l.hints[name]; meant != "" {
		return 0, phrase.Errorf("unknown limit %s; did you mean %q?", quote(name), meant)
	}
	return 0, phrase.Errorf("unknown limit %s; define it at the top of this list, as in limits: {%[1]s: 2}", quote(name))
}

// settleLimits keeps each of a list's limits to one service, since that service's ledger holds the count. A limit stays
// with the service that had it, and a new one goes to the service that most of its tasks have.
func (k *linker) settleLimits() {
	type limit struct {
		list      int
		app, name string
	}
	limitOf := func(n *node) limit {
		if app := k.lists[n.claims[0]].app; app != "" { // a dispatcher makes one list of an app's configs
			return limit{-1, app, n.fresh.Limit}
		}
		return limit{n.claims[0], "", n.fresh.Limit}
	}
	type use struct {
		limit
		service string
	}
	var users []*node
	weights, owners := map[use]int{}, map[limit]*task.Def{}
	for _, n := range k.nodes {
		t := n.fresh
		if t == nil || t.Limit == "" {
			continue
		}
		u := use{limitOf(n), t.ExecutorService}
		if weights[u]++; n.old != nil && n.old.Limit == t.Limit && n.old.ExecutorService == t.ExecutorService {
			weights[u] += len(k.nodes)
		}
		if owner := owners[u.limit]; owner == nil || weights[u] > weights[use{u.limit, owner.ExecutorService}] {
			owners[u.limit] = t
		}
		users = append(users, n)
	}
	users = slices.DeleteFunc(users, func(n *node) bool {
		t := n.fresh
		if owner := owners[limitOf(n)]; owner.ExecutorService != t.ExecutorService {
			k.refuse(n, "limit", faultAt(0, "%q is counted by the service %q, which runs %q, and this task runs on %q; give each service a limit of its own",
				t.Limit, owner.ExecutorService, owner.ID, t.ExecutorService))
		}
		return n.fresh == nil
	})
	k.warnAboutSizes(users)
}

// warnAboutSizes finds no fault, since the configs that share a limit can only be edited one after another.
func (k *linker) warnAboutSizes(users []*node) {
	firsts, warned := map[[2]string]*task.Def{}, map[string]bool{}
	for _, n := range users {
		t, key := n.fresh, [2]string{n.fresh.ExecutorService, n.fresh.Limit}
		firsts[key] = cmp.Or(firsts[key], t)
		l := &k.lists[n.claims[0]]
		e := l.entryOf(n.id)
		if first := firsts[key]; first.LimitSize != t.LimitSize && !warned[e.source+" "+t.Limit] {
			p := faultAt(e.lines.of("limit"), "limit %q is %d here and %d for %q, and they share one count; make them agree, or rename one",
				t.Limit, t.LimitSize, first.LimitSize, first.ID)
			p.Source, p.TaskID, p.Warning = e.source, n.id, true
			warned[e.source+" "+t.Limit], l.Problems = true, append(l.Problems, p)
		}
	}
}
