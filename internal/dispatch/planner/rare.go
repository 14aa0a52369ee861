package planner

// rare holds a value that is nearly always zero, and then takes only a word. There is one for each task.
type rare[T any] struct{ value *T }

func (r rare[T]) get() (value T) {
	if r.value != nil {
		value = *r.value
	}
	return value
}

func (r *rare[T]) edit() *T {
	if r.value == nil {
		r.value = new(T)
	}
	return r.value
}
