package nacos

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	nacosgrpc "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/base/pattern"
)

const (
	// dialTimeout is how long a silent node is given before the next is tried.
	dialTimeout = 3 * time.Second
	// The pause after each round of nodes that all failed grows by redialStep, up to maxRedial.
	redialStep, maxRedial = 100 * time.Millisecond, 2 * time.Second
	// handover is how long a connection outlives its replacement, so that an instance is not unlisted in between.
	handover = 2 * time.Second

	maxMessageBytes = 10 << 20
)

// channel keeps one gRPC connection open, to whichever node takes it.
type channel struct {
	servers   servers
	tls       *tls.Config // nil for none
	namespace namespace
	events    nacosdriver.Events
	log       *slog.Logger

	current atomic.Pointer[session]
	// failure is why the last attempt to connect failed.
	failure atomic.Pointer[string]
}

// session is a connection to one node, which ties listeners, subscriptions and registrations to it.
type session struct {
	conn *grpc.ClientConn
	// ip is how this host names itself to Nacos, which shows it among a config's listeners.
	ip   string
	life context.Context
	end  context.CancelFunc
	// unwanted asks for another connection. This one serves until there is one.
	unwanted chan struct{}
}

// run returns when ctx ends.
func (c *channel) run(ctx context.Context) {
	for node, failures := rand.IntN(len(c.servers)), 0; ctx.Err() == nil; node++ {
		to := c.servers[node%len(c.servers)]
		s, err := c.open(ctx, to)
		if err != nil {
			c.failure.Store(new(status.Convert(err).Message()))
			c.log.Debug("a Nacos node takes no connection", "node", to, "error", err)
			if failures++; failures%len(c.servers) == 0 {
				idle.For(ctx, min(time.Duration(failures/len(c.servers))*redialStep, maxRedial))
			}
			continue
		}
		failures = 0
		c.log.Debug("connected to a Nacos node", "node", to)
		if old := c.current.Swap(s); old != nil {
			time.AfterFunc(handover, old.end)
			c.events.Reconnected()
		}
		select {
		case <-s.life.Done():
		case <-s.unwanted:
		}
		idle.For(ctx, redialStep) // in case a node drops every connection at once
	}
}

// session returns nil if there is no connection.
func (c *channel) session() *session {
	if s := c.current.Load(); s != nil && s.life.Err() == nil {
		return s
	}
	return nil
}

// move replaces the connection with one to the next node that takes it.
func (c *channel) move() {
	if s := c.session(); s != nil {
		idle.Wake(s.unwanted)
	}
}

func (c *channel) open(ctx context.Context, to server) (*session, error) {
	security := insecure.NewCredentials()
	if c.tls != nil {
		security = credentials.NewTLS(c.tls)
	}
	conn, err := grpc.NewClient("passthrough:///"+to.GRPCAddr(), grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, ip: servers{to}.localIP(), unwanted: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(ctx)
	context.AfterFunc(s.life, func() { _ = conn.Close() })
	deadline := time.AfterFunc(dialTimeout, s.end)
	if err = c.setUp(s); !deadline.Stop() {
		err = errors.New("no answer in " + dialTimeout.String())
	}
	if err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

func (c *channel) setUp(s *session) error {
	if _, err := s.exchange(s.life, rpc_request.NewServerCheckRequest(), nil); err != nil {
		return err
	}
	stream, err := nacosgrpc.NewBiRequestStreamClient(s.conn).RequestBiStream(s.life)
	if err != nil {
		return err
	}
	setup := rpc_request.NewConnectionSetupRequest()
	setup.ClientVersion, setup.Tenant = constant.CLIENT_VERSION, string(c.namespace)
	// Nacos ties registrations to a connection with this module, and serves configs on any.
	setup.Labels = map[string]string{
		constant.LABEL_SOURCE: constant.LABEL_SOURCE_SDK, constant.LABEL_MODULE: constant.LABEL_MODULE_NAMING, constant.APPNAME_HEADER: "nacron",
	}
	if err := stream.Send(s.payload(setup.GetRequestType(), setup, nil)); err != nil {
		return err
	}
	go c.listen(s, stream)
	// Nacos does not answer the set-up, but refuses requests until it has seen to it.
	for {
		_, err := s.exchange(s.life, rpc_request.NewHealthCheckRequest(), nil)
		if !errors.Is(err, errUnregistered) || !idle.For(s.life, 10*time.Millisecond) {
			return err
		}
	}
}

// listen takes the node's pushes. The session ends with its stream.
func (c *channel) listen(s *session, stream nacosgrpc.BiRequestStream_RequestBiStreamClient) {
	defer s.end()
	for {
		payload, err := stream.Recv()
		if err != nil {
			return
		}
		var push struct {
			RequestID, Group, DataID string
			ServiceInfo              struct{ GroupName, Name string }
		}
		if json.Unmarshal(payload.GetBody().GetValue(), &push) != nil {
			continue
		}
		var answer string
		switch payload.GetMetadata().GetType() {
		case "ConfigChangeNotifyRequest":
			answer = "ConfigChangeNotifyResponse"
			c.events.ConfigChanged(nacosdriver.Key{Group: push.Group, Name: push.DataID})
		case "NotifySubscriberRequest":
			answer = "NotifySubscriberResponse"
			c.events.ServiceChanged(nacosdriver.Key{Group: push.ServiceInfo.GroupName, Name: push.ServiceInfo.Name})
		case "ConnectResetRequest": // the node is shedding connections
			answer = "ConnectResetResponse"
			idle.Wake(s.unwanted)
		case "ClientDetectionRequest":
			answer = "ClientDetectionResponse"
		default:
			continue
		}
		if stream.Send(s.payload(answer, map[string]any{"resultCode": resultSuccess, "requestId": push.RequestID}, nil)) != nil {
			return
		}
	}
}

func (s *session) payload(kind string, message any, headers map[string]string) *nacosgrpc.Payload {
	body, _ := json.Marshal(message) // only a weight that is no number could fail, and Register refuses that
	return &nacosgrpc.Payload{Metadata: &nacosgrpc.Metadata{Type: kind, ClientIp: s.ip, Headers: headers}, Body: &anypb.Any{Value: body}}
}

// The codes that every answer may have.
const (
	resultSuccess    = 200
	codeStarting     = 300
	codeUnregistered = 301
)

var (
	errStarting     = errors.New("the node is starting")
	errUnregistered = errors.New("the node does not know this connection")
)

// springAway matches what a node says whose gRPC port is open before its Spring context is ready, or after that has closed.
var springAway = pattern.Lazy(`ApplicationContext\S* has (?:not been refreshed yet|been closed already)`)

// exchange returns the answer to a request as JSON. Its error is gRPC's, a [*refusal], errStarting or errUnregistered.
func (s *session) exchange(ctx context.Context, request rpc_request.IRequest, headers map[string]string) ([]byte, error) {
	answer, err := nacosgrpc.NewRequestClient(s.conn).Request(ctx, s.payload(request.GetRequestType(), request, headers))
	if err != nil {
		return nil, err
	}
	var result struct {
		ResultCode, ErrorCode int
		Message               string
	}
	body, general := answer.GetBody().GetValue(), answer.GetMetadata().GetType() == "ErrorResponse"
	switch {
	case json.Unmarshal(body, &result) != nil:
		return nil, &refusal{message: "its answer to " + request.GetRequestType() + " cannot be read"}
	case general && result.ErrorCode == codeStarting, result.ErrorCode == http.StatusInternalServerError && springAway().MatchString(result.Message):
		return nil, errStarting
	case general && result.ErrorCode == codeUnregistered:
		return nil, errUnregistered
	case general, result.ResultCode != resultSuccess:
		return nil, &refusal{code: result.ErrorCode, message: result.Message}
	}
	return body, nil
}
