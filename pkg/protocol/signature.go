package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// SignatureHeader carries the result of [Sign].
const SignatureHeader = "Nacron-Signature"

const signatureLife = 5 * time.Minute

// Sign returns the value of [SignatureHeader] for a request. target is the path and query as sent, prefix included.
func Sign(secret string, now time.Time, method, target string, body []byte) string {
	stamp := strconv.FormatInt(now.Unix(), 10)
	return "t=" + stamp + ",v1=" + hex.EncodeToString(digest(secret, stamp, method, target, body))
}

// Verify returns nil if header signs the request with one of the secrets, within five minutes of now.
// Otherwise the error is a [*Refusal].
func Verify(header string, secrets []string, now time.Time, method, target string, body []byte) error {
	if header == "" {
		return &Refusal{CodeUnsigned, "the request has no " + SignatureHeader + " header; give the caller the executor's secret"}
	}
	fields := map[string]string{}
	for field := range strings.SplitSeq(header, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	seconds, stampErr := strconv.ParseUint(fields["t"], 10, 40)
	given, hexErr := hex.DecodeString(fields["v1"])
	if stampErr != nil || hexErr != nil || len(given) == 0 {
		return &Refusal{CodeBadSignature, "the signature header is not t=<epoch seconds>,v1=<hex>"}
	}
	if off := now.Sub(time.Unix(int64(seconds), 0)).Abs(); off > signatureLife {
		return &Refusal{CodeBadSignature, fmt.Sprintf(
			"the signature's time is %s from the executor's clock, and the limit is %s; check both clocks",
			off.Round(time.Second), signatureLife)}
	}
	for _, secret := range secrets {
		if hmac.Equal(given, digest(secret, fields["t"], method, target, body)) {
			return nil
		}
	}
	return &Refusal{CodeBadSignature, "the signature does not match: the secrets differ, or a proxy changed the path or body"}
}

func digest(secret, stamp, method, target string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(stamp + "." + method + " " + target + "."))
	mac.Write(body)
	return mac.Sum(nil)
}
