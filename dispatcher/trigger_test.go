package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/testkit/nacostest"
)

func TestRequestsThatAreRefusedAtOnce(t *testing.T) {
	nested := func(n int) json.RawMessage { return json.RawMessage(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	now := time.Now()
	for want, r := range map[string]Request{
		"the limit is 1024":      {Key: strings.Repeat("k", maxKeyBytes+1)},
		"in the future":          {TriggerTime: now.Add(time.Millisecond)},
		"the ledger's retention": {TriggerTime: time.Unix(0, 0)},
		"unsupported type":       {Params: make(chan int)},
		"invalid character":      {Params: json.RawMessage("{nope}")},
		"not UTF-8":              {Params: json.RawMessage("\"\xff\"")},
		"more than 32 levels":    {Params: nested(maxParamsDepth + 1)},
		"limit of 65536 bytes":   {Params: strings.Repeat("x", limits.MaxParamsBytes-1)},
	} {
		if _, err := r.encode(now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for _, r := range []Request{{Key: strings.Repeat("k", maxKeyBytes)}, {TriggerTime: now}, {Params: nested(maxParamsDepth)},
		{Params: strings.Repeat("<", limits.MaxParamsBytes-2)}, {Params: json.Number("1e999")}} {
		if _, err := r.encode(now); err != nil {
			t.Errorf("at the limit: %v", err)
		}
	}
}

// The parts are stored, so a release that derived others would run a repeated request twice.
func TestKeysGiveStableParts(t *testing.T) {
	part := func(key string) string {
		request, err := Request{Key: key}.encode(time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return request.Part
	}
	for key, want := range map[string]string{
		"order-7":   "#manual-order-7",
		"订单7":       "#manual:9aec2d753706224dddca4a46657e4b78",
		"a#shard-1": "#manual:98df5d6996955ac49e556d6d96e21388",
	} {
		if got := part(key); got != want {
			t.Errorf("%q gives %s, want %s", key, got, want)
		}
	}
	if first := part(""); first == part("") {
		t.Errorf("two requests with no key both give %s", first)
	}
}

func TestTriggerNeverHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		fails := func(ctx context.Context, d *Dispatcher, id, want string, within time.Duration) error {
			t.Helper()
			began := time.Now()
			batchID, err := d.Trigger(ctx, Request{TaskID: id})
			if batchID != "" || err == nil || !strings.Contains(err.Error(), want) || time.Since(began) > within {
				t.Errorf("got %q and %v after %s, want an error with %q within %s", batchID, err, time.Since(began), want, within)
			}
			return err
		}
		idle, err := New(Config{Env: "test", Secret: testSecret, Nacos: server.Client(t)})
		if err != nil {
			t.Fatal(err)
		}
		_ = fails(t.Context(), idle, "one", "Run has not been called", askPatience)

		d := start(t, Config{Nacos: server.Client(t)})
		_ = fails(t.Context(), d.Dispatcher, "one", "no task list yet", askPatience)

		time.AfterFunc(time.Second, func() { publish(t, server, taskList("taskId: one", "taskId: cast, mode: broadcast")) })
		_ = fails(t.Context(), d.Dispatcher, "one", "its service has no instance", askPatience)
		_ = fails(t.Context(), d.Dispatcher, "cast", "only on its schedule", 0)
		if err := fails(t.Context(), d.Dispatcher, "nope", `"nope"`, 0); !errors.Is(err, ErrUnknownTask) {
			t.Errorf("%v is not ErrUnknownTask", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := fails(ctx, d.Dispatcher, "one", "", time.Second); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v is not the context's error", err)
		}

		time.AfterFunc(time.Second, d.stop)
		_ = fails(t.Context(), d.Dispatcher, "one", "has stopped", time.Second)
		_ = fails(t.Context(), d.Dispatcher, "one", "has stopped", 0)
	})
}

func TestTaskShowsItsNextInstantAndItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		publish(t, server, taskList("taskId: one, cron: '@hourly'"))
		d := start(t, Config{Nacos: server.Client(t)})
		got, err := d.Task(t.Context(), "one")
		if err != nil || !got.Next.Equal(time.Now().Truncate(time.Hour).Add(time.Hour)) || got.Waiting != "its service has no instance" {
			t.Errorf("got %+v, %v", got, err)
		}
		if _, err := d.Task(t.Context(), "nope"); !errors.Is(err, ErrUnknownTask) {
			t.Errorf("%v is not ErrUnknownTask", err)
		}
	})
}
