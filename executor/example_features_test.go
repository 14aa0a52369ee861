package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// A handler takes its params as a struct. Params that do not fit it fail the attempt before it is called.
func ExampleWithParams() {
	type params struct {
		OlderThanMinutes int `json:"olderThanMinutes"`
	}
	closeOrders := executor.WithParams(func(_ context.Context, _ executor.Run, _ *gorm.DB, p params) error {
		fmt.Println("closing orders older than", p.OlderThanMinutes, "minutes")
		return nil
	})

	// exec.Handle("closeTimeoutOrder", closeOrders) would have it called like this:
	for _, given := range []string{`{"olderThanMinutes": 30}`, `{"olderThanMinutes": "half an hour"}`} {
		if err := closeOrders(context.Background(), executor.Run{Params: json.RawMessage(given)}, nil); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// closing orders older than 30 minutes
	// params.olderThanMinutes: the handler takes int, and the task gives string
}

func ExampleWithParamsWithoutTx() {
	type params struct {
		To []string `json:"to"`
	}
	mail := executor.WithParamsWithoutTx(func(_ context.Context, _ executor.Run, p params) error {
		fmt.Println("mailing", p.To)
		return nil
	})

	// exec.HandleWithoutTx("mailReport", mail) would have it called like this:
	for _, given := range []string{`{"to": ["sales"]}`, `{"to": ["sales", 7]}`} {
		if err := mail(context.Background(), executor.Run{Params: json.RawMessage(given)}); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// mailing [sales]
	// params.to[1]: the handler takes string, and the task gives number
}

// An executor with no database runs broadcasts, here for a dispatcher in its own process.
func ExampleExecutor_Local() {
	exec, err := executor.New(executor.Config{Env: "prod", Service: "shop", BroadcastOnly: true, LocalOnly: true,
		Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		panic(err)
	}
	refreshes := 0
	exec.HandleWithoutTx("refreshCache", func(context.Context, executor.Run) error {
		refreshes++
		return nil
	})
	stop := runInBackground(exec)

	link := exec.Local()
	fmt.Println("ready:", link.Info().Ready)
	run := runOf("refresh", "refreshCache", time.Now().UnixMilli())
	run.Broadcast = true
	for range 2 { // a standby dispatcher repeats it
		var answer protocol.Answer
		if answer, err = link.Trigger(context.Background(), run); err != nil {
			panic(err)
		}
		fmt.Println(answer.Status)
	}
	stop()
	fmt.Println("refreshes:", refreshes)
	// Output:
	// ready: true
	// running
	// duplicated
	// refreshes: 1
}
