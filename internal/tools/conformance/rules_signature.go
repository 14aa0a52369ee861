package conformance

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// missigning is a way in which a signature can be wrong.
type missigning struct {
	oddity string
	sign   func(signing) string
}

var (
	unsigned    = missigning{"with no signature", func(signing) string { return "" }}
	otherSecret = missigning{"signed with another secret", func(s signing) string {
		s.secret = freshID()
		return s.header()
	}}
	noDigest = missigning{"with an empty v1", func(s signing) string { return fmt.Sprintf("t=%d,v1=", s.at.Unix()) }}
	noForm   = missigning{"with a header of another form", func(signing) string { return "t=soon,v1=zz" }}
	newStamp = missigning{"with a fresh t on an old digest", func(s signing) string {
		now := s.at.Unix()
		s.at = s.at.Add(-time.Minute)
		_, digest, _ := strings.Cut(s.header(), ",")
		return fmt.Sprintf("t=%d,%s", now, digest)
	}}
	otherBody = missigning{"signed for another body", func(s signing) string {
		s.body = bytes.Replace(s.body, []byte("{"), []byte("{ "), 1)
		return s.header()
	}}
	otherPath = missigning{"signed for another path", func(s signing) string {
		s.target = "/other" + s.target
		return s.header()
	}}
)

func skewed(by time.Duration) missigning {
	return missigning{fmt.Sprintf("signed by a clock that is off by %s", by), func(s signing) string {
		s.at = s.at.Add(by)
		return s.header()
	}}
}

func (m missigning) of(r request) request {
	r.sign, r.oddity = m.sign, m.oddity
	return r
}

// rejects demands that a trigger which is signed in these ways does nothing.
func (c *trial) rejects(ways ...missigning) {
	t := c.write(c.task(), 1)
	for _, way := range ways {
		c.do(way.of(t.request())).rejected()
	}
	c.rows(t, 0)
	c.fire(t).meaning("it was refused so far").is(success)
}

var signatureRules = []rule{
	{"signature.missing", "a trigger with no signature is refused", together, func(c *trial) { c.rejects(unsigned, noDigest, noForm) }},
	{"signature.secret", "one signed with another secret is refused", together, func(c *trial) { c.rejects(otherSecret) }},
	{"signature.altered", "one whose body, path or time is not what was signed is refused", together, func(c *trial) {
		c.rejects(otherBody, otherPath, newStamp)
	}},
	{"signature.skew", "a signature is valid for five minutes either way, and no longer", together, func(c *trial) {
		c.rejects(skewed(-6*time.Minute), skewed(6*time.Minute))
		for _, by := range []time.Duration{-4 * time.Minute, 4 * time.Minute} {
			c.do(skewed(by).of(c.write(c.task(), 1).request())).is(success)
		}
	}},
	{"signature.bytes", "the signature is of the body's bytes, however its JSON is laid out", together, func(c *trial) {
		t := c.write(c.task(), 1).params(object{"echo": "订单 <&> + %41"})
		body := strings.NewReplacer(`":`, "\" :\t", `,"`, ",\r\n \"", "订", `\u8ba2`).Replace(string(encode(t)))
		c.post(protocol.TriggerPath, raw(body+"\n")).is(success)
	}},
}
