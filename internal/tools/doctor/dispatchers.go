package doctor

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/pkg/nacos"
)

// peer is a registered dispatcher, as its Nacos metadata describes it.
type peer struct {
	monitor.Peer
	name string
}

func (e *exam) peerService() string { return "nacron-dispatcher." + e.Dispatcher.Env }

func (e *exam) findPeers(ctx context.Context) (peers []peer, err error) {
	if e.Dispatcher.Nacos == nil {
		return nil, nil
	}
	listed, err := e.listService(ctx, e.peerService())
	for _, in := range listed {
		p := monitor.PeerOf(in.Metadata)
		peers = append(peers, peer{p, p.ID + " at " + in.IP})
	}
	return peers, err
}

func (e *exam) replicasOf(service string) []peer {
	return slices.DeleteFunc(slices.Clone(e.peers), func(p peer) bool { return p.Serves != service })
}

// listKey is how dispatchers name a list among themselves.
func (e *exam) listKey(label string) string {
	return planner.ListKey(e.sources[slices.IndexFunc(e.sources, func(s source.Source) bool { return s.Label == label })].Name)
}

func (e *exam) checkDispatchers(lists []tasklist.List, err error) {
	switch {
	case e.Dispatcher.Nacos == nil:
		return
	case errors.Is(err, nacos.ErrNoInstance):
		e.report.add(Failed, "dispatchers", "", "none is registered as "+e.peerService()+", so nothing fires",
			`Start "nacron serve" with these flags, or a service that embeds a dispatcher. If one is running, read its log.`)
		return
	case err != nil:
		e.report.add(Failed, "dispatchers", "", err.Error(), fixForRead(err, "Let this Nacos user read services."))
		return
	}
	before := len(e.report.Findings)
	var keys, sums, behind []string
	for _, list := range lists {
		key := e.listKey(list.Source)
		keys, sums = append(keys, key), append(sums, list.Checksum)
		if len(list.Tasks) > 0 && !slices.ContainsFunc(e.peers, func(p peer) bool { return slices.Contains(p.Lists, key) }) {
			e.report.add(Failed, "dispatchers", list.Source, "no dispatcher holds this list, so its tasks do not fire",
				"Give the dispatchers the same --data-id, --group, --app and --tasks as here. If they have them, read their logs.")
		}
	}
	// This is dispatcher.Status's checksum. It covers all of a dispatcher's lists, so one with other lists is passed over.
	current := strings.Join(sums, " ")
	if len(sums) > 1 {
		current = fmt.Sprintf("%x", md5.Sum([]byte(current)))
	}
	zones := map[string][]string{}
	for _, p := range e.peers {
		zones[p.Zone] = append(zones[p.Zone], p.name)
		if p.Checksum != "" && p.Checksum != current && slices.Equal(p.Lists, keys) && !slices.Contains(sums, "") {
			behind = append(behind, p.name+" has "+p.Checksum)
		}
	}
	e.report.addIfAny(Warning, "dispatchers", "", "some hold another version of the lists than "+current,
		"If that lasts more than a few seconds, read their logs.", behind...)
	if len(zones) > 1 {
		e.report.add(Warning, "dispatchers", "", "they are in different time zones, so a new task that names none may get any of them",
			"Give them the same --zone, or set timezone in the list's defaults.", grouped(zones)...)
	}
	if len(e.report.Findings) == before {
		e.report.ok("dispatchers", "", fmt.Sprint(len(e.peers), " registered"))
	}
}

// grouped gives a line for each key, with some of its names.
func grouped(names map[string][]string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, fmt.Sprintf("%.80s: %s", key, some(names[key])))
	}
	return lines
}
