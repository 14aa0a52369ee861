package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/phrase"
)

// versionHeader is on every answer, so that a client can tell ours from those of another server.
const versionHeader = "Nacron-Api"

// NewHandler serves the routes under [Prefix]. Whoever mounts it strips what comes before that.
// language, which may be nil, chooses the language of a request's refusal.
func NewHandler(service Service, access Access, language func(*http.Request) phrase.Catalogue) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set(versionHeader, "1")
		header.Set("Content-Type", "application/json; charset=utf-8")
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")

		var body []byte
		answer, err := serve(service, access, header, r)
		if err == nil {
			body, err = json.Marshal(answer)
		}
		if err != nil {
			var catalogue phrase.Catalogue
			if language != nil {
				catalogue = language(r)
			}
			refusal := Worded(err, catalogue)
			if refusal.Code == Unauthorized {
				header.Set("WWW-Authenticate", `Bearer realm="nacron"`)
			}
			w.WriteHeader(refusal.HTTPStatus())
			body, _ = json.Marshal(refusal) // two strings cannot fail
		}
		_, _ = w.Write(append(body, '\n')) // fails only if the caller has gone
	})
}

func serve(service Service, access Access, header http.Header, r *http.Request) (any, error) {
	user, err := access.Identify(r)
	if err != nil {
		return nil, err
	}
	name, ours := strings.CutPrefix(r.URL.Path, Prefix)
	route, known := routes[name]
	switch {
	case !ours || !known:
		return nil, Errorf(NotFound, "there is no route %.200q", r.URL.Path)
	case r.Method != route.method:
		header.Set("Allow", route.method)
		return nil, Errorf(Invalid, "%s takes %s, not %.20s", Prefix+name, route.method, r.Method)
	case r.Method == http.MethodPost && !user.CanWrite && access.HasTokens():
		return nil, Errorf(Forbidden, "this needs the write token, and yours is the read token")
	case r.Method == http.MethodPost && !user.CanWrite:
		return nil, Errorf(Forbidden, "%s may read, but not write", user.Name)
	}
	if err := RequireSameOrigin(r); err != nil {
		return nil, err
	}
	return route.call(service, r.WithContext(WithUser(r.Context(), user)))
}

func decodeBody(r *http.Request, limit int64, into any) *Error {
	// No form can send this type, and no script can send it to another site without our consent.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return Errorf(Invalid, `send the header "Content-Type: application/json"`)
	}
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return Errorf(Invalid, "the body cannot be read: %v", err)
	case int64(len(data)) > limit:
		return tooLarge(limit)
	case !utf8.Valid(data): // the decoder would replace such bytes without a word
		return Errorf(Invalid, "the body is not UTF-8")
	case !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return Errorf(Invalid, "the body must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return Errorf(Invalid, "the field %q must be of type %s, not %.40s", wrong.Field, wrong.Type, wrong.Value)
		}
		return Errorf(Invalid, "the body cannot be read: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return Errorf(Invalid, "the body goes on after its JSON object")
	}
	return nil
}

func tooLarge(limit int64) *Error {
	return Errorf(TooLarge, "the request is over this route's limit of %d MiB", limit>>20)
}
