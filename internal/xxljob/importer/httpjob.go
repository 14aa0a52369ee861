package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/tasklist/handlerfile"
)

// httpHandler is the sample handler that calls the URL in its parameter.
const httpHandler = "httpJobHandler"

// request is that parameter.
type request struct {
	URL, Method, ContentType, Data, Auth string
	Headers, Cookies, Form               map[string]string
}

// parseRequest reads the three forms that the sample has had: a URL alone, lines of "key: value", and JSON. No error
// quotes the text.
func parseRequest(param string) (r request, err error) {
	switch text := strings.TrimSpace(param); {
	case strings.HasPrefix(text, "{"):
		if json.Unmarshal([]byte(text), &r) != nil {
			return r, errors.New("its parameter is not JSON with the fields of httpJobHandler")
		}
		r.Method = cmp.Or(strings.TrimSpace(r.Method), http.MethodPost)
	case strings.HasPrefix(strings.ToLower(text), "http") && !strings.Contains(text, "\n"):
		r.URL, r.Method = text, http.MethodGet
	default:
		fields := map[string]*string{"url": &r.URL, "method": &r.Method, "data": &r.Data}
		for line := range strings.Lines(param) {
			if key, value, _ := strings.Cut(line, ":"); fields[key] != nil {
				*fields[key] = strings.TrimSpace(value)
			}
		}
	}
	if r.URL, r.Method = strings.TrimSpace(r.URL), strings.ToUpper(r.Method); r.URL == "" || r.Method == "" {
		return r, errors.New("its parameter lacks a url or a method")
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		r.Data = ""
	}
	return r, nil
}

func (e *entry) call(hide bool) (a agentEntry, err error) {
	r, err := parseRequest(e.param)
	if err != nil {
		return a, err
	}
	var body bytes.Buffer
	switch data := strings.TrimSpace(r.Data); {
	case len(r.Form) > 0, data != "" && (json.Compact(&body, []byte(data)) != nil || !strings.Contains(cmp.Or(r.ContentType, "json"), "json")):
		return a, errors.New("it sends a body that is not JSON")
	case data == "":
		a.advice = "Remove the task's params."
	case hide:
		a.advice = "Make the task's params the JSON that is now their data."
	default:
		a.advice = "Give the task params: " + body.String()
	}
	if e.task.Timeout == 0 { // the sample has a timeout of its own
		a.advice = "Set a timeoutMs. " + a.advice
	}
	a.HTTP = &handlerfile.Call{Method: r.Method, URL: r.URL, Headers: map[string]handlerfile.Template{}}
	for name, text := range r.headers() {
		a.HTTP.Headers[name] = e.value(name, text, hide)
	}
	if hide {
		a.url = withoutSecrets(r.URL)
	}
	return a, nil
}

func (r request) headers() map[string]string {
	all := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		all[http.CanonicalHeaderKey(name)] = r.Headers[name]
	}
	var cookies []string
	for _, name := range slices.Sorted(maps.Keys(r.Cookies)) {
		cookies = append(cookies, name+"="+r.Cookies[name])
	}
	if len(cookies) > 0 {
		all["Cookie"] = strings.Join(cookies, "; ")
	}
	if r.Auth != "" {
		all["Authorization"] = r.Auth
	}
	return all
}

// plainSegment is a word or a short number. A chat bot has its token in the path.
var plainSegment = regexp.MustCompile(`^([\pL_.-]{0,23}|[\pL\pN_.-]{1,8})$`)

// withoutSecrets has placeholders for the query, and for each part of the path that is not plain.
func withoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "${URL}"
	}
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		if !plainSegment.MatchString(segment) {
			segments[i] = "${PATH}"
		}
	}
	shown := u.Scheme + "://" + u.Host + strings.Join(segments, "/")
	if u.RawQuery != "" {
		shown += "?${QUERY}"
	}
	return shown
}
