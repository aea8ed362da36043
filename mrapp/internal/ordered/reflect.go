package ordered

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// Layout encodes the values of one type, in place. Reflection is spent when it
// is compiled, and afterwards only on slices, maps and pointers.
type Layout struct {
	Put func(dst []byte, value unsafe.Pointer) []byte
	Get func(src []byte, value unsafe.Pointer, slab *Slab) (rest []byte)
}

// Compile returns the layout of t, or says which part of t has none.
func Compile(t reflect.Type) (Layout, error) { return compile(t, nil) }

func compile(t reflect.Type, enclosing []reflect.Type) (Layout, error) {
	if slices.Contains(enclosing, t) {
		return Layout{}, fmt.Errorf("%s contains itself", t)
	}
	enclosing = append(enclosing, t)
	if layout, ok := scalar(t); ok {
		return layout, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		var fields []field
		for f := range t.Fields() {
			layout, err := compile(f.Type, enclosing)
			if err != nil {
				return Layout{}, fmt.Errorf("field %s: %w", f.Name, err)
			}
			fields = append(fields, field{layout, f.Offset})
		}
		return sequence(fields), nil
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		elem, err := compile(t.Elem(), enclosing)
		if err != nil {
			return Layout{}, err
		}
		return container(t, elem, enclosing)
	}
	return Layout{}, fmt.Errorf("%s cannot be encoded", t)
}

func container(t reflect.Type, elem Layout, enclosing []reflect.Type) (Layout, error) {
	switch t.Kind() {
	case reflect.Array:
		fields := make([]field, t.Len())
		for i := range fields {
			fields[i] = field{elem, uintptr(i) * t.Elem().Size()}
		}
		return sequence(fields), nil
	case reflect.Slice:
		return slice(t, elem), nil
	case reflect.Pointer:
		return pointer(t, elem), nil
	}
	key, err := compile(t.Key(), enclosing)
	return mapping(t, key, elem), err
}

func scalar(t reflect.Type) (Layout, bool) {
	switch t.Kind() {
	case reflect.Int8:
		return signed[int8](), true
	case reflect.Int16:
		return signed[int16](), true
	case reflect.Int32:
		return signed[int32](), true
	case reflect.Int64:
		return signed[int64](), true
	case reflect.Int:
		return signed[int](), true
	case reflect.Uint8, reflect.Bool:
		return unsigned[uint8](), true
	case reflect.Uint16:
		return unsigned[uint16](), true
	case reflect.Uint32:
		return unsigned[uint32](), true
	case reflect.Uint64:
		return unsigned[uint64](), true
	case reflect.Uint:
		return unsigned[uint](), true
	case reflect.Float32:
		return float[float32](), true
	case reflect.Float64:
		return float[float64](), true
	case reflect.String:
		return text(String), true
	case reflect.Slice:
		return text(func(b []byte) []byte { return b }), t.Elem().Kind() == reflect.Uint8
	}
	return instant(), t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

func signed[T int8 | int16 | int32 | int64 | int]() Layout {
	return Layout{func(dst []byte, p unsafe.Pointer) []byte { return AppendInt(dst, int64(*(*T)(p))) }, getInt[T]}
}

func unsigned[T uint8 | uint16 | uint32 | uint64 | uint]() Layout {
	return Layout{func(dst []byte, p unsafe.Pointer) []byte { return AppendUint(dst, uint64(*(*T)(p))) }, getInt[T]}
}

// Integer is any integer type.
type Integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint
}

func getInt[T Integer](src []byte, p unsafe.Pointer, _ *Slab) []byte {
	v, rest := Int(src)
	*(*T)(p) = T(v)
	return rest
}

func float[T float32 | float64]() Layout {
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte { return AppendFloat(dst, float64(*(*T)(p))) },
		func(src []byte, p unsafe.Pointer, _ *Slab) []byte {
			v, rest := Float(src)
			*(*T)(p) = T(v)
			return rest
		},
	}
}

func text[T string | []byte](view func([]byte) T) Layout {
	return Layout{
		// A slice's header starts as a string's does.
		func(dst []byte, p unsafe.Pointer) []byte { return AppendString(dst, *(*string)(p)) },
		func(src []byte, p unsafe.Pointer, slab *Slab) []byte {
			v, rest := Unescape(src)
			*(*T)(p) = view(slab.Keep(v))
			return rest
		},
	}
}

// instant leaves out the time zone, so that equal instants are one key.
func instant() Layout {
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte {
			t := (*time.Time)(p)
			return AppendInt(AppendInt(dst, t.Unix()), int64(t.Nanosecond()))
		},
		func(src []byte, p unsafe.Pointer, _ *Slab) []byte {
			seconds, src := Int(src)
			nanos, src := Int(src)
			*(*time.Time)(p) = time.Unix(seconds, nanos).UTC()
			return src
		},
	}
}

type field struct {
	Layout
	offset uintptr
}

func sequence(fields []field) Layout {
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte {
			for i := range fields {
				dst = fields[i].Put(dst, unsafe.Add(p, fields[i].offset))
			}
			return dst
		},
		func(src []byte, p unsafe.Pointer, slab *Slab) []byte {
			for i := range fields {
				src = fields[i].Get(src, unsafe.Add(p, fields[i].offset), slab)
			}
			return src
		},
	}
}

// In slices, maps and pointers, more precedes each element, and done follows the last.
const done, more = 0, 1

func slice(t reflect.Type, elem Layout) Layout {
	size := t.Elem().Size()
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte {
			v := reflect.NewAt(t, p).Elem()
			for i := range v.Len() {
				dst = elem.Put(append(dst, more), unsafe.Add(v.UnsafePointer(), uintptr(i)*size))
			}
			return append(dst, done)
		},
		func(src []byte, p unsafe.Pointer, slab *Slab) []byte {
			v := reflect.NewAt(t, p).Elem()
			v.SetZero()
			for i := 0; src[0] == more; i++ {
				v.Grow(1)
				v.SetLen(i + 1)
				src = elem.Get(src[1:], unsafe.Add(v.UnsafePointer(), uintptr(i)*size), slab)
			}
			return src[1:]
		},
	}
}

func pointer(t reflect.Type, elem Layout) Layout {
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte {
			if target := *(*unsafe.Pointer)(p); target != nil {
				return elem.Put(append(dst, more), target)
			}
			return append(dst, done)
		},
		func(src []byte, p unsafe.Pointer, slab *Slab) []byte {
			target := (*unsafe.Pointer)(p)
			if src[0] == done {
				*target = nil
				return src[1:]
			}
			*target = reflect.New(t.Elem()).UnsafePointer()
			return elem.Get(src[1:], *target, slab)
		},
	}
}

// mapping writes entries in the order of their keys, so that equal maps have equal bytes.
func mapping(t reflect.Type, key, elem Layout) Layout {
	return Layout{
		func(dst []byte, p unsafe.Pointer) []byte {
			k, v := reflect.New(t.Key()), reflect.New(t.Elem())
			var entries [][]byte
			for it := reflect.NewAt(t, p).Elem().MapRange(); it.Next(); {
				k.Elem().SetIterKey(it)
				v.Elem().SetIterValue(it)
				entries = append(entries, elem.Put(key.Put([]byte{more}, k.UnsafePointer()), v.UnsafePointer()))
			}
			slices.SortFunc(entries, bytes.Compare)
			return append(append(dst, slices.Concat(entries...)...), done)
		},
		func(src []byte, p unsafe.Pointer, slab *Slab) []byte {
			m, k, v := reflect.MakeMap(t), reflect.New(t.Key()), reflect.New(t.Elem())
			for src[0] == more {
				src = elem.Get(key.Get(src[1:], k.UnsafePointer(), slab), v.UnsafePointer(), slab)
				m.SetMapIndex(k.Elem(), v.Elem())
			}
			reflect.NewAt(t, p).Elem().Set(m)
			return src[1:]
		},
	}
}

// Flat reports whether values of t hold no pointers.
func Flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !Flat(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return Flat(t.Elem())
	}
	return t.Kind() <= reflect.Complex128
}

// Mutable reports whether a copy of a t shares memory that can be changed.
func Mutable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if Mutable(f.Type) {
				return t != reflect.TypeFor[time.Time]()
			}
		}
		return false
	case reflect.Array:
		return Mutable(t.Elem())
	}
	return t.Kind() != reflect.String && !Flat(t)
}
