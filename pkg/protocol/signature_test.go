package protocol_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/pkg/protocol"
)

// The header was made with:
//
//	printf '%s' '1798761600.POST <target>.<body>' | openssl dgst -sha256 -hmac top-secret
const (
	secret = "top-secret"
	target = "/orders/internal/task/trigger?a=1"
	body   = `{"batchId":"订单@1798761600000"}`
	digest = "868af715ca71ff5bdfc99ba3219454260c8e622618f5027e3046bb8fbb508ce7"
	header = "t=1798761600,v1=" + digest
)

var signedAt = time.Unix(1798761600, 0)

func TestSignAgreesWithOpenSSL(t *testing.T) {
	if got := protocol.Sign(secret, signedAt, "POST", target, []byte(body)); got != header {
		t.Errorf("got %s, want %s", got, header)
	}
}

func TestVerify(t *testing.T) {
	type request struct {
		header, method, target, body string
		secrets                      []string
		age                          time.Duration
	}
	const bad = protocol.CodeBadSignature
	for name, c := range map[string]struct {
		change func(*request)
		want   protocol.Code
	}{
		"as signed":          {func(*request) {}, ""},
		"the second secret":  {func(r *request) { r.secrets = []string{"new", secret} }, ""},
		"a later scheme too": {func(r *request) { r.header = "v2=00, v1=" + digest + ", t=1798761600" }, ""},
		"five minutes old":   {func(r *request) { r.age = 5 * time.Minute }, ""},
		"five minutes ahead": {func(r *request) { r.age = -5 * time.Minute }, ""},
		"no header":          {func(r *request) { r.header = "" }, protocol.CodeUnsigned},
		"too old":            {func(r *request) { r.age = 301 * time.Second }, bad},
		"too far ahead":      {func(r *request) { r.age = -301 * time.Second }, bad},
		"another time":       {func(r *request) { r.header = "t=1798761601,v1=" + digest }, bad},
		"milliseconds":       {func(r *request) { r.header = "t=1798761600000,v1=" + digest }, bad},
		"no time":            {func(r *request) { r.header = "v1=" + digest }, bad},
		"no digest":          {func(r *request) { r.header = "t=1798761600,v1=" }, bad},
		"half a digest":      {func(r *request) { r.header = header[:len(header)-32] }, bad},
		"another secret":     {func(r *request) { r.secrets = []string{"new"} }, bad},
		"no secret":          {func(r *request) { r.secrets = nil }, bad},
		"another method":     {func(r *request) { r.method = "PUT" }, bad},
		"another query":      {func(r *request) { r.target += "1" }, bad},
		"another body":       {func(r *request) { r.body += " " }, bad},
	} {
		t.Run(name, func(t *testing.T) {
			r := request{header, "POST", target, body, []string{secret}, 0}
			c.change(&r)
			err := protocol.Verify(r.header, r.secrets, signedAt.Add(r.age), r.method, r.target, []byte(r.body))
			var got protocol.Code
			if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
				got = refusal.Code
			}
			if got != c.want || (err == nil) != (c.want == "") {
				t.Errorf("got %v, want the code %q", err, c.want)
			}
			if err != nil && (strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), digest)) {
				t.Errorf("the error gives a secret or a signature away: %v", err)
			}
		})
	}
}

func FuzzVerify(f *testing.F) {
	for _, given := range testinput.Mutants(200, header) {
		f.Add(given, []byte(body))
	}
	for _, content := range testinput.Mutants(100, body) {
		f.Add(header, []byte(content))
	}
	f.Add("t=,v1=zz,,=", []byte{})
	f.Fuzz(func(t *testing.T, given string, content []byte) {
		verify := func(header string) error {
			return protocol.Verify(header, []string{secret}, signedAt, "POST", target, content)
		}
		if err := verify(protocol.Sign(secret, signedAt, "POST", target, content)); err != nil {
			t.Errorf("its own signature is refused: %v", err)
		}
		if verify(given) == nil && (string(content) != body || !strings.Contains(strings.ToLower(given), digest)) {
			t.Errorf("%q passes for a signature of %q", given, content)
		}
	})
}
