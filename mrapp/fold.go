package mrapp

import (
	"reflect"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// fold combines a key's values as a balanced tree, so that values that grow,
// such as lists, are copied log n times and not n times.
type fold[V any] struct {
	combine func(earlier, later V) V
	coder   coder[V]
	// copies keeps encoded values, which a decoded one may borrow from. It is nil if V cannot.
	copies  *ordered.Slab
	count   uint64
	partial []V // one for each bit that is set in count, earliest first
}

func (s *Shuffle[K, V]) newFold() engine.Fold {
	slab := new(ordered.Slab)
	f := &fold[V]{combine: s.Combine, coder: s.Value.coder(slab)}
	if !ordered.Flat(reflect.TypeFor[V]()) {
		f.copies = slab
	}
	return f
}

func (f *fold[V]) Add(value []byte) {
	v := f.coder.get(f.copies.Keep(value))
	for carry := f.count; carry&1 == 1; carry >>= 1 {
		v = f.combine(f.pop(), v)
	}
	f.partial = append(f.partial, v)
	f.count++
}

func (f *fold[V]) Finish(dst []byte) []byte {
	v := f.pop()
	for len(f.partial) > 0 {
		v = f.combine(f.pop(), v)
	}
	f.count = 0
	return f.coder.put(dst, v)
}

func (f *fold[V]) pop() (v V) {
	last := len(f.partial) - 1
	v, f.partial[last] = f.partial[last], v
	f.partial = f.partial[:last]
	return v
}
