package dispatcher_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/pkg/protocol"
)

// A task file and a fixed URL stand in for Nacos here. With Nacos the config is only Env, Secret and Nacos.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	// An executor that has only the trigger route, and ends the example at its first run.
	var first sync.Once
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+protocol.TriggerPath, func(w http.ResponseWriter, r *http.Request) {
		var trigger protocol.Trigger
		if err := json.NewDecoder(r.Body).Decode(&trigger); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		first.Do(func() { fmt.Println(trigger.TaskID, "calls", trigger.ExecutorMethod) })
		fmt.Fprint(w, `{"status": "success"}`)
		stop()
	})
	executor := httptest.NewServer(routes)
	defer executor.Close()

	disp, err := dispatcher.New(dispatcher.Config{
		Env:       "dev",
		Secret:    "shared with the executors",
		TaskFile:  "testdata/example.yaml",
		Executors: map[string][]string{"task-executor": {executor.URL}},
		Logger:    slog.New(slog.DiscardHandler),
	})
	if err == nil {
		err = disp.Run(ctx) // a service would run this in a goroutine
	}
	if err != nil {
		log.Print(err)
	}
	// Output: order_timeout_close calls closeTimeoutOrder
}
