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
