package task_test

import (
	"fmt"
	"log"

	"github.com/nacron/nacron/pkg/task"
)

func ExampleParse() {
	list, err := task.Parse("tasks.yaml", []byte(`
defaults: {executorService: orders, cron: "0 0/5 * * * ?"}
tasks:
  - {taskId: close, executorMethod: closeTimeoutOrder}
  - {taskId: report, executorMethod: buildReport, timeoutMS: 5000}
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(list.Tasks[0].ID, list.Tasks[0].Timeout)
	fmt.Println(list.Problems[0])
	// Output:
	// close 30s
	// tasks.yaml:5: task "report": unknown field "timeoutMS"; did you mean "timeoutMs"?
}

func ExampleLink() {
	parse := func(source, tasks string) task.List {
		// A list that fails as a whole is still fit for Link, which keeps its tasks.
		list, _ := task.Parse(source, []byte("defaults: {executorService: s, executorMethod: m}\ntasks: "+tasks))
		return list
	}
	orders := parse("orders.yaml", "[{taskId: settle, every: 1h, children: [report]}]")
	running := task.Link([]task.List{orders, parse("bi.yaml", "[{taskId: report}]")}, nil)

	running = task.Link([]task.List{orders, parse("bi.yaml", "[{taskId: report, children: [settle]}]")}, running)
	fmt.Println(running[1].Problems[0])
	fmt.Println(running[1].Tasks[0].ID, running[1].Tasks[0].Children)
	// Output:
	// bi.yaml:2: task "report": children: they make a cycle, report -> settle -> report; remove one of its links
	// report []
}

func ExampleParseConfig() {
	list, err := task.ParseConfig("shop", "scheduler.shop.expire", []byte(`{"handler": "expireCarts", "every": "5m", "days": 30}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(list.Tasks[0].ID, list.Tasks[0].ExecutorService, string(list.Tasks[0].Params))
	// Output: shop.expire shop {"days":30}
}
