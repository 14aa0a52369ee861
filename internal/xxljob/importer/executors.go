package importer

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// byHand: XXL-JOB takes any address type but 0 for a list that was typed in.
func (g *group) byHand() bool { return g.addressType != "0" && g.addressType != "" }

// tooOld tells executors before 2.2, which have no scheme in their addresses. The admin keeps those that have registered
// in the group too. If there are none, its own version has to do.
func (g *group) tooOld(l layout) bool {
	if strings.TrimSpace(g.addresses) == "" {
		return l.before22
	}
	return slices.ContainsFunc(strings.Split(g.addresses, ","), hostAndPort.MatchString)
}

// mapExecutors works out the bridge's flags for the groups whose executors do not register.
func (c *conversion) mapExecutors(t tables) {
	byApp := map[string][]*group{}
	for i, g := range t.groups {
		byApp[g.app] = append(byApp[g.app], &t.groups[i])
	}
	notes := map[*group][]note{}
	for _, e := range c.moved {
		if _, seen := notes[e.group]; !seen {
			notes[e.group] = c.mapGroup(e.group, byApp[e.group.app])
			if e.group.tooOld(t.layout) {
				notes[e.group] = append(notes[e.group], note{topic: executorsOld})
			}
		}
		e.notes = append(e.notes, notes[e.group]...)
	}
	c.executors = slices.Compact(slices.Sorted(slices.Values(c.executors)))
}

// mapGroup returns the notes for each of the group's jobs. namesakes has the groups of its app name, itself included.
func (c *conversion) mapGroup(g *group, namesakes []*group) (notes []note) {
	if len(namesakes) > 1 && slices.ContainsFunc(namesakes, (*group).byHand) {
		notes = append(notes, note{topic: groupsMerge})
	}
	if !g.byHand() {
		return notes
	}
	good, bad := 0, 0
	for address := range strings.SplitSeq(g.addresses, ",") {
		switch address = strings.TrimSpace(address); {
		case plainURL(address) && !strings.Contains(g.app, "="):
			good++
			c.executors = append(c.executors, "--executor "+shellWord(g.app+"="+address))
		case address != "":
			bad++
		}
	}
	if good == 0 || bad > 0 {
		notes = append(notes, note{topic: addressUnusable})
	}
	return notes
}

var (
	// urlShape has no room for a login or a query, either of which may be a secret.
	urlShape    = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?$`)
	hostAndPort = regexp.MustCompile(`^\s*[\w.-]+:\d+\s*$`)
	bareWord    = regexp.MustCompile(`^[\w.:/=%-]+$`)
)

func plainURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Hostname() != "" && urlShape.MatchString(address)
}

func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
