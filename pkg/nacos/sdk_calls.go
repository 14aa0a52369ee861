package nacos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
)

// The codes of a config query.
const (
	codeNoConfig     = 300
	codeBeingWritten = 400
)

// maxSilences is how many pings in a row a node may leave unanswered before another is tried.
const maxSilences = 3

var errEncrypted = errors.New("the config is encrypted, and Nacron cannot decrypt it: keep it under a data ID that does not start with " + cipherPrefix)

func (d *sdkDriver) Ping(ctx context.Context) error {
	_, err := d.send(ctx, rpc_request.NewHealthCheckRequest(), "")
	if err == nil {
		d.silences.Store(0)
	} else if d.channel.session() != nil && d.silences.Add(1)%maxSilences == 0 {
		d.channel.move()
	}
	switch {
	case err == nil, errors.Is(err, ErrUnreachable):
		return err
	case ctx.Err() != nil:
		return d.unreachable("it has stopped answering")
	default:
		return d.unreachable(err.Error())
	}
}

type queryAnswer struct {
	Content, ContentType, EncryptedDataKey string
	LastModified                           int64
	// Beta marks a release for some addresses, and Tag one for clients with some label.
	Beta bool
	Tag  string
}

func (d *sdkDriver) GetConfig(ctx context.Context, key nacosdriver.Key) (nacosdriver.Config, error) {
	answer, err := d.query(ctx, key)
	if answer.EncryptedDataKey != "" && strings.HasPrefix(key.Name, cipherPrefix) {
		return nacosdriver.Config{}, errEncrypted
	}
	return nacosdriver.Config{Content: []byte(answer.Content), StoredAt: answer.LastModified, Beta: answer.Beta || answer.Tag != ""}, err
}

func (d *sdkDriver) query(ctx context.Context, key nacosdriver.Key) (answer queryAnswer, err error) {
	err = retry(ctx, codeBeingWritten, func() error {
		answer, err = ask[queryAnswer](ctx, d, rpc_request.NewConfigQueryRequest(key.Group, key.Name, string(d.namespace)))
		return err
	})
	if refusedWith(err, codeNoConfig) {
		return queryAnswer{}, nil
	}
	return answer, err
}

func (d *sdkDriver) Listen(ctx context.Context, digests map[nacosdriver.Key]string) (changed []nacosdriver.Key, err error) {
	response, err := ask[struct{ ChangedConfigs []model.ConfigContext }](ctx, d, d.listenRequest(digests, true))
	if errors.Is(err, errForbidden) {
		return nil, fmt.Errorf("%w; to watch any config, Nacos asks for the right to read every config of the namespace", err)
	}
	if err != nil {
		return nil, err
	}
	for _, config := range response.ChangedConfigs {
		changed = append(changed, nacosdriver.Key{Group: config.Group, Name: config.DataId})
	}
	return changed, nil
}

func (d *sdkDriver) Unlisten(ctx context.Context, keys ...nacosdriver.Key) error {
	digests := map[nacosdriver.Key]string{}
	for _, key := range keys {
		digests[key] = ""
	}
	_, err := d.request(ctx, d.listenRequest(digests, false))
	return err
}

func (d *sdkDriver) listenRequest(digests map[nacosdriver.Key]string, listen bool) rpc_request.IRequest {
	request := rpc_request.NewConfigBatchListenRequest(len(digests))
	request.Listen = listen
	for key, digest := range digests {
		request.ConfigListenContexts = append(request.ConfigListenContexts,
			model.ConfigListenContext{Group: key.Group, DataId: key.Name, Tenant: string(d.namespace), Md5: digest})
	}
	return request
}

// retry makes up to three attempts while Nacos refuses with a code that passes.
func retry(ctx context.Context, code int, attempt func() error) error {
	for left := 2; ; left-- {
		if err := attempt(); left == 0 || !refusedWith(err, code) || !idle.For(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

func (d *sdkDriver) Subscribe(ctx context.Context, service nacosdriver.Key) ([]nacosdriver.Instance, error) {
	request := rpc_request.NewSubscribeServiceRequest(d.namespace.String(), service.Name, service.Group, "", true)
	response, err := ask[struct{ ServiceInfo model.Service }](ctx, d, request)
	if err != nil {
		return nil, d.explainPublic(err)
	}
	instances := make([]nacosdriver.Instance, len(response.ServiceInfo.Hosts))
	for i, h := range response.ServiceInfo.Hosts {
		instances[i] = nacosdriver.Instance{
			IP: h.Ip, Port: int(h.Port), Weight: h.Weight, Metadata: h.Metadata, Healthy: h.Healthy, Enabled: h.Enable,
		}
	}
	return instances, nil
}

func (d *sdkDriver) Unsubscribe(ctx context.Context, service nacosdriver.Key) error {
	_, err := d.request(ctx, rpc_request.NewSubscribeServiceRequest(d.namespace.String(), service.Name, service.Group, "", false))
	return err
}

func (d *sdkDriver) Services(ctx context.Context, group string, limit int) ([]string, error) {
	response, err := ask[struct{ ServiceNames []string }](ctx, d, rpc_request.NewServiceListRequest(d.namespace.String(), "", group, 1, limit, ""))
	if err != nil {
		return nil, d.explainPublic(err)
	}
	return response.ServiceNames, nil
}

func (d *sdkDriver) Register(ctx context.Context, service nacosdriver.Key, instance nacosdriver.Instance) error {
	return d.instanceRequest(ctx, "registerInstance", service, instance)
}

func (d *sdkDriver) Deregister(ctx context.Context, service nacosdriver.Key, instance nacosdriver.Instance) error {
	return d.instanceRequest(ctx, "deregisterInstance", service, instance)
}

// instanceRequest, like every naming request, spells the public namespace out,
// where config requests leave it empty.
func (d *sdkDriver) instanceRequest(ctx context.Context, kind string, service nacosdriver.Key, in nacosdriver.Instance) error {
	metadata := in.Metadata
	if metadata == nil {
		metadata = map[string]string{} // Nacos does not expect null
	}
	_, err := d.request(ctx, rpc_request.NewInstanceRequest(d.namespace.String(), service.Name, service.Group, kind, model.Instance{
		Ip: in.IP, Port: uint64(in.Port), Weight: in.Weight, Metadata: metadata, ClusterName: "DEFAULT",
		Healthy: in.Healthy, Enable: in.Enabled, Ephemeral: true,
	}))
	return d.explainPublic(err)
}

// explainPublic is for a refused naming request. The console of Nacos 2 grants the public namespace as ":*:*", which
// some of its releases apply to configs alone.
func (d *sdkDriver) explainPublic(err error) error {
	if d.namespace == "" && errors.Is(err, errForbidden) {
		return fmt.Errorf("%w; on Nacos 2, services there may need the resource public:*:* as well as the console's :*:*", err)
	}
	return err
}
