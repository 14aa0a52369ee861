package nacos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

var searchRoutes = routes{"/v3/admin/cs/config/list", "/v1/cs/configs"}

var errRacingSearch = errors.New("the configs kept changing while Nacos listed them")

type searchPage struct {
	Total *int        `json:"totalCount"`
	Rows  []searchRow `json:"pageItems"`
}

// searchRow has the fields of both versions. The namespace only tells rows apart.
type searchRow struct{ DataID, Group, GroupName, Tenant, NamespaceID, MD5, Content string }

func (w *webAPI) CountConfigs(ctx context.Context, group, prefix string) (int, error) {
	page, err := w.search(ctx, group, prefix, 1, 1)
	if err != nil {
		return 0, err
	}
	return *page.Total, nil
}

func (w *webAPI) SearchConfigs(ctx context.Context, group, prefix string) (found []nacosdriver.Listed, err error) {
	for range 3 {
		if found, err = w.searchPages(ctx, group, prefix); !errors.Is(err, errRacingSearch) {
			break
		}
	}
	return found, err
}

// searchPages asks for everything as one page, which is one query and so skips no
// row. If the server gives less, the further pages must agree with the first.
func (w *webAPI) searchPages(ctx context.Context, group, prefix string) (found []nacosdriver.Listed, err error) {
	seen := map[searchRow]bool{}
	size, total := maxSetConfigs+1, 0
	for number := 1; number == 1 || len(found) < total; number++ {
		page, err := w.search(ctx, group, prefix, number, size)
		if err != nil {
			return nil, err
		}
		if number == 1 {
			size, total = len(page.Rows), *page.Total
		}
		if max(size, total) > maxSetConfigs {
			return nil, errTooManyConfigs
		}
		if *page.Total != total || len(page.Rows) == 0 && total > 0 {
			return nil, errRacingSearch
		}
		for _, row := range page.Rows {
			digest := cmp.Or(row.MD5, nacosdriver.Digest([]byte(row.Content)))
			if row.MD5, row.Content = "", ""; seen[row] {
				return nil, errRacingSearch
			}
			seen[row] = true
			found = append(found, nacosdriver.Listed{Key: nacosdriver.Key{Group: cmp.Or(row.GroupName, row.Group), Name: row.DataID}, Digest: digest})
		}
	}
	return found, nil
}

// search fetches one page.
func (w *webAPI) search(ctx context.Context, group, prefix string, number, size int) (searchPage, error) {
	s, body, err := w.get(ctx, searchRoutes, "list configs", group, url.Values{
		"search": {"blur"}, "dataId": {prefix + "*"}, "pageNo": {strconv.Itoa(number)}, "pageSize": {strconv.Itoa(size)},
	})
	switch {
	case errors.Is(err, errLongReply):
		return searchPage{}, errSetTooLarge
	case errors.Is(err, errNoRoute):
		return searchPage{}, fmt.Errorf("%s offers no search for configs: check the context path, and let GET %s (Nacos 3) or %s (Nacos 2) through to it",
			s, s.Route(searchRoutes[0]), s.Route(searchRoutes[1]))
	case err != nil:
		return searchPage{}, err
	}
	return parseSearchPage(s, body)
}

// parseSearchPage insists on a count, so that no other answer passes for an empty list.
func parseSearchPage(s server, body []byte) (searchPage, error) {
	var reply struct {
		searchPage             // Nacos 2
		Data       *searchPage // Nacos 3
	}
	err := json.Unmarshal(body, &reply)
	page := cmp.Or(reply.Data, &reply.searchPage)
	if err != nil || page.Total == nil {
		return searchPage{}, fmt.Errorf("%s answered a search with something other than a list of configs: check that this is Nacos's main port", s)
	}
	return *page, nil
}
