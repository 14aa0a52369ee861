package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/pkg/nacos"
)

// reading is one task list as it stands. Err says why it could not be read or parsed; List then has only its Source
// and, if it was read, its one problem.
type reading struct {
	List tasklist.List
	Err  error
}

// readLists reads once each list that a dispatcher with this config would follow, in its order. The lists are not
// linked. The environment's own list is left out if it is optional and does not exist. It returns when ctx ends.
func (e *exam) readLists(ctx context.Context) []reading {
	readings := make([]reading, len(e.sources))
	var all sync.WaitGroup
	for i, s := range e.sources {
		all.Go(func() { readings[i] = readList(ctx, e.Dispatcher.Nacos, s.Place) })
	}
	all.Wait()
	if e.Dispatcher.App != "" && errors.Is(readings[0].Err, nacos.ErrNotFound) {
		return readings[1:]
	}
	return readings
}

func readList(ctx context.Context, client *nacos.Client, place edit.Source) (r reading) {
	var content []byte
	switch {
	case place.App != "":
		r.List, r.Err = readApp(ctx, client, place)
	case place.Path != "":
		content, r.Err = first(ctx, place.Path, func(_ context.Context, answer func([]byte, error)) error {
			answer(source.ReadFile(place.Path))
			return nil
		})
	default:
		content, r.Err = client.ReadConfig(ctx, place.Group, place.DataID)
	}
	if r.Err != nil {
		r.List = tasklist.List{Source: place.Name, Partial: true}
	} else if place.App == "" {
		r.List, r.Err = tasklist.Parse(place.Name, content)
	}
	return r
}

func readApp(ctx context.Context, client *nacos.Client, place edit.Source) (tasklist.List, error) {
	contents, err := first(ctx, place.Name, func(ctx context.Context, answer func(map[string][]byte, error)) error {
		return client.WatchConfigs(ctx, tasklist.ConfigGroup, strings.TrimSuffix(place.Name, "*"), answer)
	})
	configs := make([]tasklist.List, 0, len(contents))
	for dataID, content := range contents {
		config, _ := tasklist.ParseConfig(place.App, dataID, content) // the error is among its problems
		configs = append(configs, config)
	}
	return tasklist.Combine(place.Name, configs), err
}

// first returns a watch's first answer. It does not wait for the watch to end, which a silent server may delay.
func first[T any](ctx context.Context, what string, watch func(context.Context, func(T, error)) error) (none T, _ error) {
	type answer struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, 1)
	offer := func(value T, err error) {
		select {
		case answers <- answer{value, err}:
		default:
		}
	}
	go func() {
		if err := watch(ctx, offer); err != nil {
			offer(*new(T), err)
		}
	}()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		return none, fmt.Errorf("reading %s: no answer in time (%w)", what, ctx.Err())
	}
}
