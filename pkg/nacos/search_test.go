package nacos

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func searcher(ss servers) *webAPI {
	return &webAPI{servers: ss, client: newWebClient(nil), account: account{login: &login{}}}
}

// smallPages plays a Nacos 2 that gives two rows a page, of whatever list returns for that page.
func smallPages(t *testing.T, list func(page int) []string) servers {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/nacos/v1/cs/configs" {
			http.NotFound(w, r)
			return
		}
		page, _ := strconv.Atoi(r.FormValue("pageNo"))
		ids := list(page)
		var rows []string
		for _, id := range ids[min(2*page-2, len(ids)):min(2*page, len(ids))] {
			rows = append(rows, fmt.Sprintf(`{"dataId":%q,"group":"G"}`, id))
		}
		fmt.Fprintf(w, `{"totalCount":%d,"pageItems":[%s]}`, len(ids), strings.Join(rows, ","))
	})
}

func TestSearchSkipsNoRowWhenPagesShift(t *testing.T) {
	before := []string{"a", "b", "c", "d", "e"}
	for name, after := range map[string][]string{
		"no change":                      before,
		"a deletion":                     {"b", "c", "d", "e"},
		"an insertion":                   {"0", "a", "b", "c", "d", "e"},
		"an insertion, and a deletion":   {"0", "a", "b", "c", "d"},
		"a deletion, and two at the end": {"b", "c", "d", "e", "f", "g"},
	} {
		ids := before
		found, err := searcher(smallPages(t, func(page int) []string {
			if page == 2 {
				ids = after
			}
			return ids
		})).SearchConfigs(t.Context(), "G", "")
		var got []string
		for _, key := range found {
			got = append(got, key.Name)
		}
		if err != nil || !slices.Equal(got, after) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, after)
		}
	}
	restless := smallPages(t, func(page int) []string { return before[page%2:] })
	if found, err := searcher(restless).SearchConfigs(t.Context(), "G", ""); found != nil || !errors.Is(err, errRacingSearch) {
		t.Errorf("pages that never agree: got %v, %v", found, err)
	}
}

func TestFailedSearchIsNoEmptyList(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{200, "<html>", "other than a list"},
		{200, `{"code":30000,"message":"server error","data":null}`, "other than a list"},
		{200, `{"totalCount":2,"pageItems":[`, "other than a list"},
		{200, `{"totalCount":2,"pageItems":[]}`, "kept changing"},
		{200, `{"data":{"totalCount":2001,"pageItems":[]}}`, "more than 2000"},
		{200, strings.Repeat(" ", maxWebReply+1), "more than 16 MiB"},
		{403, "", "requires a login"},
		{404, "", "offers no search"},
		{500, "", "code 500"},
		{503, "", "cannot reach"},
	} {
		found, err := searcher(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})).SearchConfigs(t.Context(), "G", "")
		if found != nil || err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("HTTP %d %.50q: got %v, %v; want %q", test.status, test.body, found, err, test.want)
		}
	}
}

func TestSearchStaysWithTheNodeThatAnswers(t *testing.T) {
	asked := make(chan bool, 10)
	down := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		asked <- true
		w.WriteHeader(http.StatusBadGateway)
	})
	d := searcher(append(down, smallPages(t, func(int) []string { return []string{"a"} })...))
	for range 3 {
		if count, err := d.CountConfigs(t.Context(), "G", ""); count != 1 || err != nil {
			t.Fatalf("got %d, %v", count, err)
		}
	}
	if len(asked) != 1 {
		t.Errorf("the node that is down was asked %d times", len(asked))
	}
}
