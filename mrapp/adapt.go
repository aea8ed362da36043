package mrapp

import "iter"

// Number is a type that Sum can add.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint | ~float32 | ~float64
}

// Sum is a Combine that adds.
func Sum[V Number](a, b V) V { return a + b }

// Total is a reducer that emits each key with the sum of its values.
func Total[K any, V Number](_ *Task, groups iter.Seq2[K, *Values[V]], emit func(K, V)) error {
	for key, values := range groups {
		var sum V
		for more := values.start(); more; more = values.step() {
			value := values.current()
			for range 1 + values.SkipRepeats() { // A product would round floats otherwise.
				sum += value
			}
		}
		emit(key, sum)
	}
	return nil
}

// Identity is a reducer that emits every record as it is.
func Identity[K, V any](_ *Task, groups iter.Seq2[K, *Values[V]], emit func(K, V)) error {
	for key, value := range Flatten(groups) {
		emit(key, value)
	}
	return nil
}

// Keys is a mapper that emits each record as a key.
func Keys[R any](_ *Task, records iter.Seq[R], emit func(R, None)) error {
	for record := range records {
		emit(record, None{})
	}
	return nil
}

// Pairs is a mapper that emits each pair as a key and a value.
func Pairs[K, V any](_ *Task, records iter.Seq[Pair[K, V]], emit func(K, V)) error {
	for record := range records {
		emit(record.First, record.Second)
	}
	return nil
}

// EachRecord makes a mapper from a function of one record.
func EachRecord[R, K, V any](f func(t *Task, record R, emit func(K, V)) error) Mapper[R, K, V] {
	return func(t *Task, records iter.Seq[R], emit func(K, V)) error {
		for record := range records {
			if err := f(t, record, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

// EachGroup makes a reducer from a function of one group.
func EachGroup[K, V, OutK, OutV any](f func(t *Task, key K, values *Values[V], emit func(OutK, OutV)) error) Reducer[K, V, OutK, OutV] {
	return func(t *Task, groups iter.Seq2[K, *Values[V]], emit func(OutK, OutV)) error {
		for key, values := range groups {
			if err := f(t, key, values, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

// Lifecycle is what mappers and reducers in Hadoop's style have in common.
type Lifecycle[K, V any] interface {
	Setup(t *Task) error
	// Cleanup runs if Setup succeeded, even after an error or a panic.
	Cleanup(t *Task, emit func(K, V)) error
}

// RecordMapper is a mapper in Hadoop's style.
type RecordMapper[R, K, V any] interface {
	Lifecycle[K, V]
	Map(t *Task, record R, emit func(K, V)) error
}

// GroupReducer is a reducer in Hadoop's style.
type GroupReducer[K, V, OutK, OutV any] interface {
	Lifecycle[OutK, OutV]
	Reduce(t *Task, key K, values *Values[V], emit func(OutK, OutV)) error
}

// MapWith makes a mapper that gives each task its own copy of *prototype.
func MapWith[T, R, K, V any, P interface {
	*T
	RecordMapper[R, K, V]
}](prototype P) Mapper[R, K, V] {
	return func(t *Task, records iter.Seq[R], emit func(K, V)) error {
		m := P(new(*prototype))
		return live(t, m, emit, func() error { return EachRecord(m.Map)(t, records, emit) })
	}
}

// ReduceWith makes a reducer that gives each task its own copy of *prototype.
func ReduceWith[T, K, V, OutK, OutV any, P interface {
	*T
	GroupReducer[K, V, OutK, OutV]
}](prototype P) Reducer[K, V, OutK, OutV] {
	return func(t *Task, groups iter.Seq2[K, *Values[V]], emit func(OutK, OutV)) error {
		r := P(new(*prototype))
		return live(t, r, emit, func() error { return EachGroup(r.Reduce)(t, groups, emit) })
	}
}

func live[K, V any](t *Task, l Lifecycle[K, V], emit func(K, V), body func() error) (err error) {
	if err := l.Setup(t); err != nil {
		return err
	}
	defer func() {
		if late := l.Cleanup(t, emit); err == nil {
			err = late
		}
	}()
	return body()
}
