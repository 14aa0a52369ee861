package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	maxAnswerBytes = 1 << 20
	signatureLife  = 5 * time.Minute
)

// instance is one executor, and what it answered.
type instance struct {
	url  string
	tags map[string]string
	// fixed: it was given by its URL. advertised: its Nacos metadata says that it speaks the whole protocol.
	fixed, advertised bool

	// At most one of these is set: why there was no answer, the refusal of the signature, the answer of something
	// that has no info route, or the info.
	unreachable error
	refusal     *protocol.Refusal
	stranger    error
	info        *wire.Info
	// ahead is set if the instance's clock is too far from this machine's to take its signatures.
	ahead time.Duration

	// Either check or checkErr is set for an instance with info. The request took from sent to received.
	check          *wire.CheckAnswer
	checkErr       error
	sent, received time.Time
}

// answerError is an answer other than the one that was asked for.
type answerError struct {
	status int
	body   []byte
	date   time.Time
}

func (a *answerError) Error() string {
	return fmt.Sprintf("HTTP %d with the body %.200q", a.status, a.body)
}

func (a *answerError) signatureRefusal() *protocol.Refusal {
	var r protocol.Refusal
	if json.Unmarshal(a.body, &r) != nil || (r.Code != protocol.CodeUnsigned && r.Code != protocol.CodeBadSignature) {
		return nil
	}
	return &r
}

// web, like a dispatcher, takes no proxy from the environment and follows no redirect.
var web = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe gives each instance its own two steps, so that one which hangs holds up no other.
func (e *exam) probe(ctx context.Context, services []*service) {
	var all sync.WaitGroup
	for _, s := range services {
		for _, in := range s.instances {
			all.Go(func() {
				if e.askInfo(ctx, in); in.info != nil && in.info.Env == e.Dispatcher.Env {
					e.askCheck(ctx, in)
				}
			})
		}
	}
	all.Wait()
}

func (e *exam) askInfo(ctx context.Context, in *instance) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	var info wire.Info
	sent := e.Now()
	err := e.call(ctx, in, http.MethodGet, wire.InfoPath, nil, &info)
	// An executor judges a signature's time before its secret, so only one dated by its own clock tells of both.
	if a, ok := errors.AsType[*answerError](err); ok && a.signatureRefusal() != nil && !a.date.IsZero() {
		if ahead := (span{a.date.Sub(e.Now()), a.date.Add(time.Second).Sub(sent)}); max(ahead.least.Abs(), ahead.most.Abs()) > signatureLife {
			in.ahead = ahead.proven()
			err = e.call(ctx, in, http.MethodGet, wire.InfoPath, nil, &info)
		}
	}
	switch a, answered := errors.AsType[*answerError](err); {
	case answered && a.signatureRefusal() != nil:
		in.refusal = a.signatureRefusal()
	case answered && a.status >= http.StatusBadGateway && a.status <= http.StatusGatewayTimeout, err != nil && !answered:
		in.unreachable = err
	case answered:
		in.stranger = err
	case info.Protocol == 0:
		in.stranger = errors.New("its answer names no protocol")
	default:
		if in.info = &info; in.fixed {
			in.tags = info.Tags
		}
	}
}

func (e *exam) askCheck(ctx context.Context, in *instance) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	// The executor gives up first, so that it can say what it was waiting for.
	body, _ := json.Marshal(wire.Check{Env: e.Dispatcher.Env, TimeoutMs: (e.Timeout * 2 / 3).Milliseconds()})
	var answer wire.CheckAnswer
	in.sent = e.Now()
	in.checkErr = e.call(ctx, in, http.MethodPost, wire.CheckPath, body, &answer)
	in.received = e.Now()
	switch {
	case in.checkErr != nil:
	case answer.State == "" || answer.ReceivedAt <= 0 || answer.AnsweredAt <= 0:
		in.checkErr = errors.New("its answer has no state or no times")
	default:
		in.check = &answer
	}
}

func (e *exam) call(ctx context.Context, in *instance, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, in.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if secret := e.Dispatcher.Secret; secret != "" {
		request.Header.Set(protocol.SignatureHeader, protocol.Sign(secret, e.Now().Add(in.ahead), method, request.URL.RequestURI(), body))
	}
	response, err := web.Do(request)
	if err != nil {
		return e.plain(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return e.plain(err)
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(data, answer) != nil {
		date, _ := http.ParseTime(response.Header.Get("Date"))
		return &answerError{response.StatusCode, data, date}
	}
	return nil
}

// plain leaves out the URL, which a finding has already.
func (e *exam) plain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", e.Timeout)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
