package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
)

func TestADispatcherWhosePulseStopsIsSilent(t *testing.T) {
	// Each case has a letter for each dispatcher, the oldest first: p pulses, f is frozen, and o is of an earlier release.
	// The last is the one that judges, every 2 s unless it is frozen itself.
	for _, c := range []struct {
		peers        string
		seconds      int
		deaf, frozen bool
		want         string
	}{
		{peers: "pp", seconds: 60, want: "live live true"},
		{peers: "fp", seconds: 8, want: "listed live true"},
		{peers: "fp", seconds: 10, want: "silent live true"},
		{peers: "op", seconds: 60, want: "listed live true"},
		{peers: "p", seconds: 60, want: "live false"},
		{peers: "pppfp", seconds: 60, want: "live live live listed live false"},
		{peers: "ffffp", seconds: 10, want: "silent silent silent listed live true"},
		{peers: "ffffp", seconds: 20, want: "silent silent silent silent live true"},
		{peers: "fp", seconds: 60, deaf: true, want: "listed live true"},
		{peers: "fp", seconds: 60, frozen: true, want: "listed live true"},
	} {
		var p pulses
		var got string
		for second := 0; second <= c.seconds; second += 2 {
			if c.frozen && second > 0 && second < c.seconds {
				continue
			}
			var peers []Peer
			for i, sort := range c.peers {
				peers = append(peers, Peer{Peer: planner.Peer{ID: fmt.Sprint(i)}, Pulse: map[rune]int64{'p': int64(1 + second), 'f': 7}[sort]})
			}
			ownTurn := p.judge(peers, fmt.Sprint(len(peers)-1), c.deaf, time.Unix(int64(second), 0))
			var states []string
			for _, peer := range peers {
				states = append(states, string(peer.State))
			}
			got = fmt.Sprint(strings.Join(states, " "), " ", ownTurn)
		}
		if got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
