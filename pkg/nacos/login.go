package nacos

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/nacron/nacron/internal/base/pattern"
)

const (
	tokenHeader = "accessToken"
	// loginEvery is how soon a changed password is noticed. Its token, by default, would work for another five hours.
	loginEvery = 5 * time.Minute
	// usersLoadIn is how long a node that has just started may take to know its users.
	usersLoadIn = 8 * time.Second
)

var errUserNotLoaded = errors.New("it does not know the user, as a node that has just started does not")

// A wrong password gets HTTP 500 from many builds, as any other failure does, so their words must tell. The exception that
// Nacos 3 throws for it has no message.
var (
	saysWrongPassword = pattern.Lazy(`(?i)user not found|unknown user|bad credentials`)
	saysNoSuchUser    = pattern.Lazy(`(?i)user .+ not found`)
	saysNothing       = []byte(`"No message available"`)
)

// login holds the access token.
type login struct {
	servers            servers
	web                *http.Client
	username, password string
	flight             singleflight.Group

	mu      sync.Mutex
	token   string
	life    time.Duration // of the token, or zero if that is unknown
	renewAt time.Time     // zero without a token
	err     error         // of the last attempt
	retryAt time.Time
	// refused is the last refusal since the token was granted.
	refused error
	// unknownSince is since when no node has known the user.
	unknownSince time.Time
}

// grant is Nacos's answer to a login.
type grant struct {
	Token   string `json:"accessToken"`
	Seconds int64  `json:"tokenTtl"`
}

// current returns the token without waiting. From time to time it starts a renewal.
func (l *login) current() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !l.renewAt.IsZero() && now.After(l.renewAt) {
		l.renewAt = now.Add(min(max(l.life/20, refusalPause), time.Minute))
		go func() { _, _ = l.renew(context.Background()) }() // refusal reports how that went
	}
	return l.token
}

// refusal says that the password which got the token no longer works.
func (l *login) refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.token == "" || l.refused == nil {
		return nil
	}
	return fmt.Errorf("%w; nothing more comes from Nacos once the last access token has expired, so restart this process with the new password", l.refused)
}

// renew logs in. It repeats its last answer for a few seconds, since checking a
// password is costly for Nacos.
func (l *login) renew(ctx context.Context) (string, error) {
	if l.username == "" {
		return "", errors.New("this Nacos requires a login: give a username and password")
	}
	done := l.flight.DoChan("", func() (any, error) {
		l.mu.Lock()
		token, err, recent := l.token, l.err, time.Now().Before(l.retryAt)
		l.mu.Unlock()
		if recent {
			return token, err
		}
		// Others may be waiting for this attempt, so it outlives its first caller.
		granted, err := l.request(context.WithoutCancel(ctx))
		return granted.Token, l.record(granted, err)
	})
	select {
	case result := <-done:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// record keeps the old token after a failure, since it may have some life left.
func (l *login) record(granted grant, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch {
	case !errors.Is(err, errUserNotLoaded):
		l.unknownSince = time.Time{}
	case l.unknownSince.IsZero():
		l.unknownSince = now
	case now.Sub(l.unknownSince) > usersLoadIn:
		err = fmt.Errorf("%w at %s as %q: wrong username or password (no node knows the user)", ErrLogin, l.servers, l.username)
	}
	if l.err = err; !errors.Is(err, ErrUnreachable) {
		l.retryAt = now.Add(refusalPause)
	}
	if errors.Is(err, ErrLogin) {
		l.refused = err
	}
	if err == nil {
		l.token, l.life, l.refused = granted.Token, time.Duration(max(granted.Seconds, 0))*time.Second, nil
		l.renewAt = now.Add(min(cmp.Or(l.life/5*4, loginEvery), loginEvery))
	}
	return err
}

// request asks each node until one grants a token, since a node's cache of users may be behind. Of their failures it
// returns the one that says most.
func (l *login) request(ctx context.Context) (_ grant, telling error) {
	weight := func(err error) int {
		switch {
		case errors.Is(err, ErrLogin):
			return 3
		case errors.Is(err, errUserNotLoaded):
			return 2
		case errors.Is(err, ErrUnreachable):
			return 1
		}
		return 0
	}
	for _, s := range l.servers {
		granted, err := l.requestFrom(ctx, s)
		if err == nil {
			return granted, nil
		}
		if telling == nil || weight(err) > weight(telling) {
			telling = err
		}
	}
	return grant{}, telling
}

// requestFrom never quotes the reply, which could echo the password.
func (l *login) requestFrom(ctx context.Context, s server) (grant, error) {
	form := url.Values{"username": {l.username}, "password": {l.password}}
	status, body, err := fetch(ctx, l.web, s.URL("/v1/auth/users/login"), nil, form)
	missing := func(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }
	onV3 := false
	// On that route, Nacos 3 gives the same answer to every failure.
	if err == nil && (missing(status) || status == http.StatusInternalServerError) {
		if newStatus, newBody, newErr := fetch(ctx, l.web, s.URL("/v3/auth/user/login"), nil, form); !missing(newStatus) {
			status, body, err, onV3 = newStatus, newBody, newErr, true
		}
	}
	if distrusted(err) {
		return grant{}, tlsError(s, err)
	}
	if err != nil {
		return grant{}, fmt.Errorf("%w at %s to log in: check that its main port is open (%w)", ErrUnreachable, s, err)
	}
	var reply grant
	refused, failed := status == http.StatusUnauthorized || status == http.StatusForbidden, status == http.StatusInternalServerError
	switch {
	case status == http.StatusOK && json.Unmarshal(body, &reply) == nil && reply.Token != "":
		return reply, nil
	case refused && !onV3, (refused || failed) && saysWrongPassword().Match(body), failed && onV3 && bytes.Contains(body, saysNothing):
		return grant{}, fmt.Errorf("%w at %s as %q: wrong username or password (HTTP %d)", ErrLogin, s, l.username, status)
	case refused, failed && saysNoSuchUser().Match(body):
		return grant{}, fmt.Errorf("%w at %s to log in as %q: %w", ErrUnreachable, s, l.username, errUserNotLoaded)
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return grant{}, fmt.Errorf("%w at %s to log in: HTTP %d", ErrUnreachable, s, status)
	default:
		return grant{}, fmt.Errorf("cannot log in to Nacos at %s: HTTP %d without a token; check that this is Nacos's main port, and that its context path is %s",
			s, status, s.Route(""))
	}
}
