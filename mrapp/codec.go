package mrapp

import (
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin/bobbin/internal/bytehash"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// Codec carries keys or values through the shuffle. Keys sort as their
// encodings do, which for every built-in codec is the type's natural order.
// The zero Codec stands for CodecFor[T]().
type Codec[T any] struct {
	// bind makes a coder for one goroutine. With a nil slab, what it decodes borrows from the source.
	bind func(*ordered.Slab) coder[T]
	hash func(T) int32 // nil for a hash of the encoding
	raw  bool          // T is a string or bytes, and is its own whole encoding
	err  error
}

// coder encodes a value as a field, which others may follow, or as a whole, whose length is known.
type coder[T any] struct {
	putField func(dst []byte, v T) []byte
	getField func(src []byte) (v T, rest []byte)
	put      func(dst []byte, v T) []byte
	get      func(src []byte) T
}

// None is a key or value that carries nothing, like Hadoop's NullWritable. Text leaves it out.
type None struct{}

// Codecs for the usual types. Strings, bytes and integers hash as on Hadoop, so they land in the same part files.
var (
	String = rawCodec[string](false)
	Bytes  = rawCodec[[]byte](false)
	// BorrowedBytes saves the copy that Bytes makes: a reducer's value is valid only
	// until the next value, and its key until the next key. Neither may be changed.
	BorrowedBytes = rawCodec[[]byte](true)

	Int     = intCodec[int]()
	Int32   = intCodec[int32]()
	Int64   = intCodec[int64]()
	Uint64  = CodecFor[uint64]()
	Float64 = CodecFor[float64]()
	Bool    = CodecFor[bool]()
	Time    = CodecFor[time.Time]() // keeps the instant, and decodes it in UTC
	Nothing = fieldCodec(func(dst []byte, _ None) []byte { return dst }, func(src []byte) (None, []byte) { return None{}, src })
)

// CodecFor returns a codec for booleans, numbers, strings and times, and for
// structs, arrays, slices, maps and pointers of them. Structs sort field by
// field, unexported fields included. A job that uses any other type is refused.
func CodecFor[T any]() Codec[T] {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
		return rawCodec[T](false)
	}
	layout, err := ordered.Compile(t)
	if err != nil {
		return Codec[T]{err: fmt.Errorf("no codec for %s: %w; make one with NewCodec", t, err)}
	}
	c := Codec[T]{bind: func(slab *ordered.Slab) coder[T] {
		scratch := new(T) // keeps the arguments from escaping
		return wholeFromField(func(dst []byte, v T) []byte {
			*scratch = v
			return layout.Put(dst, unsafe.Pointer(scratch))
		}, func(src []byte) (T, []byte) {
			rest := layout.Get(src, unsafe.Pointer(scratch), slab)
			return *scratch, rest
		})
	}}
	if reflect.Int <= t.Kind() && t.Kind() <= reflect.Uint64 {
		c.hash = lowBits[T](t)
	}
	return c
}

// lowBits is Hadoop's hash of the integer type t: the value, cut to 32 bits.
func lowBits[T any](t reflect.Type) func(T) int32 {
	size, signed := t.Size(), t.Kind() <= reflect.Int64
	return func(v T) int32 {
		switch p := unsafe.Pointer(&v); {
		case size == 8:
			return int32(*(*int64)(p))
		case size == 4:
			return *(*int32)(p)
		case size == 2 && signed:
			return int32(*(*int16)(p))
		case size == 2:
			return int32(*(*uint16)(p))
		case signed:
			return int32(*(*int8)(p))
		default:
			return int32(*(*uint8)(p))
		}
	}
}

// NewCodec makes a codec from two functions, which must be safe for concurrent
// use. Equal keys must get equal bytes. Decode must copy what it keeps of src.
func NewCodec[T any](encode func(dst []byte, v T) []byte, decode func(src []byte) (T, error)) Codec[T] {
	get := func(src []byte) T {
		v, err := decode(src)
		if err != nil {
			abort(fmt.Errorf("decode %s: %w", reflect.TypeFor[T](), err))
		}
		return v
	}
	return Codec[T]{bind: func(*ordered.Slab) coder[T] {
		var scratch []byte
		return fieldFromWhole(encode, get, func(v T) string {
			scratch = encode(scratch[:0], v)
			return ordered.String(scratch)
		})
	}}
}

// WithHash returns c with the hash that the default partitioner uses.
func (c Codec[T]) WithHash(hash func(T) int32) Codec[T] {
	c = c.orDefault()
	c.hash = hash
	return c
}

// Verbatim reports whether a value is a string or bytes that is its own encoding.
func (c Codec[T]) Verbatim() bool { return c.orDefault().raw }

// Encoder returns a function, for one goroutine, that appends a value's encoding to dst.
func (c Codec[T]) Encoder() func(dst []byte, v T) []byte { return c.coder(nil).put }

// Decoder returns the inverse of Encoder, for one goroutine.
func (c Codec[T]) Decoder() func(src []byte) (T, error) {
	get := c.coder(new(ordered.Slab)).get
	return func(src []byte) (v T, err error) {
		err = engine.Protect(func() error { v = get(src); return nil })
		return v, err
	}
}

// Partitioner returns the default partitioner, (hash & MaxInt32) % n, for one goroutine.
func (c Codec[T]) Partitioner() func(key T, n int) int {
	c = c.orDefault()
	hash := c.hash
	if hash == nil {
		var scratch []byte
		put := c.Encoder()
		hash = func(key T) int32 {
			scratch = put(scratch[:0], key)
			return int32(xxhash.Sum64(scratch))
		}
	}
	return func(key T, n int) int { return int(uint32(hash(key)&math.MaxInt32) % uint32(n)) }
}

func (c Codec[T]) orDefault() Codec[T] {
	if c.bind == nil && c.err == nil {
		return CodecFor[T]()
	}
	return c
}

func (c Codec[T]) coder(slab *ordered.Slab) coder[T] {
	if c = c.orDefault(); c.err != nil {
		abort(c.err)
	}
	return c.bind(slab)
}

// rawText views a string or a slice of bytes, whose header starts as a string's does.
func rawText[T any](v *T) string { return *(*string)(unsafe.Pointer(v)) }

// rawBytes is rawText for a reader of bytes.
func rawBytes[T any](v *T) []byte {
	if unsafe.Sizeof(*v) == unsafe.Sizeof([]byte(nil)) {
		return *(*[]byte)(unsafe.Pointer(v))
	}
	return ordered.Bytes(rawText(v))
}

// rawValue is the inverse of rawText.
func rawValue[T any](b *[]byte) T { return *(*T)(unsafe.Pointer(b)) }

//go:noinline
func rawCodec[T any](borrow bool) Codec[T] {
	return Codec[T]{
		raw:  true,
		hash: func(v T) int32 { return bytehash.Of(rawBytes(&v)) },
		bind: func(slab *ordered.Slab) coder[T] {
			if borrow {
				slab = nil
			}
			c := fieldFromWhole(
				func(dst []byte, v T) []byte { return append(dst, rawText(&v)...) },
				func(src []byte) T { kept := slab.Keep(src); return rawValue[T](&kept) }, nil)
			c.putField = func(dst []byte, v T) []byte { return ordered.AppendString(dst, rawText(&v)) }
			return c
		},
	}
}

//go:noinline
func intCodec[T int | int32 | int64]() Codec[T] {
	put := func(dst []byte, v T) []byte { return ordered.AppendInt(dst, int64(v)) }
	c := coder[T]{
		put: put, putField: put,
		getField: func(src []byte) (T, []byte) { v, rest := ordered.Int(src); return T(v), rest },
		get:      func(src []byte) T { v, _ := ordered.Int(src); return T(v) },
	}
	return Codec[T]{bind: func(*ordered.Slab) coder[T] { return c }, hash: func(v T) int32 { return int32(v) }}
}

func fieldCodec[T any](put func([]byte, T) []byte, get func([]byte) (T, []byte)) Codec[T] {
	return Codec[T]{bind: func(*ordered.Slab) coder[T] { return wholeFromField(put, get) }}
}

func wholeFromField[T any](put func([]byte, T) []byte, get func([]byte) (T, []byte)) coder[T] {
	return coder[T]{putField: put, getField: get, put: put, get: func(src []byte) T {
		v, _ := get(src)
		return v
	}}
}

func fieldFromWhole[T any](put func([]byte, T) []byte, get func([]byte) T, whole func(T) string) coder[T] {
	return coder[T]{
		put: put, get: get,
		putField: func(dst []byte, v T) []byte { return ordered.AppendString(dst, whole(v)) },
		getField: func(src []byte) (T, []byte) {
			field, rest := ordered.Unescape(src)
			return get(field), rest
		},
	}
}
