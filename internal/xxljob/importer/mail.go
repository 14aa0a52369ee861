package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/tasklist"
)

// The limits of a list's alerts.
const maxChannels, maxOwners, maxRecipients = 100, 1000, 50

// mapMail makes the alert channels. Alerts go by owner and not by job, so each owner's channel has the addresses of
// all that owner's jobs.
func (c *conversion) mapMail() {
	own, byOwner := map[*entry][]string{}, map[string][]string{}
	usable := map[string]bool{}
	for _, e := range c.moved {
		if own[e] = e.addresses(usable); len(own[e]) == 0 {
			continue
		}
		// A channel for no owner, or for "*", would get the alerts of other tasks too.
		if t := &e.task; t.Owner == "" || t.Owner == "*" {
			t.Owner = own[e][0]
			e.note(valueChanged, "it has no author for alerts to go by, so its owner is "+t.Owner)
		}
		byOwner[e.task.Owner] = append(byOwner[e.task.Owner], own[e]...)
	}
	served := map[string][]string{}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		to := slices.Compact(slices.Sorted(slices.Values(byOwner[owner])))
		if to = to[:min(len(to), maxRecipients)]; c.addToChannel(owner, to) {
			served[owner] = to
		}
	}
	for _, e := range c.moved {
		if gained := without(served[e.task.Owner], own[e]); len(gained) > 0 {
			e.note(mailWider, strings.Join(gained, ", "))
		}
		if lost := without(own[e], served[e.task.Owner]); len(lost) > 0 {
			e.note(mailLost, "past the limits of alerts: "+strings.Join(lost, ", "))
		}
	}
}

// addresses returns those of the job that a channel takes. usable remembers the verdicts.
func (e *entry) addresses(usable map[string]bool) (good []string) {
	bad := 0
	for item := range strings.FieldsFuncSeq(e.mail, func(r rune) bool { return strings.ContainsRune(",;，；", r) }) {
		item = strings.TrimSpace(item)
		if _, known := usable[item]; !known {
			alerts := tasklist.Alerts{Channels: []tasklist.Channel{mailChannel("mail", "owner", []string{item})}}
			usable[item] = len(problemsOf(map[string]any{"tasks": []any{}, "alerts": alerts})) == 0
		}
		if usable[item] {
			good = append(good, item)
		} else if item != "" {
			bad++
		}
	}
	if bad > 0 {
		// Altered admins keep a chat bot's URL here, token and all.
		e.note(mailLost, phrase.Counted(bad, "item")+" of alarm_email: no mail address, and not shown in case of a secret")
	}
	return good
}

// addToChannel lets owners with the same addresses share a channel. It fails if there is no room for another.
func (c *conversion) addToChannel(owner string, to []string) bool {
	for i, channel := range c.channels {
		if slices.Equal(channel.To, to) && len(channel.Owners) < maxOwners {
			c.channels[i].Owners = append(c.channels[i].Owners, owner)
			return true
		}
	}
	if len(c.channels) == maxChannels {
		return false
	}
	mailbox, _, _ := strings.Cut(to[0], "@")
	stem := "mail-" + clip(cmp.Or(slug(mailbox), "to"), 50)
	name := stem
	for n := 2; slices.ContainsFunc(c.channels, func(other tasklist.Channel) bool { return other.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	c.channels = append(c.channels, mailChannel(name, owner, to))
	return true
}

const mailEnv = "NACRON_ALERT_SMTP"

// mailChannel takes overdue too, since XXL-JOB also mails when no executor takes a run, and ledger for an admin that has come back.
func mailChannel(name, owner string, to []string) tasklist.Channel {
	return tasklist.Channel{Name: name, Type: "mail", Env: mailEnv, Kinds: []string{"failed", "overdue", "ledger"}, Owners: []string{owner}, To: to}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
