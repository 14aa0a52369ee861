package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
)

const secretSuffix = "_SECRET"

// sender makes one try at a message.
type sender func(context.Context, *message) error

// service is a type of channel.
type service struct {
	open func(endpoint) (sender, error)
	// gap is the least time between two messages: for a bot, those of all its channels. DingTalk and WeCom take 20 a
	// minute, which leaves room for three dispatchers.
	gap time.Duration
	// people read it, and not a program.
	bot, people bool
	timeout     time.Duration
}

var services = map[string]service{
	"webhook":  {open: overHTTP(sendWebhook), gap: time.Second, timeout: 10 * time.Second},
	"dingtalk": {open: overHTTP(sendDingTalk), gap: 10 * time.Second, bot: true, people: true, timeout: 10 * time.Second},
	"wecom":    {open: overHTTP(sendWeCom), gap: 10 * time.Second, bot: true, people: true, timeout: 10 * time.Second},
	"lark":     {open: overHTTP(sendLark), gap: 10 * time.Second, bot: true, people: true, timeout: 10 * time.Second},
	"mail":     {open: openMail, gap: 30 * time.Second, people: true, timeout: time.Minute},
}

// endpoint is a channel with what the environment holds for it.
type endpoint struct {
	tasklist.Channel
	url    *url.URL
	secret string
}

// failure is an error that says what to do about it. Any other is tried again.
type failure struct {
	text string
	// refused: the service has answered, and would answer the same again. partly: some people have the message.
	refused, partly bool
	// wait is how long the service takes no more.
	wait time.Duration
	// rest, with partly, sends to those who may yet take the message.
	rest sender
}

func (f *failure) Error() string { return f.text }

// open returns a channel's sender. Neither its errors nor the sender's hold a secret.
func open(c tasklist.Channel) (sender, error) {
	service, known := services[c.Type]
	if !known {
		return nil, fmt.Errorf("there is no type of channel %q", c.Type)
	}
	if err := tasklist.CheckAlertEnv(c.Env); err != nil {
		return nil, err
	}
	// The secret's name follows from the URL's, so no list can pair it with another host.
	address, secret := strings.TrimSpace(os.Getenv(c.Env)), strings.Trim(os.Getenv(c.Env+secretSuffix), "\r\n")
	if address == "" {
		return nil, fmt.Errorf("%s is not set; it should hold the channel's URL", c.Env)
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return nil, fmt.Errorf("%s does not hold a URL", c.Env)
	}
	e := endpoint{c, u, secret}
	send, err := service.open(e)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Env, err)
	}
	return service.guard(send, e.hider()), nil
}

// guard gives each try its time limit, and makes its error a [*failure] with no secret in it.
func (service service) guard(send sender, hider *strings.Replacer) sender {
	return func(ctx context.Context, m *message) error {
		limited, cancel := context.WithTimeout(ctx, service.timeout)
		defer cancel()
		err := send(limited, m)
		if err == nil {
			return nil
		}
		f, ok := errors.AsType[*failure](err)
		switch {
		case ok:
		case limited.Err() != nil && ctx.Err() == nil:
			f = &failure{text: fmt.Sprintf("no answer within %s", service.timeout)}
		default:
			f = &failure{text: err.Error()}
		}
		f.text = cut(oneLine(hider.Replace(f.text)), 400)
		if f.rest != nil {
			f.rest = service.guard(f.rest, hider)
		}
		return f
	}
}

// hider takes out of a server's answer whatever it may have echoed of the URL or the secret.
func (e endpoint) hider() *strings.Replacer {
	const shortestToken = 8
	password, _ := e.url.User.Password()
	secrets := []string{e.secret, password}
	if e.Type != "mail" {
		parts := strings.FieldsFunc(e.url.RequestURI()+"/"+e.url.Path, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
		for _, values := range e.url.Query() {
			parts = append(parts, values...)
		}
		secrets = append(secrets, slices.DeleteFunc(parts, func(s string) bool { return len(s) < shortestToken })...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, s := range secrets {
		if s != "" {
			pairs = append(pairs, s, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

// Try sends a test message to one of a list's channels, with this process's environment.
func Try(ctx context.Context, env string, alerts *tasklist.Alerts, c tasklist.Channel) error {
	send, err := open(c)
	if err != nil {
		return err
	}
	m := newMessage(&Config{Env: env}, alerts, newBatch())
	m.test = c.Name
	return send(ctx, m)
}
