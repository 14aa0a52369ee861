package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const requestTimeout = 5 * time.Second

var errForbidden = nacosdriver.ErrForbidden

// refusal is a failure that Nacos itself reported.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string {
	if r.code == 0 {
		return "refused by Nacos: " + r.message
	}
	return fmt.Sprintf("refused by Nacos: %s (code %d)", r.message, r.code)
}

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// unauthorized cannot tell a bad token from a lack of rights: Nacos answers both with 403.
func unauthorized(err error) bool {
	return refusedWith(err, http.StatusUnauthorized) || refusedWith(err, http.StatusForbidden)
}

// request sends one request, and logs in if Nacos asks for that.
func (d *sdkDriver) request(ctx context.Context, request rpc_request.IRequest) (response []byte, err error) {
	err = d.authorized(ctx, func(token string) (err error) {
		response, err = d.send(ctx, request, token)
		return err
	})
	return response, err
}

func (d *sdkDriver) send(ctx context.Context, request rpc_request.IRequest, token string) ([]byte, error) {
	s := d.channel.session()
	if s == nil {
		return nil, d.unreachable("not connected")
	}
	headers := d.key.headers(request, time.Now())
	if token != "" {
		headers[tokenHeader] = token
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.exchange(limited, request, headers)
	_, refused := errors.AsType[*refusal](err)
	switch {
	case err == nil, refused:
		return response, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case status.Code(err) == codes.ResourceExhausted:
		return nil, &refusal{message: status.Convert(err).Message()}
	case errors.Is(err, errUnregistered):
		s.end()
	}
	return nil, d.unreachable(status.Convert(err).Message())
}

func (d *sdkDriver) unreachable(reason string) error {
	return fmt.Errorf("%w at %s: %s", ErrUnreachable, d.servers, reason)
}

// ask is request for an answer of a known shape. The SDK's own shapes lack fields that matter.
func ask[R any](ctx context.Context, d *sdkDriver, request rpc_request.IRequest) (answer R, err error) {
	response, err := d.request(ctx, request)
	if err == nil && json.Unmarshal(response, &answer) != nil {
		err = fmt.Errorf("cannot read Nacos's answer to %s", request.GetRequestType())
	}
	return answer, err
}
