package alert

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	netmail "net/mail"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

// postOffice is an SMTP server that knows the user "robot", and no address that starts with "gone".
type postOffice struct {
	addr   string
	roots  *x509.CertPool
	logins chan bool // whether each was under TLS
	mails  chan string
}

// newPostOffice offers "starttls", "tls" or "none". Its certificate is for example.com and 127.0.0.1.
func newPostOffice(t *testing.T, security string) *postOffice {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &postOffice{listener.Addr().String(), x509.NewCertPool(), make(chan bool, 10), make(chan string, 10)}
	p.roots.AddCert(certified.Certificate())
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{p, c}, nil }))
	server.AllowInsecureAuth, server.ErrorLog = true, log.New(io.Discard, "", 0)
	switch secure := (&tls.Config{Certificates: certified.TLS.Certificates}); security {
	case "starttls":
		server.TLSConfig = secure
	case "tls":
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = listener.Close() })
	return p
}

type session struct {
	*postOffice
	conn *smtp.Conn
}

func (*session) AuthMechanisms() []string             { return []string{sasl.Plain} }
func (*session) Mail(string, *smtp.MailOptions) error { return nil }
func (*session) Reset()                               {}
func (*session) Logout() error                        { return nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		_, secure := s.conn.TLSConnectionState()
		if s.logins <- secure; user != "robot" || password != secret {
			return &smtp.SMTPError{Code: 535, Message: "wrong password " + password}
		}
		return nil
	}), nil
}

func (*session) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch {
	case strings.HasPrefix(to, "gone"):
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	case strings.HasPrefix(to, "busy"):
		return &smtp.SMTPError{Code: 451, Message: "try later"}
	}
	return nil
}

func (s *session) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	s.mails <- string(data)
	return err
}

func mailerFor(address, password string) (*mailer, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return newMailer(endpoint{tasklist.Channel{Env: variable, To: []string{"ops@Example.com"}}, u, password})
}

func TestMailHasUsersTextOnlyAsText(t *testing.T) {
	p := newPostOffice(t, "none")
	t.Setenv(variable, "smtp://robot@"+p.addr+"?from=nacron+prod@example.com")
	t.Setenv(variable+"_SECRET", secret)
	c := failedAt("结算", epoch, 1)
	c.Name, c.Detail = "a\r\nBcc: spy@example.com\r\n\r\n=?utf-8?q?x=0D=0A?=", hostile+"\r\n.\r\nRCPT TO:<spy@example.com>"
	to := []string{"a@example.com", "b@example.com"}
	if err := sendTo(t, tasklist.Channel{Type: "mail", To: to}, messageOf(&tasklist.Alerts{}, c)); err != nil || len(p.mails) != 2 {
		t.Fatal(len(p.mails), err)
	}
	for _, address := range to {
		m, err := netmail.ReadMessage(strings.NewReader(<-p.mails))
		if err != nil {
			t.Fatal(err)
		}
		subject, _ := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(m.Body))
		if subject != "[Nacron prod] Failed: 结算 (a Bcc: spy@example.com = ?utf-8?q?x=0D=0A?=)" || m.Header.Get("Bcc") != "" ||
			m.Header.Get("To") != "<"+address+">" || m.Header.Get("From") != "<nacron+prod@example.com>" ||
			!strings.HasPrefix(m.Header.Get("Content-Type"), "text/plain") || !strings.Contains(string(body), `Cause: @all @所有人 <at user_id="all">`) {
			t.Errorf("got %q, %v\n%s", subject, m.Header, body)
		}
	}
}

func TestAPasswordLeavesTheMachineOnlyUnderTLS(t *testing.T) {
	for _, c := range []struct{ security, url, want string }{
		{"starttls", "smtp://robot@example.com?", "login true"},
		{"tls", "smtps://robot@example.com?", "login true"},
		{"none", "smtp://robot@example.com?", "does not support STARTTLS"},
		{"starttls", "smtp://robot@other.test?", "certificate"},
		{"tls", "smtps://robot@other.test?", "certificate"},
		{"none", "smtp://robot@localhost?", "login false"},
		{"starttls", "smtp://robot@localhost?tls=off&", "login false"},
		{"none", "smtp://example.com?", "no login"},
		{"starttls", "smtp://other.test?tls=off&", "no login"},
	} {
		p := newPostOffice(t, c.security)
		m, err := mailerFor(strings.Replace(c.url, "robot", "robot:"+secret, 1)+"from=a@example.com", "")
		if err != nil {
			t.Fatal(err)
		}
		// Whatever its host's name, the mail goes to the local server.
		m.roots, m.dial = p.roots, func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", p.addr) }
		err = m.send(t.Context(), messageOf(&tasklist.Alerts{}, late))
		got := fmt.Sprint(err)
		if len(p.logins) > 0 {
			got = fmt.Sprint("login ", <-p.logins)
		} else if err == nil {
			got = "no login"
		}
		if !strings.Contains(got, c.want) || (len(p.mails) == 1) != strings.Contains(c.want, "login") {
			t.Errorf("%s to %s: %d mails, %s, %v; want %s", c.url, c.security, len(p.mails), got, err, c.want)
		}
	}
}

func TestMailRefusals(t *testing.T) {
	for _, c := range []struct {
		password, to string
		want         failure
		mails        int
	}{
		{"hunter2", "a", failure{text: "wrong password ***", refused: true}, 0},
		{secret, "gone", failure{text: "no such user", refused: true}, 0},
		{secret, "busy", failure{text: "try later"}, 0},
		{secret, "gone a", failure{text: "gone@example.com", partly: true}, 1},
	} {
		p := newPostOffice(t, "none")
		t.Setenv(variable, "smtp://robot@"+p.addr+"?from=a@example.com")
		t.Setenv(variable+"_SECRET", c.password)
		to := strings.Fields(strings.ReplaceAll(c.to+" ", " ", "@example.com "))
		got, _ := errors.AsType[*failure](sendTo(t, tasklist.Channel{Type: "mail", To: to}, messageOf(&tasklist.Alerts{}, late)))
		if got == nil || !strings.Contains(got.text, c.want.text) || got.refused != c.want.refused || got.partly != c.want.partly || len(p.mails) != c.mails {
			t.Errorf("%s: got %#v and %d mails, want %#v", c.to, got, len(p.mails), c.want)
		}
	}
}

func TestMailURLs(t *testing.T) {
	for address, want := range map[string]string{
		"smtps://robot%40example.com:pw@example.com":           "robot@example.com:465",
		"smtp://example.com?from=a@b&domains=b,EXAMPLE.com":    "a@b:587",
		"https://example.com":                                  "must start with smtp://",
		"smtp://example.com":                                   "the sender's address",
		"smtp://example.com:0?from=a@b":                        "port",
		"smtp://example.com?form=a@b":                          "only options",
		"smtp://robot@example.com?from=a@b":                    "a password in NACRON_ALERT_A_SECRET",
		"smtp://robot:pw@example.com?from=a@b&tls=off":         "a login needs TLS",
		"smtp://example.com?from=a@b&tls=no":                   "can only be off",
		"smtp://example.com?from=a@b&domains=corp.example.com": "ops@Example.com is not in the URL's domains",
	} {
		m, err := mailerFor(address, "")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(m.from, ":", m.port)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestMailToASilentServerEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := mailerFor("smtp://localhost?from=a@example.com", "")
		m.dial = func(context.Context, string, string) (net.Conn, error) { conn, _ := net.Pipe(); return conn, nil }
		ctx, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		if err := m.send(ctx, messageOf(&tasklist.Alerts{}, late)); err == nil || time.Since(epoch) != second {
			t.Errorf("got %v after %v", err, time.Since(epoch))
		}
	})
}

func TestAnEndlessMailServerIsDropped(t *testing.T) {
	flood := testinput.Peer{Start: "220-", Repeat: strings.Repeat("a", 4096)}
	flood.Meet(t, testinput.Limits{Time: second, Bytes: 2 * maxMailAnswerBytes}, func(t *testing.T, dial testinput.Dialer) {
		m, _ := mailerFor("smtp://localhost?from=a@example.com", "")
		m.dial = dial
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := m.send(ctx, messageOf(&tasklist.Alerts{}, late)); !strings.Contains(fmt.Sprint(err), "longer than 1 MiB") {
			t.Errorf("got %.200v", err)
		}
	})
}
