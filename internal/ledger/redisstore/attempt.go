package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
)

var logScript = script(`redis.call('SET', KEYS[8], ask.log, 'PX', ask.retention) return {}`)

// claim keeps its attempt if it finds that its last write was made after all.
type claim struct{ *rules.Claim }

func (c claim) Apply(rec *rules.Records, m rules.Moment) {
	if c.Attempt == nil || !slices.ContainsFunc(rec.Attempts, func(a *rules.Attempt) bool {
		return a.Key == c.Attempt.Key && a.Number == c.Attempt.Number && a.Executor == c.Attempt.Executor && a.Failure == ""
	}) {
		c.Claim.Apply(rec, m)
	}
}

// WriteClaim implements [ledger.Store]. After any error a script may have run, or may yet.
func (s *Store) WriteClaim(ctx context.Context, c *rules.Claim) (term context.Context, err error) {
	if term, err = s.holdLease(ctx, s.Lease/2); err != nil {
		return nil, err
	}
	if err := s.Write(ctx, claim{c}); err != nil {
		return nil, ledger.InDoubt{Err: err, Preface: "the claim was in doubt: "}
	}
	return term, nil
}

// Transactions implements [ledger.Store].
func (*Store) Transactions(*ledger.Attempt) ledger.Transactions { return nil }

// SaveLog gives the log a key of its own, which expires with the retention, so that no claim has to load it.
func (s *Store) SaveLog(ctx context.Context, _ string, a *rules.Attempt, log string, _ bool) error {
	_, err := s.call(ctx, logScript, append(s.keys(""), s.logKey(a)), ask{"log": strings.ToValidUTF8(log, "")})
	return err
}

func (c *conn) logKey(a *rules.Attempt) string {
	return fmt.Sprintf("%slog:%s:%d", c.prefix, a.BatchID, a.Number)
}
