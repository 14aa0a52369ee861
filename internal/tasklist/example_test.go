package tasklist_test

import (
	"fmt"

	"github.com/nacron/nacron/internal/tasklist"
)

func ExampleLink() {
	parse := func(source, tasks string) tasklist.List {
		// A list that fails as a whole is still fit for Link, which keeps its tasks.
		list, _ := tasklist.Parse(source, []byte("defaults: {executorService: s, executorMethod: m}\ntasks: "+tasks))
		return list
	}
	orders := parse("orders.yaml", "[{taskId: settle, every: 1h, children: [report]}]")
	running := tasklist.Link([]tasklist.List{orders, parse("bi.yaml", "[{taskId: report}]")}, nil)

	running = tasklist.Link([]tasklist.List{orders, parse("bi.yaml", "[{taskId: report, children: [settle]}]")}, running)
	fmt.Println(running[1].Problems[0])
	fmt.Println(running[1].Tasks[0].ID, running[1].Tasks[0].Children)
	// Output:
	// bi.yaml:2: task "report": children: they make a cycle, report -> settle -> report; remove one of its links
	// report []
}
