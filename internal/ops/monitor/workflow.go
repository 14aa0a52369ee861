package monitor

import (
	"context"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
)

// Workflow implements [api.Service].
func (m *Monitor) Workflow(_ context.Context, q api.WorkflowQuery) (api.Workflow, error) {
	e, err := m.Record(q.TaskID)
	if err != nil {
		return api.Workflow{}, err
	}
	step := api.Step{StepRun: api.StepRun{TaskID: e.ID, State: api.StepNone}, Name: e.Name, Owner: e.Owner, List: e.list.Name,
		Service: e.ExecutorService, Enabled: e.Enabled, Schedule: task.ScheduleOf(e.Task)}
	return api.Workflow{TaskID: e.ID, Now: m.Clock.Now(), Steps: []api.Step{step}, CriticalPath: []string{}, Recent: []api.StepRun{}}, nil
}
