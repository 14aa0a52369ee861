//go:build integration

package nacos_test

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestNacosRecordsTellWhetherASwapWasStored(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		if config.Username != "" { // it needs no administrator
			config = testservers.Nacos3User(t, config, config.Namespace+":*:*")
		}
		config.Logger = slog.New(slog.DiscardHandler)
		ignore := func(nacosdriver.Key) {}
		driver, err := nacos.NewDriver(config, nacosdriver.Events{ConfigChanged: ignore, ServiceChanged: ignore, Reconnected: func() {}})
		if err == nil {
			defer driver.Close()
			err = driver.Open(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
		steps := []struct {
			old, content string
			stored       bool
			witness      nacosdriver.Witness
		}{
			{old: "", content: "one", stored: true},
			{old: "", content: "second creation"},
			{old: "one", content: "关单\r\n", stored: true},
			{old: "关单\r\n", content: "three", stored: true},
			{old: "stale", content: "关单\r\n"},
			{old: "three", content: "one", stored: true},
		}
		check := func(i int) {
			if held, err := steps[i].witness(t.Context()); held != steps[i].stored || err != nil {
				t.Errorf("step %d: held is %v, %v", i, held, err)
			}
		}
		for i, step := range steps {
			steps[i].witness, err = driver.Swap(t.Context(), nacosdriver.Key{Group: "G", Name: "tasks"},
				nacosdriver.Digest([]byte(step.old)), []byte(step.content))
			if err != nil && (step.stored || !errors.Is(err, nacos.ErrConflict)) {
				t.Fatalf("step %d: %v", i, err)
			}
			check(i)
		}
		for i := range steps { // and now that others have followed
			check(i)
		}
	})
}

func TestPublishingKeepsAConfigsAttributes(t *testing.T) {
	type attributes struct{ Type, Desc, ConfigTags, AppName string }
	want := attributes{Type: "json", Desc: "订单 & bills", ConfigTags: "jobs", AppName: "shop"}
	onBoth(t, func(t *testing.T, config nacos.Config) {
		path, form := "/v1/cs/configs", url.Values{
			"tenant": {config.Namespace}, "namespaceId": {config.Namespace}, "group": {"G"}, "groupName": {"G"}, "dataId": {"tasks.yaml"},
			"content": {"1"}, "type": {want.Type}, "desc": {want.Desc}, "appName": {want.AppName},
			"config_tags": {want.ConfigTags}, "configTags": {want.ConfigTags},
		}
		ask := func(into any, method, path string, query url.Values) {
			t.Helper()
			request, _ := http.NewRequestWithContext(t.Context(), method, "http://"+config.Addr+"/nacos"+path+"?"+query.Encode(), nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK || json.Unmarshal(body, into) != nil {
				t.Fatalf("%s: %s: %s", path, response.Status, body)
			}
		}
		if config.Username != "" {
			var login struct{ AccessToken string }
			ask(&login, http.MethodPost, "/v1/auth/users/login", url.Values{"username": {config.Username}, "password": {config.Password}})
			path, form["accessToken"] = "/v3/admin/cs/config", []string{login.AccessToken}
		}
		ask(new(any), http.MethodPost, path, form)
		form.Set("show", "all")
		kept := func(after string) {
			var got struct {
				attributes
				Data attributes
			}
			if ask(&got, http.MethodGet, path, form); got.attributes != want && got.Data != want {
				t.Errorf("after %s: %+v", after, got)
			}
		}

		client := connect(t, config)
		watchConfig(t, client, "G", "tasks.yaml").await("1", nil)
		if err := client.CompareAndSwap(t.Context(), "G", "tasks.yaml", []byte("1"), []byte("2")); err != nil {
			t.Fatal(err)
		}
		kept("CompareAndSwap")
		publish(t, client, "G", "tasks.yaml", "3")
		kept("Publish")
	})
}

func TestMetadataThatNacosRefusesIsNotKeptForLater(t *testing.T) {
	config := testservers.Nacos3(t)
	p := startProxy(t, config)
	client := connect(t, p.config)
	service := watchService(t, connect(t, config), "orders")
	register(t, client, "orders", nacos.Instance{Port: 1, Metadata: map[string]string{"v": "1"}})
	service.await("1", nil)
	mentions(t, client.SetMetadata(t.Context(), "orders", map[string]string{"v": strings.Repeat("2", 2000)}), "refused by Nacos")
	p.cut()
	service.await("", nacos.ErrNoInstance)
	p.heal()
	if got := service.await("1", nil).list[0].Metadata["v"]; got != "1" {
		t.Errorf("the metadata has %.10q", got)
	}
}
