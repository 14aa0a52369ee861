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

// maxRevisions is how many writes may overtake one swap before its history is too long to search.
const maxRevisions = 100

// These routes read Nacos's database, so they are never behind a write.
var (
	configRoutes   = routes{"/v3/admin/cs/config", "/v1/cs/configs"}
	historyRoutes  = routes{"/v3/admin/cs/history/list", "/v1/cs/history"}
	revisionRoutes = routes{"/v3/admin/cs/history", "/v1/cs/history"}
)

// record is a config's row, or a row of its history, which holds the content that a write replaced.
type record struct {
	ID           json.Number
	MD5, Content string
	// ModifyTime is a number in a config's row, and may be a text in its history.
	ModifyTime                                           any
	Type, Desc, ConfigTags, AppName, Use, Effect, Schema string
}

func (w *webAPI) StoredConfig(ctx context.Context, key nacosdriver.Key) (nacosdriver.Config, error) {
	row, err := w.describe(ctx, key)
	if err != nil {
		return nacosdriver.Config{}, err
	}
	if row.MD5 != nacosdriver.Digest([]byte(row.Content)) {
		return nacosdriver.Config{}, errors.New("the config's record does not match its checksum")
	}
	storedAt, _ := row.ModifyTime.(float64)
	return nacosdriver.Config{Content: []byte(row.Content), StoredAt: int64(storedAt)}, nil
}

// describe returns no MD5 for a missing config.
func (w *webAPI) describe(ctx context.Context, key nacosdriver.Key) (record, error) {
	return readRecord[record](ctx, w, configRoutes, key, url.Values{"show": {"all"}})
}

// revisions returns the newest rows of a config's history, without their contents.
func (w *webAPI) revisions(ctx context.Context, key nacosdriver.Key, count int) ([]record, error) {
	page, err := readRecord[struct {
		TotalCount *int
		PageItems  []record
	}](ctx, w, historyRoutes, key, url.Values{"search": {"accurate"}, "pageNo": {"1"}, "pageSize": {strconv.Itoa(count)}})
	if err == nil && page.TotalCount == nil {
		err = errors.New("the answer is not a config's history")
	}
	return page.PageItems, err
}

func (w *webAPI) lastRevision(ctx context.Context, key nacosdriver.Key) (int64, error) {
	rows, err := w.revisions(ctx, key, 1)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0].ID.Int64()
}

// hasHeld reports whether a config has the digest, or had it after the revision since. Older revisions do not count,
// since a list often returns to an earlier text. A content moves from the row to the history, so they are read in that order.
func (w *webAPI) hasHeld(ctx context.Context, key nacosdriver.Key, digest string, since int64) (bool, error) {
	present, err := w.describe(ctx, key)
	if present.MD5 == digest || err != nil && !errors.Is(err, errNoRoute) {
		return err == nil, err
	}
	rows, err := w.revisions(ctx, key, maxRevisions)
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		if id, err := row.ID.Int64(); err != nil || id <= since {
			return false, err
		}
		if row.MD5 == "" {
			if row, err = readRecord[record](ctx, w, revisionRoutes, key, url.Values{"nid": {row.ID.String()}}); err != nil {
				return false, err
			}
		}
		if row.MD5 == digest {
			return true, nil
		}
	}
	if len(rows) == maxRevisions {
		return false, fmt.Errorf("%d or more writes have followed", maxRevisions)
	}
	return false, nil
}

func readRecord[T any](ctx context.Context, w *webAPI, r routes, key nacosdriver.Key, query url.Values) (found T, err error) {
	query.Set("dataId", key.Name)
	_, body, err := w.get(ctx, r, "read a config's records", key.Group, query)
	if err != nil || len(body) == 0 {
		return found, err
	}
	var wrapped struct { // Nacos 3
		Code *int
		Data *T
	}
	if err = json.Unmarshal(body, &wrapped); err == nil && wrapped.Data == nil {
		err = json.Unmarshal(body, &found)
	}
	if err != nil || wrapped.Code != nil && wrapped.Data == nil {
		return found, errors.New("the answer is not a config's record")
	}
	return *cmp.Or(wrapped.Data, &found), nil
}
