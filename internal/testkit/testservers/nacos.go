package testservers

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/nacron/nacron/pkg/nacos"
)

// betaHeader lists the addresses that a beta release is for.
const betaHeader = "betaIps"

var errNoRoute = errors.New("this server has no such route")

// Nacos2 returns a config for a fresh namespace on a Nacos 2 without login.
func Nacos2(t testing.TB) nacos.Config {
	t.Helper()
	config := nacos.Config{Addr: variable(t, "NACRON_TEST_NACOS2"), Namespace: uniqueName()}
	const path = "/v1/console/namespaces"
	id := config.Namespace
	err := admin(config, http.MethodPost, path, url.Values{"customNamespaceId": {id}, "namespaceName": {NamespaceName(config)}})
	if errors.Is(err, errNoRoute) {
		return config // a build without the console, which keeps no list of namespaces
	}
	must(t, err)
	undo(t, config, path, url.Values{"namespaceId": {id}})
	return config
}

// Nacos3 returns a config, with the administrator's login, for a fresh namespace
// on a Nacos 3.
func Nacos3(t testing.TB) nacos.Config {
	t.Helper()
	config := nacos3Admin(t)
	config.Namespace = uniqueName()
	create(t, config, "/v3/admin/core/namespace", url.Values{"namespaceId": {config.Namespace}, "namespaceName": {NamespaceName(config)}})
	return config
}

// NamespaceName returns the display name of a namespace that this package made.
func NamespaceName(config nacos.Config) string { return "name-of-" + config.Namespace }

// Nacos3User returns config with the login of a new user, who has read and write
// access to one resource. That is "<namespace ID>:*:*" for a whole namespace.
func Nacos3User(t testing.TB, config nacos.Config, resource string) nacos.Config {
	t.Helper()
	config.Username, config.Password = uniqueName(), rand.Text()
	root, name := nacos3Admin(t), config.Username
	create(t, root, "/v3/auth/user", url.Values{"username": {name}, "password": {config.Password}})
	create(t, root, "/v3/auth/role", url.Values{"username": {name}, "role": {name}})
	create(t, root, "/v3/auth/permission", url.Values{"role": {name}, "resource": {resource}, "action": {"rw"}})
	return config
}

// AllowReading lets a user of [Nacos3User] read a further resource.
func AllowReading(t testing.TB, user nacos.Config, resource string) {
	t.Helper()
	create(t, nacos3Admin(t), "/v3/auth/permission", url.Values{"role": {user.Username}, "resource": {resource}, "action": {"r"}})
}

// SetPassword changes the password of a user of [Nacos3User], by creating the user again.
func SetPassword(t testing.TB, user nacos.Config, password string) {
	t.Helper()
	for _, method := range []string{http.MethodDelete, http.MethodPost} {
		must(t, admin(nacos3Admin(t), method, "/v3/auth/user", url.Values{"username": {user.Username}, "password": {password}}))
	}
}

// DeleteConfig removes a config from config's namespace, on Nacos 2 or 3. An empty group means DEFAULT_GROUP.
func DeleteConfig(t testing.TB, config nacos.Config, group, dataID string) {
	t.Helper()
	changeConfig(t, config, http.MethodDelete, "", cmp.Or(group, "DEFAULT_GROUP"), dataID, url.Values{})
}

// PublishBeta gives the clients at an address another content for a config of DEFAULT_GROUP, until stop is called.
func PublishBeta(t testing.TB, config nacos.Config, dataID, content, ip string) (stop func()) {
	t.Helper()
	changeConfig(t, config, http.MethodPost, "", "DEFAULT_GROUP", dataID, url.Values{"content": {content}, betaHeader: {ip}})
	return func() {
		t.Helper()
		changeConfig(t, config, http.MethodDelete, "/beta", "DEFAULT_GROUP", dataID, url.Values{"beta": {"true"}})
	}
}

// changeConfig tries the route of Nacos 3, which ends in suffix, and then that of Nacos 2.
func changeConfig(t testing.TB, config nacos.Config, method, suffix, group, dataID string, form url.Values) {
	t.Helper()
	maps.Copy(form, url.Values{"namespaceId": {config.Namespace}, "tenant": {config.Namespace}, "groupName": {group}, "group": {group}, "dataId": {dataID}})
	err := admin(config, method, "/v3/admin/cs/config"+suffix, form)
	if errors.Is(err, errNoRoute) {
		err = admin(config, method, "/v1/cs/configs", form)
	}
	must(t, err)
}

func nacos3Admin(t testing.TB) nacos.Config {
	t.Helper()
	return nacos.Config{
		Addr:     variable(t, "NACRON_TEST_NACOS3"),
		Username: cmp.Or(os.Getenv("NACRON_TEST_NACOS3_USERNAME"), "nacos"),
		Password: variable(t, "NACRON_TEST_NACOS3_PASSWORD"),
	}
}

func variable(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: %s", name, howToRun)
	}
	return value
}

// create posts a form, and sends the same as a DELETE when the test ends.
func create(t testing.TB, config nacos.Config, path string, form url.Values) {
	t.Helper()
	must(t, admin(config, http.MethodPost, path, form))
	undo(t, config, path, form)
}

func undo(t testing.TB, config nacos.Config, path string, form url.Values) {
	t.Cleanup(func() { must(t, admin(config, http.MethodDelete, path, form)) })
}

// admin logs in if the config has a login, and makes one request.
func admin(config nacos.Config, method, path string, form url.Values) error {
	base := "http://" + config.Addr + "/nacos"
	var login struct{ AccessToken string }
	if config.Username != "" {
		body, err := send(http.MethodPost, base+"/v1/auth/users/login", "",
			url.Values{"username": {config.Username}, "password": {config.Password}})
		if err = cmp.Or(err, json.Unmarshal(body, &login)); err != nil {
			return fmt.Errorf("logging in to Nacos: %w", err)
		}
	}
	_, err := send(method, base+path, login.AccessToken, form)
	return err
}

func send(method, target, token string, form url.Values) ([]byte, error) {
	request, err := http.NewRequest(method, target, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if method == http.MethodDelete { // servlets read no form from its body
		request.URL.RawQuery, request.Body, request.ContentLength = form.Encode(), nil, 0
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("accessToken", token)
	if form.Has(betaHeader) {
		request.Header.Set(betaHeader, form.Get(betaHeader))
	}
	request.Close = true
	response, err := (&http.Client{Timeout: adminTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s %s: %w", method, target, errNoRoute)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s %s: %s: %s", method, target, response.Status, body)
	}
	return body, err
}
