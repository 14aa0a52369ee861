package tasklist

import (
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/names"
	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

const (
	maxOwners   = 1000
	maxMentions = 20
	maxTo       = 50
)

var (
	alertEnv    = names.New(`^NACRON_ALERT_[A-Z0-9_]+$`, len("NACRON_ALERT_")+100)
	channelName = names.New(`^[\pL\pM\pN_.-]+$`, 64)
	mention     = names.New(`^[\w+][\w.@-]*$`, 64)
	mobile      = pattern.Lazy(`^(1[3-9]\d{9}|\+[\d-]+)$`)
	address     = pattern.Lazy(`^[\w+'-]+(\.[\w+'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)
)

// IsMobile reports whether a channel's mention is a mobile number.
func IsMobile(mention string) bool { return mobile().MatchString(mention) }

// CheckAlertEnv reports why a channel cannot take its URL from the environment variable of this name. The name starts
// with NACRON_ALERT_, so that a list reaches no other variable. It does not end with _SECRET: that suffix names the
// secret that goes with a URL, and only with that one.
func CheckAlertEnv(name string) error {
	switch {
	case !alertEnv.MatchString(name):
		return phrase.Errorf("expected the name of the variable that holds the URL: NACRON_ALERT_ and up to 100 capitals, digits and _")
	case strings.HasSuffix(name, "_SECRET"):
		return phrase.Errorf("a name that ends with _SECRET is for a secret; name the variable that holds the URL")
	}
	return nil
}

// channels returns those that have no fault.
func (r *alertsReader) channels(v value) (channels []Channel) {
	lines := map[string]int{}
	for key, val := range v.pairs {
		r.within = ""
		if hint := separatingSpace(key); hint != nil {
			r.fault(key.line, "%v", hint)
			continue
		}
		name, err := key.scalar()
		if err != nil || !channelName.MatchString(name) {
			r.fault(key.line, `a channel's name is up to 64 letters, digits and "_-.", but found %s`, key.shape())
			continue
		}
		r.within = name
		before := len(r.problems)
		if first := lines[name]; first != 0 {
			r.fault(key.line, "it is also on line %d; rename one", first)
		}
		lines[name] = key.line
		if c := r.channel(name, key.line, val); len(r.problems) == before {
			channels = append(channels, c)
		}
	}
	return channels
}

var alertKinds = []string{"failed", "slow", "stuck", "overdue", "rejected", "ledger", "calendar", "nacos", "late", "held"}

func (r *alertsReader) channel(name string, line int, v value) Channel {
	c := Channel{Name: name}
	keys := r.mapping(v, "type", "env", "owners", "kinds", "mention", "to")
	if keys == nil {
		return c
	}
	for _, required := range []string{"type", "env"} {
		if keys[required].kind == kindNull {
			r.fault(line, "%s is required", required)
		}
	}
	r.scalar(keys, "type", func(s string) error { return choose(&c.Type, s, "webhook", "dingtalk", "wecom", "lark", "mail") })
	r.scalar(keys, "env", func(s string) error { c.Env = s; return CheckAlertEnv(s) })
	c.Owners = r.list(keys, "owners", maxOwners, checkLabel)
	c.Kinds = r.list(keys, "kinds", len(alertKinds), func(s string) (kind string, err error) {
		err = choose(&kind, s, alertKinds...)
		return kind, err
	})
	c.Mention = r.list(keys, "mention", maxMentions, matching(mention, phrase.New(`a user ID, a mobile number or "all"`)))
	c.To = r.list(keys, "to", maxTo, matching(address(), phrase.New(`an address such as "ops@example.com"`)))

	switch {
	case c.Type == "mail" && keys["to"].kind == kindNull:
		r.fault(line, "to is required for mail")
	case c.Type != "mail" && c.Type != "" && c.To != nil:
		r.fault(keys["to"].line, "to is only for mail")
	}
	if (c.Type == "mail" || c.Type == "webhook") && c.Mention != nil {
		r.fault(keys["mention"].line, "mention is only for dingtalk, wecom and lark")
	}
	// It may be a user ID all the same, and a fault would silence the channel.
	if i := slices.IndexFunc(c.Mention, IsMobile); i >= 0 && c.Type == "lark" {
		warning := faultAt(keys["mention"].line, "alerts: channel %s: a Lark bot cannot mention a mobile number, so %s calls nobody; "+
			"give the person's open ID (ou_...) or user ID", quote(name), quote(c.Mention[i]))
		warning.Warning = true
		r.warnings = append(r.warnings, warning)
	}
	return c
}

func matching(pattern interface{ MatchString(string) bool }, what error) func(string) (string, error) {
	return func(s string) (string, error) {
		if len(s) > maxNameBytes || !pattern.MatchString(s) {
			return "", phrase.Errorf("%s is not %s", quoteUnlessURL(s), what)
		}
		return s, nil
	}
}

// list reads one value, or a list of them. An empty list is refused, since it could mean all or none.
func (r *alertsReader) list(keys map[string]value, name string, most int, clean func(string) (string, error)) (out []string) {
	v := keys[name]
	items := []value{v}
	switch {
	case v.kind == kindNull:
		return nil
	case v.kind != kindList:
	case len(v.items) == 0:
		r.fault(v.line, "%s is empty; fill it in, or remove it", name)
		return nil
	case len(v.items) > most:
		r.fault(v.line, "%s has %d items; the limit is %d", name, len(v.items), most)
		return nil
	default:
		items = v.items
	}
	for _, item := range items {
		s, err := item.scalar()
		if err == nil && s == "" {
			err = phrase.Errorf("an item is empty")
		}
		if err == nil {
			s, err = clean(s)
		}
		if err != nil {
			r.fault(item.line, "%s: %v", name, err)
		} else if !slices.Contains(out, s) {
			out = append(out, s)
		}
	}
	return out
}
