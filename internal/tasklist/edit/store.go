package edit

import (
	"context"
	"errors"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/pkg/nacos"
)

// store is where one text is kept.
type store interface {
	// read returns nothing for a text that does not exist.
	read(context.Context) ([]byte, error)
	// swap fails with nacos.ErrConflict unless the store has old.
	swap(ctx context.Context, old, text []byte) error
}

func (e *Editor) storeOf(s Source) store {
	if s.Path != "" {
		return file(s.Path)
	}
	return config{e.cfg.Nacos, s.Group, s.DataID}
}

type config struct {
	client        *nacos.Client
	group, dataID string
}

func (c config) read(ctx context.Context) ([]byte, error) {
	text, err := c.client.ReadConfig(ctx, c.group, c.dataID)
	if errors.Is(err, nacos.ErrNotFound) {
		return nil, nil
	}
	return text, err
}

func (c config) swap(ctx context.Context, old, text []byte) error {
	return c.client.CompareAndSwap(ctx, c.group, c.dataID, old, text)
}

// failure gives a store's error its code.
func failure(err error) error {
	if known, ok := errors.AsType[*apierror.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, nacos.ErrConflict):
		return apierror.Errorf(apierror.Conflict, "%v; read the list again, and make the edit on that", err)
	case errors.Is(err, nacosdriver.ErrTooLarge):
		return apierror.Errorf(apierror.TooLarge, "%v", err)
	case errors.Is(err, nacosdriver.ErrForbidden):
		return apierror.Errorf(apierror.Forbidden, "%v", err)
	default:
		return apierror.Errorf(apierror.Unavailable, "%v", err)
	}
}
