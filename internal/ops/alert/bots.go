package alert

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
)

// The bots get plain text, their only type of message with no Markdown to escape.

const (
	dingTalkBodyBytes = 20_000
	weComTextBytes    = 2048
	larkBodyBytes     = 20_000
)

// Each has the codes that pass, and how long to wait for that. Any other code is a refusal.
var (
	dingTalkBusy = map[int]time.Duration{-1: 0, 130101: 10 * time.Minute, 410100: 10 * time.Minute}
	weComBusy    = map[int]time.Duration{-1: 0, 45009: time.Minute}
	larkBusy     = map[int]time.Duration{11232: 0, 99991400: time.Minute}
)

type object = map[string]any

func sendDingTalk(ctx context.Context, e endpoint, m *message) error {
	people := e.people(m)
	all := slices.Contains(people, "all")
	mobiles, users := splitMobiles(slices.DeleteFunc(people, func(p string) bool { return p == "all" }))
	// A mention takes effect only if it is in the text too.
	tail := lineOf(slices.Concat(mobiles, users), "@%s")
	body := func(text string) []byte {
		return encode(object{"msgtype": "text", "text": object{"content": text + tail},
			"at": object{"atMobiles": mobiles, "atUserIds": users, "isAtAll": all}})
	}
	to := *e.url
	if e.secret != "" {
		stamp, query := strconv.FormatInt(time.Now().UnixMilli(), 10), to.Query()
		query.Set("timestamp", stamp)
		query.Set("sign", mac(e.secret, stamp+"\n"+e.secret))
		to.RawQuery = query.Encode()
	}
	text := m.text(chat, func(text string) bool { return len(body(text)) <= dingTalkBodyBytes })
	return postToBot(ctx, &to, body(text), dingTalkBusy)
}

// sendWeCom signs nothing: the key in the URL is all that the service has.
func sendWeCom(ctx context.Context, e endpoint, m *message) error {
	mobiles, users := splitMobiles(e.people(m))
	if i := slices.Index(users, "all"); i >= 0 {
		users[i] = "@all"
	}
	text := m.text(chat, func(text string) bool { return len(text) <= weComTextBytes })
	return postToBot(ctx, e.url, encode(object{"msgtype": "text",
		"text": object{"content": text, "mentioned_list": users, "mentioned_mobile_list": mobiles}}), weComBusy)
}

func sendLark(ctx context.Context, e endpoint, m *message) error {
	tail := lineOf(e.people(m), `<at user_id="%[1]s">%[1]s</at>`)
	fields := object{"msg_type": "text"}
	if e.secret != "" {
		stamp := strconv.FormatInt(time.Now().Unix(), 10)
		fields["timestamp"], fields["sign"] = stamp, mac(stamp+"\n"+e.secret, "")
	}
	body := func(text string) []byte {
		fields["content"] = object{"text": text + tail}
		return encode(fields)
	}
	text := m.text(chat, func(text string) bool { return len(body(text)) <= larkBodyBytes })
	return postToBot(ctx, e.url, body(text), larkBusy)
}

// people returns whom to mention. Nobody is called to hear only that a concern is over.
func (e endpoint) people(m *message) []string {
	if m.test == "" && !slices.ContainsFunc(m.events, func(ev *event) bool { return ev.times > 0 }) {
		return nil
	}
	return slices.Clone(e.Mention)
}

func splitMobiles(people []string) (mobiles, users []string) {
	mobiles, users = []string{}, []string{}
	for _, p := range people {
		if tasklist.IsMobile(p) {
			mobiles = append(mobiles, p)
		} else {
			users = append(users, p)
		}
	}
	return mobiles, users
}

// lineOf returns a further line with each of the people in a format, or nothing.
func lineOf(people []string, format string) string {
	if len(people) == 0 {
		return ""
	}
	mentions := make([]string, len(people))
	for i, p := range people {
		mentions[i] = fmt.Sprintf(format, p)
	}
	return "\n\n" + strings.Join(mentions, " ")
}

func mac(key, text string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// postToBot goes by the code in the answer, since the bots report most errors with HTTP 200.
func postToBot(ctx context.Context, to *url.URL, body []byte, busy map[int]time.Duration) error {
	data, err := post(ctx, to, nil, body)
	var answer struct {
		ErrCode, Code *int
		ErrMsg, Msg   string
	}
	_ = json.Unmarshal(data, &answer)
	code := cmp.Or(answer.ErrCode, answer.Code)
	switch {
	case code == nil && err == nil:
		return &failure{text: "the answer is not a bot's; check the URL and the channel's type", refused: true}
	case code == nil || *code == 0:
		return err
	}
	wait, passes := busy[*code]
	if f, ok := errors.AsType[*failure](err); ok && !f.refused {
		wait, passes = max(wait, f.wait), true
	}
	return &failure{text: fmt.Sprintf("error %d: %s", *code, answer.ErrMsg+answer.Msg), refused: !passes, wait: wait}
}
