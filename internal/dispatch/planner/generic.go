package planner

import "slices"

// lazy holds a value that is zero for nearly every task, and then takes only a word.
type lazy[T any] struct{ value *T }

func (l lazy[T]) get() (value T) {
	if l.value != nil {
		value = *l.value
	}
	return value
}

func (l *lazy[T]) edit() *T {
	if l.value == nil {
		l.value = new(T)
	}
	return l.value
}

// find returns the first element that passes the test, or the zero value.
func find[T any](all []T, test func(T) bool) (found T) {
	if i := slices.IndexFunc(all, test); i >= 0 {
		found = all[i]
	}
	return found
}

// filter returns a new slice of the elements that pass the test.
func filter[T any](all []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !test(x) })
}

// without takes an element out of a slice, in place.
func without[S ~[]T, T comparable](all S, x T) S {
	return slices.DeleteFunc(all, func(y T) bool { return x == y })
}
