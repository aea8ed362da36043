package format

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
)

// Writable is what a pointer to a Go type implements to stand for a Java class of
// one's own in a SequenceFile. Its bytes are those of the class's write method.
type Writable interface {
	JavaClass() string
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

// VInt is written as a VIntWritable.
type VInt int32

// VLong is written as a VLongWritable.
type VLong int64

// A mapping ties a Go type to Java classes. Its functions are for one goroutine.
type mapping[T any] struct {
	class  string // the one that is written
	encode func(dst []byte, v T) ([]byte, error)
	// decoder returns nil for a class that T cannot hold.
	decoder func(class string) func(serialised []byte) (T, error)
}

func mappingOf[T any]() (mapping[T], error) {
	var m any
	switch v := any(new(T)).(type) {
	case Writable:
		m = customMapping(any(v).(*T), v)
	case *string:
		m = bytesMapping(writable.Text, new(stringSlab).copyOf)
	case *[]byte:
		m = bytesMapping(writable.Bytes, bytes.Clone)
	case *int64:
		m = integerMapping[int64](writable.Long)
	case *int:
		m = integerMapping[int](writable.Long)
	case *int32:
		m = integerMapping[int32](writable.Int)
	case *int16:
		m = integerMapping[int16](writable.Short)
	case *int8:
		m = integerMapping[int8](writable.Byte)
	case *VInt:
		m = integerMapping[VInt](writable.VInt)
	case *VLong:
		m = integerMapping[VLong](writable.VLong)
	case *float32:
		m = floatMapping[float32](writable.Float)
	case *float64:
		m = floatMapping[float64](writable.Double, writable.Float)
	case *bool:
		m = basicMapping(appendBool, func(_ writable.Type, b []byte) (bool, error) { return b[0] != 0, nil }, writable.Boolean)
	case *mrapp.None:
		m = mapping[mrapp.None]{
			class:  writable.Null.Class(),
			encode: func(dst []byte, _ mrapp.None) ([]byte, error) { return dst, nil },
			decoder: func(string) func([]byte) (mrapp.None, error) {
				return func([]byte) (mrapp.None, error) { return mrapp.None{}, nil }
			},
		}
	default:
		return mapping[T]{}, fmt.Errorf("no Writable stands for the Go type %T: have %[1]T's pointer implement format.Writable", *new(T))
	}
	return m.(mapping[T]), nil
}

func decoderOf[T any](class string) (func([]byte) (T, error), error) {
	m, err := mappingOf[T]()
	if err != nil {
		return nil, err
	}
	if decode := m.decoder(class); decode != nil {
		return decode, nil
	}
	return nil, fmt.Errorf("the SequenceFile holds %q, which cannot be read as the Go type %T", class, *new(T))
}

// customMapping works on one variable, which is both scratch and w.
func customMapping[T any](scratch *T, w Writable) mapping[T] {
	own := w.JavaClass()
	decode := func(serialised []byte) (zero T, err error) {
		*scratch = zero
		err = w.UnmarshalBinary(serialised)
		return *scratch, err
	}
	return mapping[T]{
		class:  own,
		encode: func(dst []byte, v T) ([]byte, error) { *scratch = v; return w.AppendBinary(dst) },
		decoder: func(class string) func([]byte) (T, error) {
			if class != own {
				return nil
			}
			return decode
		},
	}
}

// basicMapping writes the first of types, and reads the payload of any.
func basicMapping[T any](encode func([]byte, T) []byte, decode func(writable.Type, []byte) (T, error), types ...writable.Type) mapping[T] {
	return mapping[T]{
		class:  types[0].Class(),
		encode: func(dst []byte, v T) ([]byte, error) { return encode(dst, v), nil },
		decoder: func(class string) func([]byte) (T, error) {
			stored, err := writable.ByClass(class)
			if err != nil || !slices.Contains(types, stored) {
				return nil
			}
			return func(serialised []byte) (zero T, err error) {
				payload, err := stored.Payload(serialised)
				if err != nil {
					return zero, err
				}
				return decode(stored, payload)
			}
		},
	}
}

func bytesMapping[T string | []byte](written writable.Type, keep func([]byte) T) mapping[T] {
	return basicMapping(func(dst []byte, v T) []byte { return written.AppendSerialised(dst, []byte(v)) },
		func(_ writable.Type, payload []byte) (T, error) { return keep(payload), nil },
		written, writable.Text, writable.Bytes)
}

func integerMapping[T ~int8 | ~int16 | ~int32 | ~int64 | ~int](written writable.Type) mapping[T] {
	size := binary.Size(T(0))
	if written == writable.Long {
		size = 8
	}
	return basicMapping(func(dst []byte, v T) []byte {
		if written == writable.VInt || written == writable.VLong {
			return writable.AppendVint(dst, int64(v))
		}
		return binary.BigEndian.AppendUint64(dst, uint64(v)<<(64-8*size))[:len(dst)+size]
	}, func(stored writable.Type, payload []byte) (T, error) {
		n := stored.Integer(payload)
		if int64(T(n)) != n {
			return 0, fmt.Errorf("%d does not fit the Go type %T", n, T(0))
		}
		return T(n), nil
	}, written, writable.Byte, writable.Short, writable.Int, writable.Long, writable.VInt, writable.VLong)
}

func floatMapping[T float32 | float64](types ...writable.Type) mapping[T] {
	return basicMapping(func(dst []byte, v T) []byte {
		if types[0] == writable.Float {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v)))
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(float64(v)))
	}, func(stored writable.Type, payload []byte) (T, error) {
		if stored == writable.Float {
			return T(math.Float32frombits(binary.BigEndian.Uint32(payload))), nil
		}
		return T(math.Float64frombits(binary.BigEndian.Uint64(payload))), nil
	}, types...)
}

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// printerOf returns a decoder that gives what the class's toString does.
func printerOf(class string) (func([]byte) (string, error), error) {
	stored, err := writable.ByClass(class)
	var slab stringSlab
	var text []byte
	return func(serialised []byte) (string, error) {
		payload, err := stored.Payload(serialised)
		if err != nil {
			return "", err
		}
		text = stored.AppendText(text[:0], payload)
		return slab.copyOf(text), nil
	}, err
}
