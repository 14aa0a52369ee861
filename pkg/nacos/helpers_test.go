package nacos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/nacos"
)

// patience is a deadline for a busy machine, not a measure of speed.
const patience = 90 * time.Second

// call is one call of a watch's function.
type call struct {
	value string // the content, or the instances' ports
	list  []nacos.Instance
	err   error
}

// feed records a watch's calls, and lets a test walk through them.
type feed struct {
	t    *testing.T
	stop func()

	mu    sync.Mutex
	calls []call
	read  int
}

func newFeed(t *testing.T, watch func(context.Context, func(call)) error) *feed {
	f := &feed{t: t}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- watch(ctx, func(c call) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.calls = append(f.calls, c)
		})
	}()
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("the watch ended with %v", err)
		}
	})
	t.Cleanup(f.stop)
	return f
}

func watchConfig(t *testing.T, client *nacos.Client, group, dataID string) *feed {
	return newFeed(t, func(ctx context.Context, record func(call)) error {
		return client.WatchConfig(ctx, group, dataID, func(content []byte, err error) {
			record(call{value: string(content), err: err})
		})
	})
}

// watchConfigs records each set as "id=content id=content", in order.
func watchConfigs(t *testing.T, client *nacos.Client, group, prefix string) *feed {
	return newFeed(t, func(ctx context.Context, record func(call)) error {
		return client.WatchConfigs(ctx, group, prefix, func(contents map[string][]byte, err error) {
			var pairs []string
			for _, id := range slices.Sorted(maps.Keys(contents)) {
				pairs = append(pairs, id+"="+string(contents[id]))
				clear(contents[id]) // the caller owns what it is given
			}
			record(call{value: strings.Join(pairs, " "), err: err})
		})
	})
}

// next reads the next call that has an answer from Nacos. A process that is short of processor time misses a ping, as
// while it decodes a large config, and then rightly reports Nacos as unreachable until the next one.
func (f *feed) next() call {
	f.t.Helper()
	seen := f.until("an answer", func(c call) bool { return !errors.Is(c.err, nacos.ErrUnreachable) })
	return seen[len(seen)-1]
}

func watchService(t *testing.T, client *nacos.Client, service string) *feed {
	return newFeed(t, func(ctx context.Context, record func(call)) error {
		return client.WatchService(ctx, service, func(list []nacos.Instance, err error) {
			var ports []string
			for _, instance := range list {
				ports = append(ports, fmt.Sprint(instance.Port))
			}
			record(call{value: strings.Join(ports, " "), list: list, err: err})
		})
	})
}

// unread returns the calls that neither it nor until has passed over.
func (f *feed) unread() []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := f.calls[f.read:]
	f.read = len(f.calls)
	return calls
}

// until reads on to the first call that matches, and returns all that it read.
func (f *feed) until(want string, match func(call) bool) []call {
	f.t.Helper()
	var seen []call
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		calls := f.unread()
		for i, c := range calls {
			if seen = append(seen, c); match(c) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.read -= len(calls) - i - 1
				return seen
			}
		}
	}
	for _, c := range seen[max(0, len(seen)-3):] {
		f.t.Logf("saw %.100q, %v", c.value, c.err)
	}
	f.t.Fatalf("never saw %.100s", want)
	return nil
}

// await reads on to a call with this value, and an error that is or wraps err.
func (f *feed) await(value string, err error) call {
	f.t.Helper()
	seen := f.until(fmt.Sprintf("%q, %v", value, err), func(c call) bool { return c.value == value && errors.Is(c.err, err) })
	return seen[len(seen)-1]
}

// publish outlasts a missed ping, as next does.
func publish(t *testing.T, client *nacos.Client, group, dataID, content string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := client.Publish(t.Context(), group, dataID, []byte(content))
		if err == nil {
			return
		}
		if !errors.Is(err, nacos.ErrUnreachable) || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// register returns a function that deregisters, and fails the test if it cannot.
func register(t *testing.T, client *nacos.Client, service string, instance nacos.Instance) func() {
	t.Helper()
	deregister, err := client.Register(t.Context(), service, instance)
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		if err := deregister(); err != nil {
			t.Fatal(err)
		}
	}
}

func connect(t *testing.T, config nacos.Config) *nacos.Client {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	client, err := nacos.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func connectError(t *testing.T, config nacos.Config) error {
	t.Helper()
	client, err := nacos.Connect(t.Context(), config)
	if err == nil {
		_ = client.Close()
		t.Fatal("Connect succeeded")
	}
	return err
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that mentions %q", err, part)
		}
	}
}

// logBuffer collects a logger's output.
type logBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *logBuffer) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: level}))
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
