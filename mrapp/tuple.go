package mrapp

import (
	"errors"

	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// Pair is two values. As a key it sorts by First, and then by Second.
type Pair[A, B any] struct {
	First  A
	Second B
}

// Triple is three values, and sorts as Pair does.
type Triple[A, B, C any] struct {
	First  A
	Second B
	Third  C
}

// PairOf returns the codec of pairs of two codecs' values.
func PairOf[A, B any](first Codec[A], second Codec[B]) Codec[Pair[A, B]] {
	first, second = first.orDefault(), second.orDefault()
	return Codec[Pair[A, B]]{err: errors.Join(first.err, second.err), bind: func(slab *ordered.Slab) coder[Pair[A, B]] {
		a, b := first.bind(slab), second.bind(slab)
		return wholeFromField(func(dst []byte, v Pair[A, B]) []byte {
			return b.putField(a.putField(dst, v.First), v.Second)
		}, func(src []byte) (v Pair[A, B], rest []byte) {
			v.First, rest = a.getField(src)
			v.Second, rest = b.getField(rest)
			return v, rest
		})
	}}
}

// TripleOf returns the codec of triples of three codecs' values.
func TripleOf[A, B, C any](first Codec[A], second Codec[B], third Codec[C]) Codec[Triple[A, B, C]] {
	nested := PairOf(PairOf(first, second), third)
	return Codec[Triple[A, B, C]]{err: nested.err, bind: func(slab *ordered.Slab) coder[Triple[A, B, C]] {
		c := nested.bind(slab)
		return wholeFromField(func(dst []byte, v Triple[A, B, C]) []byte {
			return c.putField(dst, Pair[Pair[A, B], C]{Pair[A, B]{v.First, v.Second}, v.Third})
		}, func(src []byte) (Triple[A, B, C], []byte) {
			v, rest := c.getField(src)
			return Triple[A, B, C]{v.First.First, v.First.Second, v.Second}, rest
		})
	}}
}

// Descending returns a codec that sorts the other way. It is much faster than a comparator.
func Descending[T any](c Codec[T]) Codec[T] {
	c = c.orDefault()
	return Codec[T]{err: c.err, hash: c.hash, bind: func(slab *ordered.Slab) coder[T] {
		inner := c.bind(slab)
		var scratch []byte
		return wholeFromField(func(dst []byte, v T) []byte {
			out := inner.putField(dst, v)
			invert(out[len(dst):])
			return out
		}, func(src []byte) (T, []byte) {
			scratch = append(scratch[:0], src...)
			invert(scratch)
			v, rest := inner.getField(scratch)
			return v, src[len(src)-len(rest):]
		})
	}}
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}
