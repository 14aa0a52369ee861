package task

import (
	"encoding/json"
	"hash/maphash"
	"reflect"
	"time"
)

// Def is a task as a list holds it, in a fifth of the room of a [Task]. It has the fields in which the tasks of a long
// list differ, and shares all the others with the tasks that agree in them. They are read as those of a Task are.
//
// Only the fields that are declared here may be set: to set any other, even in a copy of the Def, would change every task
// that shares it. Change the result of [Def.Task] instead. The zero Def is not usable.
type Def struct {
	ID, Name, Cron string
	Params         json.RawMessage
	Enabled        bool
	*common
}

// common has zero for the fields of a [Def]. It lacks the methods of a Task, which would go by those zeros.
type common Task

// Task returns a copy of the whole task, or nil if d is.
func (d *Def) Task() *Task {
	if d == nil {
		return nil
	}
	t := Task(*d.common)
	t.ID, t.Name, t.Cron, t.Params, t.Enabled = d.ID, d.Name, d.Cron, d.Params, d.Enabled
	return &t
}

// Scheduled is [Task.Scheduled].
func (d *Def) Scheduled() bool { return d.Cron != "" || (*Task)(d.common).Scheduled() }

// MarshalJSON is [Task.MarshalJSON].
func (d Def) MarshalJSON() ([]byte, error) { return d.Task().MarshalJSON() }

// split leaves in t what its Def would share.
func split(t *Task) Def {
	d := Def{t.ID, t.Name, t.Cron, t.Params, t.Enabled, (*common)(t)}
	t.ID, t.Name, t.Cron, t.Params, t.Enabled = "", "", "", nil, false
	return d
}

// DefOf returns a Def that shares nothing.
func DefOf(t Task) *Def { return new(split(&t)) }

// Defs returns the tasks as a list holds them.
func Defs(tasks ...Task) (defs []Def) {
	var s Sharing
	for i := range tasks {
		defs = append(defs, s.Def(&tasks[i]))
	}
	return defs
}

// Tasks undoes [Defs].
func Tasks(defs []Def) []Task {
	if defs == nil {
		return nil
	}
	tasks := make([]Task, len(defs))
	for i := range defs {
		tasks[i] = *defs[i].Task()
	}
	return tasks
}

// Sharing makes the Defs of one list. Its zero value is ready for use.
type Sharing struct {
	commons map[uint64]*common
	crons   map[string]string
	hash    maphash.Hash
	scratch Task
}

// Def neither keeps nor changes t. Tasks share nothing unless they have the very same calendar, tags and prefer.
func (s *Sharing) Def(t *Task) Def {
	if s.commons == nil {
		s.commons, s.crons = map[uint64]*common{}, map[string]string{}
	}
	s.scratch = *t
	d := split(&s.scratch)
	if same, ok := s.crons[d.Cron]; ok {
		d.Cron = same
	} else {
		s.crons[d.Cron] = d.Cron
	}
	// The digest only finds a candidate. Were it trusted, a field that it overlooks would be taken from another task.
	key := s.digest(d.common)
	if !reflect.DeepEqual(s.commons[key], d.common) {
		s.commons[key] = new(*d.common)
	}
	d.common = s.commons[key]
	return d
}

func (s *Sharing) digest(c *common) uint64 {
	h, fields := &s.hash, reflect.ValueOf(c).Elem()
	h.Reset()
	for i := range fields.NumField() {
		switch f := fields.Field(i); {
		case f.CanInt():
			maphash.WriteComparable(h, f.Int())
		case f.CanUint():
			maphash.WriteComparable(h, f.Uint())
		case f.Kind() == reflect.String:
			maphash.WriteComparable(h, f.String())
		case f.Kind() == reflect.Pointer, f.Kind() == reflect.Map:
			maphash.WriteComparable(h, f.Pointer())
		default:
			switch value := f.Addr().Interface().(type) {
			case *time.Time:
				maphash.WriteComparable(h, value.UnixMilli())
			case *[]string:
				for _, id := range *value {
					maphash.WriteComparable(h, id)
				}
			}
		}
	}
	return h.Sum64()
}
