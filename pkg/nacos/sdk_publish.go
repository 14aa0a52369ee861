package nacos

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

// noContent is a checksum that no config has. Nacos takes an empty one for "whatever it holds".
const noContent = "00000000000000000000000000000000"

// configTypes gives the console the right editor; without a type it shows plain text.
var configTypes = map[string]string{".yaml": "yaml", ".yml": "yaml", ".json": "json"}

func (d *sdkDriver) Publish(ctx context.Context, key nacosdriver.Key, content []byte) error {
	kept, _ := d.describe(ctx, key)
	return d.publish(ctx, key, "", content, kept)
}

func (d *sdkDriver) Swap(ctx context.Context, key nacosdriver.Key, base string, content []byte) (nacosdriver.Witness, error) {
	kept, recordsErr := d.describe(ctx, key)
	var since int64
	if !errors.Is(recordsErr, ErrUnreachable) {
		since, recordsErr = d.lastRevision(ctx, key)
	}
	witness := func(ctx context.Context) (bool, error) {
		if recordsErr != nil {
			return false, recordsErr
		}
		return d.hasHeld(ctx, key, nacosdriver.Digest(content), since)
	}
	return witness, d.publish(ctx, key, cmp.Or(base, noContent), content, kept)
}

// publish sends the attributes that the config has, since Nacos resets those that are left out.
func (d *sdkDriver) publish(ctx context.Context, key nacosdriver.Key, base string, content []byte, kept record) error {
	if kept.MD5 == "" { // without its record, a query still tells the type
		answer, err := d.query(ctx, key)
		if kept.Type = answer.ContentType; err != nil && !errors.Is(err, errForbidden) {
			return err
		}
	}
	attributes := map[string]string{
		"type": cmp.Or(kept.Type, configTypes[path.Ext(key.Name)]), "desc": kept.Desc, "config_tags": kept.ConfigTags,
		"appName": kept.AppName, "use": kept.Use, "effect": kept.Effect, "schema": kept.Schema,
	}
	// A standalone Nacos's embedded database loses a lock among concurrent writes.
	return retry(ctx, http.StatusInternalServerError, func() error {
		request := rpc_request.NewConfigPublishRequest(key.Group, key.Name, string(d.namespace), string(content), base)
		for name, value := range attributes {
			if value != "" {
				request.AdditionMap[name] = value
			}
		}
		_, err := d.request(ctx, request)
		if r, ok := errors.AsType[*refusal](err); ok && strings.Contains(strings.ToLower(r.message), "cas publish fail") {
			return ErrConflict
		}
		return err
	})
}
