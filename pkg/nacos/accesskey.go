package nacos

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // the server's choice
	"encoding/base64"
	"strconv"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
)

// accessKey signs requests as a managed Nacos asks. The zero value signs none.
type accessKey struct{ id, secret string }

// headers returns those that sign a gRPC request.
func (k accessKey) headers(request rpc_request.IRequest, now time.Time) map[string]string {
	switch r := request.(type) {
	case *rpc_request.InstanceRequest:
		return k.forService(r.NamingRequest, now)
	case *rpc_request.SubscribeServiceRequest:
		return k.forService(r.NamingRequest, now)
	case *rpc_request.ServiceQueryRequest:
		return k.forService(r.NamingRequest, now)
	case *rpc_request.ConfigQueryRequest:
		return k.forConfig(r.Tenant, r.Group, now)
	case *rpc_request.ConfigPublishRequest:
		return k.forConfig(r.Tenant, r.Group, now)
	default:
		return k.forConfig("", "", now)
	}
}

func (k accessKey) forService(r *rpc_request.NamingRequest, now time.Time) map[string]string {
	if k.id == "" {
		return map[string]string{}
	}
	data := strconv.FormatInt(now.UnixMilli(), 10) + "@@" + r.GroupName + "@@" + r.ServiceName
	return map[string]string{"ak": k.id, "data": data, "signature": k.sign(data)}
}

func (k accessKey) forConfig(tenant, group string, now time.Time) map[string]string {
	if k.id == "" {
		return map[string]string{}
	}
	stamp := strconv.FormatInt(now.UnixMilli(), 10)
	data := stamp
	for _, part := range []string{group, tenant} {
		if part != "" {
			data = part + "+" + data
		}
	}
	return map[string]string{"Spas-AccessKey": k.id, "Timestamp": stamp, "Spas-Signature": k.sign(data)}
}

func (k accessKey) sign(data string) string {
	mac := hmac.New(sha1.New, []byte(k.secret))
	mac.Write([]byte(data))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
