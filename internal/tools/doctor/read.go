package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

// Reading is one task list as it stands. Err says why it could not be read or parsed; List then has only its Source
// and, if it was read, its one problem.
type Reading struct {
	List tasklist.List
	Err  error
}

// ReadLists reads once each list that a dispatcher with this config would follow, in its order. The lists are not
// linked. The environment's own list is left out if it is optional and does not exist. It returns when ctx ends.
func ReadLists(ctx context.Context, c dispatcher.Config) []Reading {
	own := "schedule-tasks-" + c.Env + ".yaml"
	reads := []func() Reading{func() Reading { return readDataID(ctx, c, own) }}
	if c.TaskFile != "" {
		reads[0] = func() Reading { return readFile(ctx, c.TaskFile) }
	}
	for _, dataID := range slices.Compact(slices.Sorted(slices.Values(c.DataIDs))) {
		if dataID != own || c.TaskFile != "" {
			reads = append(reads, func() Reading { return readDataID(ctx, c, dataID) })
		}
	}
	if c.App != "" {
		reads = append(reads, func() Reading { return readApp(ctx, c) })
	}
	readings := make([]Reading, len(reads))
	var all sync.WaitGroup
	for i, read := range reads {
		all.Go(func() { readings[i] = read() })
	}
	all.Wait()
	if c.App != "" && errors.Is(readings[0].Err, nacos.ErrNotFound) {
		return readings[1:]
	}
	return readings
}

func parsed(source string, content []byte, err error) Reading {
	if err != nil {
		return Reading{List: tasklist.List{Source: source, Partial: true}, Err: err}
	}
	list, err := tasklist.Parse(source, content)
	return Reading{List: list, Err: err}
}

func readFile(ctx context.Context, path string) Reading {
	content, err := first(ctx, path, func(_ context.Context, answer func([]byte, error)) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		answer(io.ReadAll(io.LimitReader(file, tasklist.MaxListBytes+1)))
		return nil
	})
	return parsed(path, content, err)
}

func readDataID(ctx context.Context, c dispatcher.Config, dataID string) Reading {
	content, err := c.Nacos.ReadConfig(ctx, c.Group, dataID)
	return parsed(dataID, content, err)
}

func readApp(ctx context.Context, c dispatcher.Config) Reading {
	prefix := tasklist.ConfigPrefix + c.App + "."
	contents, err := first(ctx, prefix+"*", func(ctx context.Context, answer func(map[string][]byte, error)) error {
		return c.Nacos.WatchConfigs(ctx, tasklist.ConfigGroup, prefix, answer)
	})
	if err != nil {
		return parsed(prefix+"*", nil, err)
	}
	configs := make([]tasklist.List, 0, len(contents))
	for dataID, content := range contents {
		config, _ := tasklist.ParseConfig(c.App, dataID, content) // the error is among its problems
		configs = append(configs, config)
	}
	return Reading{List: tasklist.Combine(prefix+"*", configs)}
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
