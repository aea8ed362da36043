package mrapp

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// Shuffle says how a mapper's records reach the reducers. Every field is optional.
//
// Its functions run while the mapper does, and on other goroutines, so they must be
// safe for concurrent use. All but Combiner borrow their arguments, and must not keep them.
type Shuffle[K, V any] struct {
	// Key and Value default to CodecFor their types.
	Key   Codec[K]
	Value Codec[V]

	// Combine merges two values of one key, the earlier one first. It must be associative,
	// and may run any number of times. It is the fastest way to aggregate, above all for
	// values without pointers in a job without Compare.
	Combine func(earlier, later V) V
	// Combiner is a reducer that runs on each buffer of a map's output. The same
	// key may come to it more than once, and in more than one call.
	Combiner Reducer[K, V, K, V]

	// Repeats makes a job faster whose mapper emits the same small records many times, and that
	// has no Combine or Compare: they travel once, with a count. Reducers see no difference,
	// and Partition may be called only once for all of them.
	// It is always on for values that are integers, unless they have an OrderBy.
	Repeats bool

	// Partition picks a record's reducer, from 0 to n-1. It is not called if there is
	// only one. The default hashes the key. Keys that belong to one group must get one reducer.
	Partition func(key K, value V, n int) int
	// OrderBy sorts the values of each key: a secondary sort. Values that tie stay in input order.
	OrderBy Order[V]
	// Compare sorts keys in place of their codec. Keys that tie form one group.
	Compare func(a, b K) int
	// Group decides which neighbouring keys form one group, by returning 0 for them.
	// CurrentKey tells a group's keys apart.
	Group func(a, b K) int

	// Prepare runs in the client, after the job's own. Sample runs the job's mapper there,
	// on at most the first records of a split. The split may be a changed copy of one of the plan's.
	Prepare func(p *Plan, sample func(split Split, records int, emit func(K, V)) error) error
	// Setup runs at the start of each task, on the task's own copy of the Shuffle.
	// It may set the other fields from the configuration or from shipped files.
	Setup func(t *Task, s *Shuffle[K, V]) error
}

// Order is an order of values. The zero Order is input order.
type Order[V any] struct {
	// bind returns the encoder of the bytes that follow the key, and their decoder if they hold the whole value.
	bind func(*ordered.Slab) (put func([]byte, V) []byte, get func([]byte) V)
	err  error
}

// ByValue orders values as their codec does.
func ByValue[V any](codec Codec[V]) Order[V] {
	codec = codec.orDefault()
	return Order[V]{err: codec.err, bind: func(slab *ordered.Slab) (func([]byte, V) []byte, func([]byte) V) {
		c := codec.bind(slab)
		return c.put, c.get
	}}
}

// By orders values by something that is computed from each, such as one field.
func By[V, F any](codec Codec[F], field func(V) F) Order[V] {
	codec = codec.orDefault()
	return Order[V]{err: codec.err, bind: func(slab *ordered.Slab) (func([]byte, V) []byte, func([]byte) V) {
		put := codec.bind(slab).put
		return func(dst []byte, v V) []byte { return put(dst, field(v)) }, nil
	}}
}

func (s Shuffle[K, V]) check(reducers int) error {
	switch {
	case s.Combine != nil && s.Combiner != nil:
		return errors.New("the job's Shuffle has both Combine and Combiner: choose one")
	case s.Combine != nil && s.OrderBy.bind != nil:
		return errors.New("the job's Shuffle has both Combine and OrderBy: values that are combined have no order")
	case s.Setup != nil:
		return nil // It may yet supply what is missing.
	case s.Group != nil && s.Partition == nil && reducers > 1:
		return errors.New("the job's Shuffle has Group but no Partition, so a group's keys would go to different reducers")
	}
	return errors.Join(s.Key.orDefault().err, s.Value.orDefault().err, s.OrderBy.err)
}

// bind returns a task's copy of the shuffle, with its defaults filled in.
func (s Shuffle[K, V]) bind(t *Task) (*Shuffle[K, V], error) {
	if s.Setup != nil {
		if err := s.Setup(t, &s); err != nil {
			return nil, fmt.Errorf("set up the shuffle: %w", err)
		}
	}
	s.Key, s.Value, s.Setup = s.Key.orDefault(), s.Value.orDefault(), nil
	return &s, BadInput(s.check(t.Reducers()))
}

func (s *Shuffle[K, V]) countsRepeats() bool {
	kind := reflect.TypeFor[V]().Kind()
	likely := reflect.Int <= kind && kind <= reflect.Uint64 && s.OrderBy.bind == nil
	return (s.Repeats || likely) && s.Combine == nil && s.Compare == nil
}

// program returns the parts of a program that sorting and merging call.
func (s *Shuffle[K, V]) program(t *Task) *engine.Program {
	var p engine.Program
	if s.Compare != nil {
		p.NewCompare = s.newCompare
	}
	if s.Combine != nil {
		p.NewFold = s.newFold
	}
	if s.Combiner != nil {
		p.Combine = func(in engine.Records, out engine.Collector) error {
			t := &Task{attempt: t.attempt} // The mapper's position is not the combiner's to read.
			return s.collect(t, out, engine.CombineOutputRecords, func(emit func(K, V)) error {
				groups := s.newGroups(t, in, engine.CombineInputRecords, nil)
				return groups.walk(func() error { return s.Combiner(t, groups.all, emit) })
			})
		}
	}
	return &p
}

// keyReader returns a decoder of stored keys. Rest is what OrderBy added.
//
//go:noinline
func (s *Shuffle[K, V]) keyReader(slab *ordered.Slab) func(stored []byte) (key K, rest []byte) {
	c := s.Key.coder(slab)
	if s.OrderBy.bind != nil {
		return c.getField
	}
	return func(stored []byte) (K, []byte) { return c.get(stored), nil }
}

func (s *Shuffle[K, V]) newCompare() engine.Compare {
	compare := s.Compare
	if s.Key.raw && s.OrderBy.bind == nil {
		return func(a, b []byte) int { return compare(rawValue[K](&a), rawValue[K](&b)) }
	}
	readA, readB := s.keyReader(nil), s.keyReader(nil)
	return func(a, b []byte) int {
		keyA, restA := readA(a)
		keyB, restB := readB(b)
		if order := compare(keyA, keyB); order != 0 {
			return order
		}
		return bytes.Compare(restA, restB)
	}
}
