package nacos

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/security"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// No managed Nacos is at hand, so the SDK that its users run is the judge.
func TestSignaturesAreThoseOfTheSDK(t *testing.T) {
	sdk := security.NewRamAuthClient(constant.ClientConfig{AccessKey: "id", SecretKey: "secret"})
	if _, err := sdk.Login(); err != nil {
		t.Fatal(err)
	}
	check := func(resourceOf func(rpc_request.IRequest) security.RequestResource, requests ...rpc_request.IRequest) {
		for _, request := range requests {
			want := sdk.GetSecurityInfo(resourceOf(request))
			digits, _, _ := strings.Cut(want["Timestamp"]+want["data"], "@@")
			at, err := strconv.ParseInt(digits, 10, 64)
			if got := (accessKey{"id", "secret"}).headers(request, time.UnixMilli(at)); err != nil || !maps.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", request.GetRequestType(), got, want)
			}
		}
	}
	check(security.BuildConfigResourceByRequest, rpc_request.NewConfigQueryRequest("G", "tasks", "prod"), rpc_request.NewConfigQueryRequest("G", "tasks", ""),
		rpc_request.NewConfigPublishRequest("G", "tasks", "prod", "x", ""), rpc_request.NewConfigBatchListenRequest(1))
	check(security.BuildNamingResourceByRequest, rpc_request.NewInstanceRequest("prod", "orders", "G", "registerInstance", model.Instance{}),
		rpc_request.NewSubscribeServiceRequest("prod", "orders", "G", "", true), rpc_request.NewServiceQueryRequest("prod", "orders", "G", "", false, 0))
}
