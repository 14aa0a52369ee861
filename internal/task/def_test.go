package task

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// variants returns the default task, and for each field one that differs from it only there.
func variants(t *testing.T) []Task {
	tasks := []Task{Default()}
	for i := range reflect.TypeFor[Task]().NumField() {
		other := Default()
		switch f := reflect.ValueOf(&other).Elem().Field(i); {
		case f.CanInt():
			f.SetInt(f.Int() + 1)
		case f.CanUint():
			f.SetUint(f.Uint() + 1)
		case f.Kind() == reflect.String:
			f.SetString("other")
		case f.Kind() == reflect.Bool:
			f.SetBool(!f.Bool())
		default:
			for _, value := range []any{time.Unix(1e9, 0), &Calendar{}, json.RawMessage("1"), map[string]string{"a": "b"}, []string{"a"}} {
				if reflect.TypeOf(value) == f.Type() {
					f.Set(reflect.ValueOf(value))
				}
			}
		}
		if reflect.DeepEqual(other, Default()) {
			t.Fatalf("give the field %s another value here", reflect.TypeFor[Task]().Field(i).Name)
		}
		tasks = append(tasks, other)
	}
	return tasks
}

func TestADefIsItsTaskWhateverItShares(t *testing.T) {
	tasks := variants(t)
	elsewhere := Default()
	elsewhere.EndAt = time.Unix(1e9, 0).In(time.FixedZone("", 3600)) // it has the digest of the variant for EndAt
	tasks = append(tasks, elsewhere)
	for i, d := range Defs(tasks...) {
		got, _ := json.Marshal(&d)
		want, _ := json.Marshal(tasks[i])
		if !reflect.DeepEqual(*d.Task(), tasks[i]) || string(got) != string(want) || d.Scheduled() != tasks[i].Scheduled() {
			t.Errorf("got %s, want %s", got, want)
		}
		if d.Task().Timeout++; d.Timeout != tasks[i].Timeout {
			t.Fatal("a change of the whole task has reached its Def")
		}
	}
}

func TestTasksShareAllButTheFieldsOfADef(t *testing.T) {
	tasks := variants(t)
	n := len(tasks)
	for _, other := range tasks[:n] {
		other.ID, other.Name, other.Cron, other.Params, other.Enabled = "b", "B", "@daily", json.RawMessage("2"), false
		tasks = append(tasks, other)
	}
	defs := Defs(tasks...)
	for i := range n {
		if defs[i].common != defs[n+i].common {
			t.Errorf("%+v shares nothing with its like", tasks[i])
		}
	}
}
