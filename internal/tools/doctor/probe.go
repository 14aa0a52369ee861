package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

const signatureLife = 5 * time.Minute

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

// prober asks executors about themselves.
type prober struct{ Config }

// probe gives each instance its own two steps, so that one which hangs holds up no other.
func (p prober) probe(ctx context.Context, services []*service) {
	var all sync.WaitGroup
	for _, s := range services {
		for _, in := range s.instances {
			all.Go(func() {
				if p.askInfo(ctx, in); in.info != nil && in.info.Env == p.Dispatcher.Env {
					p.askCheck(ctx, in)
				}
			})
		}
	}
	all.Wait()
}

func (p prober) askInfo(ctx context.Context, in *instance) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	sent := p.Now()
	info, err := p.executor(in).Info(ctx)
	// An executor judges a signature's time before its secret, so only one dated by its own clock tells of both.
	if r, ok := errors.AsType[*wire.ResponseError](err); ok && wire.IsOfSignature(r.Claimed().Code) && !r.Date.IsZero() {
		if ahead := (span{r.Date.Sub(p.Now()), r.Date.Add(time.Second).Sub(sent)}); max(ahead.least.Abs(), ahead.most.Abs()) > signatureLife {
			in.ahead = ahead.proven()
			info, err = p.executor(in).Info(ctx)
		}
	}
	switch r, answered := errors.AsType[*wire.ResponseError](err); {
	case answered && wire.IsOfSignature(r.Claimed().Code):
		in.refusal = r.Claimed()
	case answered && (r.Status == 0 || (r.Status >= http.StatusBadGateway && r.Status <= http.StatusGatewayTimeout)), err != nil && !answered:
		in.unreachable = p.plain(err)
	case answered && r.Status == http.StatusOK && json.Unmarshal(r.Body, &info) == nil:
		in.stranger = errors.New("its answer names no protocol")
	case answered:
		in.stranger = err
	default:
		if in.info = &info; in.fixed {
			in.tags = info.Tags
		}
	}
}

func (p prober) askCheck(ctx context.Context, in *instance) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	// The executor gives up first, so that it can say what it was waiting for.
	check := wire.Check{Env: p.Dispatcher.Env, TimeoutMs: (p.Timeout * 2 / 3).Milliseconds()}
	in.sent = p.Now()
	answer, err := p.executor(in).Check(ctx, check)
	in.received, in.checkErr = p.Now(), p.plain(err)
	switch {
	case in.checkErr != nil:
	case answer.State == "" || answer.ReceivedAt <= 0 || answer.AnsweredAt <= 0:
		in.checkErr = errors.New("its answer has no state or no times")
	default:
		in.check = &answer
	}
}

// executor dates its signatures by the instance's clock, as far as that is known.
func (p prober) executor(in *instance) wire.Executor {
	return remote.New(remote.Config{Secret: p.Dispatcher.Secret, Now: func() time.Time { return p.Now().Add(in.ahead) }}).At(in.url)
}

// plain leaves out the URL, which a finding has already.
func (p prober) plain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", p.Timeout)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
