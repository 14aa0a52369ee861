package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const tokenHeader = "accessToken"

// login holds the access token. The SDK's own login hides its failures, and
// does not replace a token that the server has stopped accepting.
type login struct {
	servers            servers
	web                *http.Client
	username, password string
	flight             singleflight.Group

	mu      sync.Mutex
	token   string
	err     error // of the last attempt
	retryAt time.Time
}

func (l *login) current() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.token
}

// renew returns a token to use in place of one that was refused, which is how
// the first token and each one after an expiry are obtained. It repeats its last
// answer for a few seconds, since checking a password is costly for Nacos.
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
		token, err = l.request(context.WithoutCancel(ctx))
		l.mu.Lock()
		defer l.mu.Unlock()
		l.token, l.err = token, err
		if !errors.Is(err, ErrUnreachable) {
			l.retryAt = time.Now().Add(refusalPause)
		}
		return token, err
	})
	select {
	case result := <-done:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (l *login) request(ctx context.Context) (token string, err error) {
	for _, s := range l.servers {
		if token, err = l.requestFrom(ctx, s); !errors.Is(err, ErrUnreachable) {
			break
		}
	}
	return token, err
}

// requestFrom never quotes the reply, which could echo the password.
func (l *login) requestFrom(ctx context.Context, s server) (string, error) {
	form := url.Values{"username": {l.username}, "password": {l.password}}
	status, body, err := fetch(ctx, l.web, s.url("/v1/auth/users/login"), "", form)
	if err == nil && (status == http.StatusNotFound || status == http.StatusGone) {
		status, body, err = fetch(ctx, l.web, s.url("/v3/auth/user/login"), "", form)
	}
	if err != nil {
		return "", fmt.Errorf("%w at %s to log in: check that its main port is open (%w)", ErrUnreachable, s, err)
	}
	var reply struct{ AccessToken string }
	switch {
	case status == http.StatusOK && json.Unmarshal(body, &reply) == nil && reply.AccessToken != "":
		return reply.AccessToken, nil
	case gatewayError(status):
		return "", fmt.Errorf("%w at %s to log in: HTTP %d", ErrUnreachable, s, status)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusInternalServerError:
		// Some builds of Nacos 3 answer a wrong password with 500.
		return "", fmt.Errorf("cannot log in to Nacos at %s as %q: wrong username or password (HTTP %d)", s, l.username, status)
	default:
		return "", fmt.Errorf("cannot log in to Nacos at %s: HTTP %d without a token; check that this is Nacos's main port", s, status)
	}
}
