package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/pkg/protocol"
)

const accepted = `{"errcode":0,"code":0}`

// shown returns the text that a message has for a chat.
func (r request) shown(t *testing.T) string {
	t.Helper()
	var body struct{ Text, Content any }
	if err := json.Unmarshal(r.body, &body); err != nil || !utf8.Valid(r.body) {
		t.Fatalf("%v in %s", err, r.body)
	}
	for key, v := range map[string]any{"content": body.Text, "text": body.Content} {
		if o, ok := v.(object); ok {
			return o[key].(string)
		}
	}
	return body.Text.(string)
}

// The signatures are from openssl, for the secret and the instant at which a bubble starts.
func TestBotRequests(t *testing.T) {
	for _, c := range []struct{ kind, query, body string }{
		{"dingtalk", "&sign=7TDpcVfpNPDqjeqQP5pGBmx%2BtUlrZOabNErunVOVMM4%3D&timestamp=946684800000",
			`{"at":{"atMobiles":["13800001111"],"atUserIds":["ou_1"],"isAtAll":true},"msgtype":"text",` +
				`"text":{"content":"[Nacron prod] Overdue: task0\n\n@13800001111 @ou_1"}}`},
		{"wecom", "", `{"msgtype":"text","text":{"content":"[Nacron prod] Overdue: task0",` +
			`"mentioned_list":["ou_1","@all"],"mentioned_mobile_list":["13800001111"]}}`},
		{"lark", "", `{"content":{"text":"[Nacron prod] Overdue: task0\n\n<at user_id=\"ou_1\">ou_1</at> <at user_id=\"all\">all</at> ` +
			`<at user_id=\"13800001111\">13800001111</at>"},"msg_type":"text","sign":"ninOM+1xBHXNLlGa6nsoPoxA8EM1GGmdOqIeYnMWYRY=","timestamp":"946684800"}`},
	} {
		requests := serve(t, answering(200, accepted))
		channel, m := tasklist.Channel{Type: c.kind, Mention: []string{"ou_1", "all", "13800001111"}}, messageOf(&tasklist.Alerts{}, late)
		synctest.Test(t, func(t *testing.T) {
			for range 2 { // A second message has nothing left of the first.
				if err := sendTo(t, channel, m); err != nil {
					t.Fatal(err)
				}
			}
		})
		for range 2 {
			r := <-requests
			if r.URL.RawQuery != "access_token="+token+c.query || string(r.body) != c.body+"\n" ||
				!strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
				t.Errorf("%s: got %s %s", c.kind, r.URL, r.body)
			}
		}

		m.events = []*event{{late, ended, 0}}
		t.Setenv(variable+"_SECRET", "")
		if err := sendTo(t, channel, m); err != nil {
			t.Fatal(err)
		}
		if r := <-requests; strings.Contains(string(r.body), "ou_1") || strings.Contains(r.URL.RawQuery+string(r.body), "sign") {
			t.Errorf("%s: good news, with no secret: got %s %s", c.kind, r.URL, r.body)
		}
	}
}

func TestWebhookIsSigned(t *testing.T) {
	requests := serve(t, answering(204, ""))
	if err := sendTo(t, tasklist.Channel{Type: "webhook"}, messageOf(&tasklist.Alerts{}, overdue(1000)...)); err != nil {
		t.Fatal(err)
	}
	r := <-requests
	if err := protocol.Verify(r.Header.Get("Nacron-Signature"), []string{secret}, time.Now(), r.Method, r.RequestURI, r.body); err != nil {
		t.Error(err)
	}
	var body webhookBody
	if err := json.Unmarshal(r.body, &body); err != nil || len(body.Alerts) != 100 || body.More != 900 {
		t.Errorf("%d alerts, %d more, %v", len(body.Alerts), body.More, err)
	}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		kind   string
		answer http.HandlerFunc
		want   failure
	}{
		{"dingtalk", answering(200, `{"errcode":310000,"errmsg":"sign not match"}`), failure{text: "error 310000: sign not match", refused: true}},
		{"dingtalk", answering(200, `{"errcode":410100,"errmsg":"too fast"}`), failure{text: "error 410100: too fast", wait: 10 * minute}},
		{"dingtalk", answering(200, `{"errcode":-1,"errmsg":"busy"}`), failure{text: "error -1: busy"}},
		{"wecom", answering(200, `{"errcode":45009,"errmsg":"freq"}`), failure{text: "error 45009: freq", wait: minute}},
		{"wecom", answering(200, `{"errcode":93000,"errmsg":"`+token+`\n`+secret+`"}`), failure{text: "error 93000: *** ***", refused: true}},
		{"lark", answering(200, `{"code":19021,"msg":"sign"}`), failure{text: "error 19021: sign", refused: true}},
		{"lark", answering(200, `{"code":11232,"msg":"freq"}`), failure{text: "error 11232: freq"}},
		{"lark", answering(400, `{"code":99991400,"msg":"freq"}`), failure{text: "error 99991400: freq", wait: minute}},
		{"lark", answering(500, `{"code":1,"msg":"oops"}`), failure{text: "error 1: oops"}},
		{"lark", answering(200, `<html>`), failure{text: "the answer is not a bot's; check the URL and the channel's type", refused: true}},
		{"wecom", answering(502, `<html>`), failure{text: "HTTP 502 Bad Gateway"}},
		{"webhook", answering(404, token), failure{text: "HTTP 404 Not Found", refused: true}},
		{"webhook", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(429)
		}, failure{text: "HTTP 429 Too Many Requests", wait: 10 * minute}},
		{"webhook", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/other", http.StatusTemporaryRedirect)
		},
			failure{text: "HTTP 307 Temporary Redirect; redirects are not followed, so give the final URL", refused: true}},
		{"webhook", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, failure{text: "EOF"}},
	} {
		requests := serve(t, c.answer)
		got, _ := errors.AsType[*failure](sendTo(t, tasklist.Channel{Type: c.kind}, messageOf(&tasklist.Alerts{}, late)))
		if got == nil || !reflect.DeepEqual(*got, c.want) || len(requests) != 1 {
			t.Errorf("%s: got %#v after %d requests, want %#v", c.kind, got, len(requests), c.want)
		}
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	serve(t, answering(200, ""))
	defer func(usual *http.Transport) { transport = usual }(transport)
	synctest.Test(t, func(t *testing.T) {
		transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}}
		err := sendTo(t, tasklist.Channel{Type: "webhook"}, messageOf(&tasklist.Alerts{}, late))
		if fmt.Sprint(err) != "no answer within 10s" || time.Since(epoch) != 10*second {
			t.Errorf("got %v after %v", err, time.Since(epoch))
		}
	})
}

func TestAListReachesNoOtherVariable(t *testing.T) {
	for _, name := range []string{"DATABASE_URL", "NACRON_SECRET", "NACRON_ALERT_B_SECRET"} {
		t.Setenv(name, "http://localhost")
		if _, err := open(tasklist.Channel{Type: "webhook", Env: name}); err == nil {
			t.Errorf("%s was read", name)
		}
	}
}

func TestABadURLIsNotShown(t *testing.T) {
	for _, held := range []string{token, "http://[" + token, "smtp://a:" + token + "@localhost", "https:///" + token} {
		t.Setenv(variable, held)
		if _, err := open(tasklist.Channel{Type: "webhook", Env: variable}); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v", held, err)
		}
	}
}

func TestUsersTextStaysTextAndFits(t *testing.T) {
	console := &tasklist.Alerts{Console: "https://ops.example.com/" + strings.Repeat("p", 230), Language: "zh"}
	for kind, limit := range map[string]int{"dingtalk": 20_000, "wecom": 2048, "lark": 20_000, "webhook": 1 << 20} {
		for _, filler := range []string{"", strings.Repeat(`"`, 5000), strings.Repeat("订", 5000)} {
			for _, count := range []int{1, 300} {
				requests, concerns, text := serve(t, answering(200, accepted)), overdue(count), hostile+filler
				for i, c := range concerns {
					concerns[i] = api.Concern{Kind: api.Failed, TaskID: cut(c.TaskID+text, 128), Name: cut(text, 512), Owner: cut(text, 512),
						Service: cut(text, 255), BatchID: cut(text, 300), Detail: text}
				}
				if err := sendTo(t, tasklist.Channel{Type: kind}, messageOf(console, concerns...)); err != nil {
					t.Fatal(err)
				}
				r := <-requests
				got := r.shown(t)
				for _, sign := range []string{"@", "<", ">", "](", "**", "\r", "\nBcc", "\u202e", "\x1b"} {
					if strings.Contains(got, sign) {
						t.Errorf("%s: %q is in %.500q", kind, sign, got)
					}
				}
				size, alerts := len(r.body), strings.Count(got, "执行失败：")
				if kind == "wecom" {
					size = len(got)
				}
				more := strings.Contains(got, fmt.Sprintf("另有 %d 项", count-alerts))
				if size > limit || alerts == 0 || more != (alerts < count) || !strings.Contains(got, "＠all") {
					t.Errorf("%s: %d bytes, %d of %d alerts: %.500s", kind, size, alerts, count, got)
				}
			}
		}
	}
}

func TestASlowOrEndlessServerIsDropped(t *testing.T) {
	serve(t, answering(200, ""))
	defer func(usual *http.Transport) { transport = usual }(transport)
	for name, peer := range testinput.BadServers("") {
		t.Run(name, func(t *testing.T) {
			peer.Meet(t, testinput.Limits{Time: 10 * second, Bytes: 128 << 10}, func(t *testing.T, dial testinput.Dialer) {
				transport = transport.Clone()
				transport.DialContext = dial
				if sendTo(t, tasklist.Channel{Type: "dingtalk"}, messageOf(&tasklist.Alerts{}, late)) == nil {
					t.Error("it was taken for an answer")
				}
			})
		})
	}
}
