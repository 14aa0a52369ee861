package nacos_test

import (
	"context"
	"log"
	"os"

	"github.com/nacron/nacron/pkg/nacos"
)

func ExampleConnect() {
	ctx := context.Background()
	nc, err := nacos.Connect(ctx, nacos.Config{
		Addr:      "127.0.0.1:8848",
		Namespace: "prod",
		Username:  "scheduler",
		Password:  os.Getenv("NACOS_PASSWORD"),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()

	if err := nc.Publish(ctx, "", "schedule-tasks-prod.yaml", []byte("tasks: []\n")); err != nil {
		log.Print(err)
	}
}

func ExampleClient_WatchConfigs() {
	ctx := context.Background()
	nc, err := nacos.Connect(ctx, nacos.Config{Addr: "127.0.0.1:8848"})
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()

	err = nc.WatchConfigs(ctx, "SCHEDULER_GROUP", "scheduler.orders.", func(contents map[string][]byte, err error) {
		if err != nil {
			log.Print("keeping the last set: ", err)
			return
		}
		log.Print(len(contents), " configs")
	})
	if err != nil {
		log.Print(err)
	}
}
