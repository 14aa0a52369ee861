package nacos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nacron/nacron/internal/nacosdriver"
)

// requestTimeout is also how long a connection may be silent before the SDK
// starts to replace it.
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
func (d *sdkDriver) request(ctx context.Context, request rpc_request.IRequest) (response rpc_response.IResponse, err error) {
	err = d.authorized(ctx, func(token string) (err error) {
		response, err = d.send(ctx, request, token)
		return err
	})
	return response, err
}

// authorized makes an attempt with the present token, and another with a new one if that is refused.
func (d *sdkDriver) authorized(ctx context.Context, attempt func(token string) error) error {
	used := d.login.current()
	if err := attempt(used); !unauthorized(err) {
		return err
	}
	token, err := d.login.renew(ctx)
	if err != nil {
		return err
	}
	if token != used {
		if err := attempt(token); !unauthorized(err) {
			return err
		}
	}
	return fmt.Errorf("the Nacos user %q %w for this in namespace %s: check the rights of its role%s",
		d.login.username, errForbidden, d.namespace, d.namespace.advice())
}

func (d *sdkDriver) send(ctx context.Context, request rpc_request.IRequest, token string) (rpc_response.IResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !d.rpc.IsRunning() {
		return nil, d.unreachable("not connected")
	}
	if token != "" {
		request.PutAllHeaders(map[string]string{tokenHeader: token})
	}
	var response rpc_response.IResponse
	done := make(chan error, 1)
	go func() { // the SDK takes no context
		var err error
		response, err = d.rpc.Request(request, requestTimeout.Milliseconds())
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, d.classify(err)
		}
	}
	if !response.IsSuccess() {
		return nil, &refusal{code: response.GetErrorCode(), message: response.GetMessage()}
	}
	return response, nil
}

// classify separates a lost connection from an exception in the server. The SDK
// returns both as plain errors, without the server's code.
func (d *sdkDriver) classify(err error) error {
	if s, ok := status.FromError(err); ok && s.Code() != codes.ResourceExhausted {
		return d.unreachable(s.Message())
	}
	for _, sign := range []string{"client not connected", "Connection is unregistered", "Server is starting", "request fail, unknown error"} {
		if strings.Contains(err.Error(), sign) {
			return d.unreachable(err.Error())
		}
	}
	return &refusal{message: err.Error()}
}

func (d *sdkDriver) unreachable(reason string) error {
	return fmt.Errorf("%w at %s: %s", ErrUnreachable, d.servers, reason)
}

// ask is request for an answer of a known type.
func ask[R rpc_response.IResponse](ctx context.Context, d *sdkDriver, request rpc_request.IRequest) (R, error) {
	response, err := d.request(ctx, request)
	typed, ok := response.(R)
	if err == nil && !ok {
		err = fmt.Errorf("unexpected %s from Nacos in answer to %s", response.GetResponseType(), request.GetRequestType())
	}
	return typed, err
}
