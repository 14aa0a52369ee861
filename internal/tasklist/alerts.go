package tasklist

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

const maxChannels = 100

// Alerts is a list's "alerts": where to send its alerts. Lists share it, so it must not be changed.
type Alerts struct {
	// Language is "en" or "zh".
	Language string
	// Console is the URL of the console, with no slash at its end, or empty.
	Console string
	// Channels are in the file's order.
	Channels []Channel
}

// Channel is one place that alerts go to. It holds no secret.
type Channel struct {
	Name string `json:"-"`
	// Type is "webhook", "dingtalk", "wecom", "lark" or "mail".
	Type string `json:"type"`
	// Env names the environment variable that holds the channel's URL. See CheckAlertEnv.
	Env string `json:"env"`
	// Owners keeps it to their tasks, where "*" is everything. With none, it gets what no owner's channel takes.
	Owners []string `json:"owners,omitempty"`
	// Kinds keeps it to some of "failed", "slow", "stuck", "overdue", "rejected", "ledger", "calendar" and "nacos".
	Kinds []string `json:"kinds,omitempty"`
	// Mention has user IDs, mobile numbers or "all", for a chat. To has the addresses, for mail.
	Mention []string `json:"mention,omitempty"`
	To      []string `json:"to,omitempty"`
}

// MarshalJSON writes the value of a list's "alerts", which Parse reads back unchanged.
func (a Alerts) MarshalJSON() ([]byte, error) {
	var channels []string
	for _, c := range a.Channels {
		pair, err := json.Marshal(map[string]Channel{c.Name: c})
		if err != nil {
			return nil, err
		}
		channels = append(channels, string(pair[1:len(pair)-1]))
	}
	return json.Marshal(struct {
		Language string          `json:"language,omitempty"`
		Console  string          `json:"console,omitempty"`
		Channels json.RawMessage `json:"channels"`
	}{a.Language, a.Console, json.RawMessage("{" + strings.Join(channels, ",") + "}")})
}

// readAlerts reads the top-level "alerts" into the list. Of one with faults, it takes the channels that have none.
func (l *List) readAlerts(v value) {
	if v.kind == kindNull {
		return
	}
	r, a := &alertsReader{}, &Alerts{Language: "en"}
	keys := r.mapping(v, "language", "console", "channels")
	r.scalar(keys, "language", func(s string) error { return choose(&a.Language, s, "en", "zh") })
	r.scalar(keys, "console", func(s string) (err error) { a.Console, err = checkConsole(s); return err })
	switch channels := keys["channels"]; {
	case v.kind != kindMap:
	case channels.kind == kindNull:
		r.fault(max(v.line, channels.line), `channels is required; for no alerts, write "channels: {}"`)
	case channels.kind != kindMap:
		r.fault(channels.line, "channels: expected a name for each channel, but found %s", channels.shape())
	case len(channels.items) > 2*maxChannels:
		r.fault(channels.line, "there are %d channels; the limit is %d", len(channels.items)/2, maxChannels)
	default:
		a.Channels = r.channels(channels)
	}
	if l.badAlerts = len(r.problems) > 0; !l.badAlerts || len(a.Channels) > 0 {
		l.Alerts = a
	}
	l.Problems = slices.Concat(l.Problems, r.problems, r.warnings)
}

// alertsReader gathers the faults under "alerts".
type alertsReader struct {
	// within is the channel that is being read, if any.
	within             string
	problems, warnings []Problem
}

func (r *alertsReader) fault(line int, format string, args ...any) {
	cause := phrase.New(format, args...)
	if r.within != "" {
		cause = phrase.New("channel %s: %v", quote(r.within), cause)
	}
	r.problems = append(r.problems, faultAt(line, "alerts: %v", cause))
}

// mapping returns the values of the known keys.
func (r *alertsReader) mapping(v value, known ...string) map[string]value {
	values, problems := v.fields(known, func(name string) error {
		if !slices.Contains(secretKeys, strings.ToLower(name)) {
			return nil
		}
		return phrase.New(`%q does not belong in a list; a channel's URL and secret come from the variable that its "env" names`, name)
	})
	for _, p := range problems {
		r.fault(p.Line, "%v", Cause(p))
	}
	return values
}

var secretKeys = []string{"url", "webhook", "secret", "token", "password"}

// scalar calls read unless the key is absent or has no value.
func (r *alertsReader) scalar(keys map[string]value, name string, read func(string) error) {
	v := keys[name]
	if v.kind == kindNull {
		return
	}
	s, err := v.scalar()
	if err == nil {
		err = read(s)
	}
	if err != nil {
		r.fault(v.line, "%s: %v", name, err)
	}
}

// shape is describe for where a bot's URL may have been pasted, since faults are logged and sent.
func (v value) shape() error {
	if strings.Contains(v.text, "://") {
		return quoteUnlessURL(v.text)
	}
	return v.describe()
}

func quoteUnlessURL(text string) error {
	if strings.Contains(text, "://") {
		return phrase.New("(a URL)")
	}
	return phrase.New("%s", quote(text))
}

// consoleURL leaves out all that a chat would take for markup or a mention.
var consoleURL = pattern.Lazy(`^https?://([\w.-]+|\[[[:xdigit:]:.]+\])(:\d+)?(/[\w.~%/-]*)?$`)

func checkConsole(s string) (string, error) {
	if _, err := url.Parse(s); err != nil || len(s) > maxNameBytes || !consoleURL().MatchString(s) {
		return "", phrase.Errorf(`expected a URL such as "https://ops.example.com/nacron", of up to 255 bytes, with no login or query`)
	}
	return strings.TrimRight(s, "/"), nil
}
