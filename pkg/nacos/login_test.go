package nacos

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// answer is to a login at the old route and at the new one, as "status body".
type answer [2]string

const masked = `500 {"message":"Handle API Compatibility failed, please see log for detail."}`

var (
	granting      = answer{`200 {"accessToken":"t","tokenTtl":18000}`}
	refusing2     = answer{`403 unknown user!`, `404 `}
	starting2     = answer{`500 caused: User me not found;`, `404 `}
	refusing3     = answer{masked, `500 {"message":"No message available"}`}
	starting3     = answer{masked, `403 {"message":"Access Denied"}`}
	withoutItsDB3 = answer{masked, `500 {"message":"Failed to obtain JDBC Connection"}`}
)

func loginAt(nodes ...*answer) *login {
	l := &login{username: "me"}
	for i := range nodes {
		l.servers = append(l.servers, server{Host: "nacos.test", Port: i})
	}
	l.web = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		a, w := nodes[r.URL.Port()[0]-'0'], httptest.NewRecorder()
		reply := a[strings.Count(r.URL.Path, "/v3/")]
		_, _ = fmt.Sscan(reply, &w.Code)
		w.Body.WriteString(reply[4:])
		return w.Result(), nil
	})}
	return l
}

func TestOnlyARefusalIsAWrongPassword(t *testing.T) {
	for _, test := range []struct {
		nodes        []*answer
		first, later error
	}{
		{[]*answer{&starting2, &granting}, nil, nil},
		{[]*answer{&starting3, &withoutItsDB3, &granting}, nil, nil},
		{[]*answer{&refusing3, &granting}, nil, nil},
		{[]*answer{&withoutItsDB3}, ErrUnreachable, ErrUnreachable},
		{[]*answer{&starting2}, ErrUnreachable, ErrLogin},
		{[]*answer{&starting3, &withoutItsDB3}, ErrUnreachable, ErrLogin},
		{[]*answer{&starting2, &refusing2}, ErrLogin, ErrLogin},
		{[]*answer{&refusing3, &starting3}, ErrLogin, ErrLogin},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := loginAt(test.nodes...)
			_, first := l.renew(t.Context())
			time.Sleep(usersLoadIn + time.Second)
			if _, later := l.renew(t.Context()); !errors.Is(first, test.first) || !errors.Is(later, test.later) {
				t.Errorf("%v: got %v and later %v; want %v and %v", test.nodes, first, later, test.first, test.later)
			}
		})
	}
}

func TestAChangedPasswordShowsLongBeforeTheTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := granting
		l := loginAt(&node)
		if _, err := l.renew(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			node answer
			want error
		}{{withoutItsDB3, nil}, {refusing3, ErrLogin}, {withoutItsDB3, ErrLogin}, {granting, nil}} {
			node = step.node
			time.Sleep(loginEvery + time.Second)
			token := l.current()
			if synctest.Wait(); token != "t" || !errors.Is(l.refusal(), step.want) {
				t.Errorf("after %v the token is %q and the refusal %v", node, token, l.refusal())
			}
		}
	})
}

func TestTheTokenStaysOutOfTheURLWhereAHeaderWorks(t *testing.T) {
	d := searcher(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.RawQuery, "s3cret"):
			t.Errorf("the token is in %s", r.URL)
		case r.URL.Path != "/nacos/v1/cs/configs":
			http.NotFound(w, r)
		case r.Header.Get("Authorization") != "Bearer s3cret" || r.FormValue("group") != "G":
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprint(w, `{"totalCount":7}`)
		}
	}))
	d.login.token = "s3cret"
	if count, err := d.CountConfigs(t.Context(), "G", ""); count != 7 || err != nil {
		t.Errorf("got %d, %v", count, err)
	}
	if _, err := d.CountConfigs(t.Context(), "FORBIDDEN", ""); err == nil {
		t.Error("a refusal passed")
	}
}
