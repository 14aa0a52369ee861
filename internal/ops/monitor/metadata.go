package monitor

import (
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
)

// The keys of a dispatcher's Nacos metadata.
const (
	metadataID         = "nacron.id"
	metadataLists      = "nacron.lists"
	metadataChecksum   = "nacron.checksum"
	metadataZone       = "nacron.zone"
	metadataStarted    = "nacron.started"
	metadataServes     = "nacron.serves"
	metadataServesOnly = "nacron.servesOnly"
	metadataBeat       = "nacron.beat"
	metadataPulse      = "nacron.pulse"
	metadataTagPrefix  = "tag."
)

// Peer is a dispatcher, with the checksum of its lists.
type Peer struct {
	planner.Peer
	Checksum string
	// Pulse is the number in its Nacos entry, or 0 if it has none. [Peers] sets State by it.
	Pulse int64
	State api.DispatcherState
}

// Metadata is what the dispatcher's Nacos entry holds.
func (p Peer) Metadata() map[string]string {
	metadata := map[string]string{metadataID: p.ID, metadataLists: strings.Join(p.Lists, ","), metadataZone: p.Zone,
		metadataStarted: strconv.FormatInt(p.StartedAt, 10), metadataChecksum: p.Checksum}
	if p.Beat != 0 {
		metadata[metadataBeat] = strconv.FormatInt(p.Beat, 36)
	}
	if p.Pulse != 0 {
		metadata[metadataPulse] = strconv.FormatInt(p.Pulse, 36)
	}
	if p.Serves != "" {
		metadata[metadataServes], metadata[metadataServesOnly] = p.Serves, strconv.FormatBool(p.ServesOnly)
	}
	for key, value := range p.Tags {
		metadata[metadataTagPrefix+key] = value
	}
	return metadata
}

// PeerOf is the inverse of [Peer.Metadata].
func PeerOf(metadata map[string]string) Peer {
	p := Peer{Checksum: metadata[metadataChecksum]}
	p.Peer = planner.Peer{ID: metadata[metadataID], Zone: metadata[metadataZone], Lists: strings.Split(metadata[metadataLists], ","),
		Serves: metadata[metadataServes], ServesOnly: metadata[metadataServesOnly] == "true", Tags: map[string]string{}}
	p.StartedAt, _ = strconv.ParseInt(metadata[metadataStarted], 10, 64) // 0 for a stranger
	p.Beat, _ = strconv.ParseInt(metadata[metadataBeat], 36, 64)
	p.Pulse, _ = strconv.ParseInt(metadata[metadataPulse], 36, 64) // 0 for an earlier release
	for key, value := range metadata {
		if key, ok := strings.CutPrefix(key, metadataTagPrefix); ok {
			p.Tags[key] = value
		}
	}
	return p
}
