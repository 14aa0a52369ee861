package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func clientOf(t *testing.T, h http.Handler, config ClientConfig) *Client {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	config.URL = server.URL + config.URL
	client, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// fill gives every field a value of its own, so that one which no route carries is noticed.
func fill(v reflect.Value, text string, n int) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text+v.Type().Field(i).Name, i+1)
		}
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(text != "..")
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.String {
			v.Set(reflect.ValueOf([]string{text}))
			return
		}
		v.Set(reflect.ValueOf(json.RawMessage(`{"a":"<&>","n":12345678901234567890}`)))
	default:
		v.SetInt(int64(n) << 20)
	}
}

func TestEveryCallArrivesAsItWasMade(t *testing.T) {
	gin.SetMode(gin.TestMode)
	service, router := new(echo), gin.New()
	router.Any("/ops/nacron/*rest", gin.WrapH(http.StripPrefix("/ops/nacron", NewHandler(service, tokens, nil))))
	client := clientOf(t, router, ClientConfig{URL: "/ops/nacron/", Token: writeToken + "\n", Name: `域\张 三+`})
	user, err := client.Me(t.Context())
	if want := (User{`域\张 三+ (self-declared)`, true}); err != nil || user != want {
		t.Fatalf("got %v, %v", user, err)
	}
	for method := range reflect.TypeFor[Service]().Methods() {
		for _, text := range []string{"..", "订单@1798761600000#manual:a#shard-1", "/a b+c%2F&d=?;\n"} {
			args := []reflect.Value{reflect.ValueOf(WithUser(t.Context(), user))}
			for i := 1; i < method.Type.NumIn(); i++ {
				args = append(args, reflect.New(method.Type.In(i)).Elem())
				fill(args[i], text, i)
			}
			got := reflect.ValueOf(client).MethodByName(method.Name).Call(args)[1].Interface()
			if want := reflect.ValueOf(service).MethodByName(method.Name).Call(args)[1].Interface(); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		}
	}
}

func wantError(t *testing.T, err error, code Code, text string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || !strings.Contains(e.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

func TestAnAnswerFromAnotherServerIsExplained(t *testing.T) {
	for status, want := range map[int]Error{
		200: {Code: NotFound, Message: "is not a Nacron console"},
		404: {Code: NotFound, Message: "must include the prefix"},
		307: {Code: NotFound, Message: "redirects to http://127.0.0.1"},
		401: {Code: Unauthorized, Message: "it wants credentials"},
		403: {Code: Forbidden, Message: "does not let you through"},
		413: {Code: TooLarge, Message: "raise its limit"},
		502: {Code: Unavailable, Message: "the dispatcher may be down"},
	} {
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/login" {
				t.Error("the redirect was followed")
			}
			w.Header().Set("Location", "/login?ticket=hunter2")
			if status != 307 {
				w.Header().Del("Location")
			}
			w.WriteHeader(status)
			fmt.Fprint(w, `{"code": "ok"}`)
		}), ClientConfig{})
		_, err := client.Trigger(t.Context(), Trigger{TaskID: "a"})
		if wantError(t, err, want.Code, want.Message); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAWriteWithNoAnswerIsInDoubt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	client, _ := NewClient(ClientConfig{URL: server.URL})
	_, err := client.Trigger(t.Context(), Trigger{TaskID: "a"})
	wantError(t, err, Unavailable, "may or may not have done")
	server.Close()
	_, err = client.Trigger(t.Context(), Trigger{TaskID: "a"})
	wantError(t, err, Unavailable, "cannot connect to a console at "+server.URL)
}

func TestTheClientSendsNothingThatWouldBeMangledOrRefused(t *testing.T) {
	client := clientOf(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }), ClientConfig{})
	_, err := client.Publish(t.Context(), Edit{Content: "name: \xb6\xa9\xb5\xa5"})
	wantError(t, err, Invalid, "not UTF-8")
	_, err = client.Trigger(t.Context(), Trigger{Key: strings.Repeat("k", maxBodyBytes)})
	wantError(t, err, TooLarge, "2 MiB")

	user, err := clientOf(t, NewHandler(nil, Access{}, nil), ClientConfig{Name: strings.Repeat("n", MaxName+1)}).Me(t.Context())
	if err != nil || user.Name != "(loopback)" {
		t.Errorf("with a name that is too long: %v, %v", user, err)
	}
}

func TestNewClientRefusalsShowNoSecret(t *testing.T) {
	for _, config := range []ClientConfig{{}, {URL: "localhost:8849"}, {URL: "ftp://a.example"}, {URL: "http://"},
		{URL: "http://ann:hunter2@a.example"}, {URL: "http://a.example/?token=hunter2"}, {URL: "http://a.example", Token: "hunter2\nx"}} {
		if _, err := NewClient(config); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}

func TestTheClientDropsASlowOrEndlessConsole(t *testing.T) {
	for name, peer := range testinput.BadServers(versionHeader + ": 1\r\n") {
		t.Run(name, func(t *testing.T) {
			peer.Meet(t, testinput.Limits{Time: callTimeout, Bytes: maxAnswerBytes + 1<<20}, func(t *testing.T, dial testinput.Dialer) {
				c, _ := NewClient(ClientConfig{URL: "http://127.0.0.1"})
				c.http.Transport = &http.Transport{DialContext: dial}
				_, err := c.Cluster(t.Context())
				if text := fmt.Sprint(err); !strings.Contains(text, "no answer from") || strings.Contains(text, "over the limit of 48 MiB") != (name == "endless body") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
