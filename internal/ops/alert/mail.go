package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
)

// mailer sends through the server of a URL such as smtp://user@host:587?from=nacron@example.com.
type mailer struct {
	host, user, password, from string
	to                         []string
	port                       int
	implicitTLS                bool
	policy                     mail.TLSPolicy

	// Tests set these.
	roots *x509.CertPool
	dial  mail.DialContextFunc
}

func openMail(e endpoint) (sender, error) {
	m, err := newMailer(e)
	if err != nil {
		return nil, err
	}
	return m.send, nil
}

func newMailer(e endpoint) (*mailer, error) {
	port := map[string]string{"smtp": "587", "smtps": "465"}[e.url.Scheme]
	if port == "" {
		return nil, errors.New("the URL must start with smtp:// or smtps://")
	}
	m := &mailer{host: e.url.Hostname(), user: e.url.User.Username(), to: e.To, implicitTLS: e.url.Scheme == "smtps",
		policy: mail.TLSOpportunistic, dial: new(net.Dialer).DialContext}
	m.port, _ = strconv.Atoi(cmp.Or(e.url.Port(), port))
	password, _ := e.url.User.Password()
	m.password = cmp.Or(e.secret, password)
	// An address may have a plus sign, which is no space here.
	options, err := url.ParseQuery(strings.ReplaceAll(e.url.RawQuery, "+", "%2B"))
	for name := range options {
		if !slices.Contains([]string{"from", "domains", "tls"}, name) {
			err = errors.ErrUnsupported
		}
	}
	m.from = cmp.Or(options.Get("from"), m.user)
	_, badFrom := netmail.ParseAddress(m.from)
	needsTLS := m.user != "" && !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, m.host)

	switch {
	case err != nil:
		return nil, errors.New("the URL's only options are from, domains and tls")
	case m.port < 1 || m.port > 65535:
		return nil, errors.New("the URL's port is not from 1 to 65535")
	case badFrom != nil:
		return nil, errors.New("the URL needs the sender's address, as in ?from=nacron@example.com")
	case (m.user == "") != (m.password == ""):
		return nil, fmt.Errorf("a login needs both a user in the URL and a password in %s", e.Env+secretSuffix)
	case !options.Has("tls"):
		if needsTLS {
			m.policy = mail.TLSMandatory
		}
	case options.Get("tls") != "off" || m.implicitTLS:
		return nil, errors.New("the URL's option tls can only be off, and only with smtp://")
	case needsTLS:
		return nil, errors.New("a login needs TLS, except on loopback; remove tls=off")
	default:
		m.policy = mail.NoTLS
	}
	if options.Has("domains") {
		allowed := strings.Split(strings.ToLower(options.Get("domains")), ",")
		for _, to := range e.To {
			if _, domain, _ := strings.Cut(strings.ToLower(to), "@"); !slices.Contains(allowed, domain) {
				return nil, fmt.Errorf("%s is not in the URL's domains", to)
			}
		}
	}
	return m, nil
}

// send writes to each address apart, since a server that knows one no longer would fail a mail to all.
func (m *mailer) send(ctx context.Context, msg *message) error {
	// A mail reader would decode what follows "=?" in a header.
	subject, text := strings.ReplaceAll(msg.title(letter), "=?", "= ?"), msg.text(letter, anySize)
	var mails []*mail.Msg
	for _, to := range m.to {
		one := mail.NewMsg(mail.WithNoDefaultUserAgent())
		if err := errors.Join(one.From(m.from), one.To(to)); err != nil {
			return &failure{text: err.Error(), refused: true}
		}
		one.Subject(subject)
		one.SetGenHeader("Auto-Submitted", "auto-generated")
		one.SetBodyString(mail.TypeTextPlain, text+"\n")
		mails = append(mails, one)
	}
	client, err := m.client(ctx)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, mails...)

	rest := *m
	rest.to = nil
	unsent := 0
	for i, one := range mails {
		if one.IsDelivered() {
			continue
		}
		// Only a 5xx is final. A 4xx is greylisting, a full mailbox or a rate limit.
		if unsent++; !isFinal(cmp.Or(one.SendError(), err)) {
			rest.to = append(rest.to, m.to[i])
		}
	}
	switch {
	case unsent == 0:
		return nil
	case unsent == len(mails):
		return &failure{text: err.Error(), refused: rest.to == nil}
	case rest.to == nil:
		return &failure{text: err.Error(), partly: true}
	}
	return &failure{text: err.Error(), partly: true, rest: rest.send}
}

func isFinal(err error) bool {
	reply, answered := errors.AsType[*textproto.Error](err)
	rejection, rejected := errors.AsType[*mail.SendError](err)
	return (answered && reply.Code >= 500) || (rejected && rejection.ErrorCode() >= 500)
}

// client returns one whose connection ends with ctx. The library heeds a context only while it dials, and leaves the
// connection open after a failed login.
func (m *mailer) client(ctx context.Context) (*mail.Client, error) {
	secure := &tls.Config{ServerName: m.host, RootCAs: m.roots}
	options := []mail.Option{mail.WithTLSPolicy(m.policy), mail.WithTLSConfig(secure), mail.WithPort(m.port),
		mail.WithTimeout(20 * time.Second),
		mail.WithDialContextFunc(func(dialing context.Context, network, _ string) (net.Conn, error) {
			conn, err := m.dial(dialing, network, net.JoinHostPort(m.host, strconv.Itoa(m.port)))
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			limited := &limitedConn{Conn: conn}
			if m.implicitTLS {
				return tls.Client(limited, secure), nil
			}
			return limited, nil
		})}
	if m.implicitTLS {
		options = append(options, mail.WithSSL())
	}
	if m.user != "" {
		options = append(options, mail.WithUsername(m.user), mail.WithPassword(m.password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return mail.NewClient(m.host, options...)
}

// limitedConn ends a server's answers after maxMailAnswerBytes. The library would keep a line of any length.
type limitedConn struct {
	net.Conn
	read int
}

const maxMailAnswerBytes = 1 << 20

func (c *limitedConn) Read(p []byte) (int, error) {
	if c.read > maxMailAnswerBytes {
		return 0, fmt.Errorf("the server's answers are longer than %d MiB", maxMailAnswerBytes>>20)
	}
	n, err := c.Conn.Read(p)
	c.read += n
	return n, err
}
