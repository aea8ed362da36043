package mrapp

import (
	"fmt"
	"iter"
	"reflect"
	"sync"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// parallelBacklog is how many outputs of one record a goroutine may hold before it waits for its turn.
const parallelBacklog = 256

// Parallel runs n copies of a mapper in each task, each on its own goroutine, for work that waits or
// computes a lot for each record. Records are dealt in turn, and what the copies emit is put back in
// the order of the records, so a mapper that keeps no state gives the same output as it would alone.
//
// Records, keys and values cross goroutines, so those that hold slices, maps or pointers are copied, as
// CodecFor would. If it has no codec for their type they are shared, and must not be changed or reused.
func Parallel[R, K, V any](n int, mapper Mapper[R, K, V]) Mapper[R, K, V] {
	return func(t *Task, records iter.Seq[R], emit func(K, V)) error {
		if n < 1 {
			return BadInput(fmt.Errorf("a parallel mapper needs at least 1 goroutine, not %d", n))
		}
		ownRecord := cloner[R]()
		lanes := make([]*lane[R, K, V], n)
		var running sync.WaitGroup
		for i := range lanes {
			lanes[i] = &lane[R, K, V]{in: make(chan dealt[R], 1), out: make(chan []Pair[K, V])}
			running.Go(func() { lanes[i].run(t, mapper) })
		}
		// A lane that the loop leaves behind, as it does in a panic, must still end.
		defer running.Wait()
		defer func() {
			for _, l := range lanes {
				l.finish(func(K, V) {})
			}
		}()
		turn := 0
		for record := range records {
			l := lanes[turn%n]
			if !l.collect(emit) {
				break // Its copy has returned, and wants no more.
			}
			l.in <- dealt[R]{ownRecord(record), t.InputFile(), t.InputOffset()}
			turn++
		}
		for i := range lanes {
			lanes[(turn+i)%n].collect(emit)
		}
		for _, l := range lanes {
			l.finish(emit)
		}
		return t.state.Err()
	}
}

type dealt[R any] struct {
	record R
	file   string
	offset int64
}

func (d *dealt[R]) File() string  { return d.file }
func (d *dealt[R]) Offset() int64 { return d.offset }

// lane is one copy of a parallel mapper.
type lane[R, K, V any] struct {
	in chan dealt[R]
	// out carries what the copy emits. A batch short of the backlog says that it waits for a record.
	out      chan []Pair[K, V]
	last     []Pair[K, V] // what follows once out is closed
	finished bool
}

func (l *lane[R, K, V]) run(parent *Task, mapper Mapper[R, K, V]) {
	defer close(l.out)
	var current dealt[R]
	var batch []Pair[K, V]
	ownKey, ownValue := cloner[K](), cloner[V]()
	send := func() { l.out <- batch; batch = nil }
	t := &Task{attempt: parent.attempt, reading: &current}
	err := engine.Protect(func() error {
		return mapper(t, func(yield func(R) bool) {
			for {
				send()
				next, ok := <-l.in
				if !ok {
					return
				}
				if current = next; !yield(next.record) {
					return
				}
			}
		}, func(key K, value V) {
			if batch = append(batch, Pair[K, V]{ownKey(key), ownValue(value)}); len(batch) == parallelBacklog {
				send()
			}
		})
	})
	t.Fail(engine.At(t.where(), err))
	l.last = batch
}

// collect emits the lane's output until it waits for a record, and reports false if it has returned instead.
func (l *lane[R, K, V]) collect(emit func(K, V)) bool {
	for {
		batch, open := <-l.out
		if !open {
			batch, l.last = l.last, nil
		}
		for _, p := range batch {
			emit(p.First, p.Second)
		}
		if len(batch) < parallelBacklog {
			return open
		}
	}
}

// finish ends the lane's records, and emits all that it still gives.
func (l *lane[R, K, V]) finish(emit func(K, V)) {
	if !l.finished {
		l.finished = true
		close(l.in)
	}
	for l.collect(emit) {
	}
}

// cloner returns a function, for one goroutine, that copies whatever a T shares with its owner.
func cloner[T any]() func(T) T {
	codec := CodecFor[T]()
	if codec.err != nil || !ordered.Mutable(reflect.TypeFor[T]()) {
		return func(v T) T { return v }
	}
	c := codec.coder(new(ordered.Slab))
	var scratch []byte
	return func(v T) T {
		scratch = c.put(scratch[:0], v)
		return c.get(scratch)
	}
}
