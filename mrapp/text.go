package mrapp

import (
	"bytes"
	"encoding"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
)

// Text writes a line for each record: the key, a tab or the configured separator,
// and the value. A side of type None is left out, with the separator. Nothing is escaped.
// Pass it to NewJob without calling it.
func Text[K, V any]() OutputFormat[K, V] { return textFormat[K, V]{} }

type textFormat[K, V any] struct{}

func (textFormat[K, V]) Create(t *Task, name string) (RecordWriter[K, V], error) {
	out, err := t.CreatePart(name, "")
	if err != nil {
		return nil, err
	}
	separator := textSeparator.Get(t.Config())
	w := &textWriter[K, V]{out: out, key: Formatter[K](separator), value: Formatter[V](separator)}
	_, noKey := any(new(K)).(*None)
	_, noValue := any(new(V)).(*None)
	if !noKey && !noValue {
		w.separator = separator
	}
	w.nothing = noKey && noValue
	return w, nil
}

type textWriter[K, V any] struct {
	out       io.WriteCloser
	key       func([]byte, K) []byte
	value     func([]byte, V) []byte
	separator string
	nothing   bool
	buf       []byte
	written   int
}

// A writer's batches grow with its file, so that many small files need little memory.
const leastTextBatch, mostTextBatch = 4 << 10, 512 << 10

func (w *textWriter[K, V]) Write(key K, value V) error {
	if w.nothing {
		return nil
	}
	buf := w.key(w.buf, key)
	if len(w.separator) == 1 {
		buf = append(buf, w.separator[0])
	} else if w.separator != "" {
		buf = append(buf, w.separator...)
	}
	w.buf = append(w.value(buf, value), '\n')
	if len(w.buf) < min(leastTextBatch+w.written/16, mostTextBatch) {
		return nil
	}
	return w.flush()
}

func (w *textWriter[K, V]) flush() error {
	n, err := w.out.Write(w.buf)
	w.buf, w.written = w.buf[:0], w.written+n
	return err
}

func (w *textWriter[K, V]) Close() error {
	if len(w.buf) > 0 {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.out.Close()
}

// Formatter returns the function, for one goroutine, with which Text appends a T to a line.
// Strings and bytes go as they are, and floats as Hadoop prints them. A type's AppendText,
// MarshalText or String method is used if it has one; otherwise a struct's fields are joined by separator.
func Formatter[T any](separator string) func(dst []byte, v T) []byte {
	return FieldFormatter[T](func(dst []byte) []byte { return append(dst, separator...) })
}

// FieldFormatter is like Formatter, but calls between after each field of a struct except the last.
func FieldFormatter[T any](between func(dst []byte) []byte) func(dst []byte, v T) []byte {
	var common any
	switch any(new(T)).(type) {
	case *string:
		common = func(dst []byte, v string) []byte { return append(dst, v...) }
	case *[]byte:
		common = func(dst, v []byte) []byte { return append(dst, v...) }
	case *int64:
		common = func(dst []byte, v int64) []byte { return strconv.AppendInt(dst, v, 10) }
	case *int:
		common = func(dst []byte, v int) []byte { return strconv.AppendInt(dst, int64(v), 10) }
	case *None:
		common = func(dst []byte, _ None) []byte { return dst }
	}
	if format, ok := common.(func([]byte, T) []byte); ok {
		return format
	}
	scratch := new(T)
	format := valueFormatter(reflect.ValueOf(scratch).Elem(), between)
	return func(dst []byte, v T) []byte {
		*scratch = v
		return format(dst)
	}
}

// valueFormatter returns a function that appends whatever the variable v holds at the time.
func valueFormatter(v reflect.Value, between func([]byte) []byte) func([]byte) []byte {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // makes unexported fields readable
	if format := methodFormatter(v.Addr().Interface()); format != nil {
		return format
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return func(dst []byte) []byte { return append(dst, v.String()...) }
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return func(dst []byte) []byte { return append(dst, v.Bytes()...) }
	case kind == reflect.Bool:
		return func(dst []byte) []byte { return strconv.AppendBool(dst, v.Bool()) }
	case v.CanInt():
		return func(dst []byte) []byte { return strconv.AppendInt(dst, v.Int(), 10) }
	case v.CanUint():
		return func(dst []byte) []byte { return strconv.AppendUint(dst, v.Uint(), 10) }
	case v.CanFloat():
		return func(dst []byte) []byte { return appendFloat(dst, v.Float(), v.Type().Bits()) }
	case kind == reflect.Pointer: // Its address would differ from run to run.
		target := reflect.New(v.Type().Elem()).Elem()
		var format func([]byte) []byte // made on first use, since the type may point to itself
		return func(dst []byte) []byte {
			if v.IsNil() {
				return dst
			}
			if target.Set(v.Elem()); format == nil {
				format = valueFormatter(target, between)
			}
			return format(dst)
		}
	case kind == reflect.Struct:
		var fields []func([]byte) []byte
		for _, field := range v.Fields() {
			if field.Type() != reflect.TypeFor[None]() {
				fields = append(fields, valueFormatter(field, between))
			}
		}
		return func(dst []byte) []byte {
			for i, format := range fields {
				if i > 0 {
					dst = between(dst)
				}
				dst = format(dst)
			}
			return dst
		}
	}
	return func(dst []byte) []byte { return fmt.Append(dst, v.Interface()) }
}

func methodFormatter(pointer any) func([]byte) []byte {
	must := func(text []byte, err error) []byte {
		if err != nil {
			abort(fmt.Errorf("format %T as text: %w", pointer, err))
		}
		return text
	}
	switch v := pointer.(type) {
	case encoding.TextAppender:
		return func(dst []byte) []byte { return must(v.AppendText(dst)) }
	case encoding.TextMarshaler:
		return func(dst []byte) []byte { return append(dst, must(v.MarshalText())...) }
	case fmt.Stringer:
		return func(dst []byte) []byte { return append(dst, v.String()...) }
	}
	return nil
}

// appendFloat prints as Java does: 1.0, 0.001, 1.0E7, NaN, Infinity.
func appendFloat(dst []byte, v float64, bits int) []byte {
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	}
	style := byte('E')
	if size := math.Abs(v); v == 0 || 1e-3 <= size && size < 1e7 {
		style = 'f'
	}
	var scratch [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(scratch[:0], v, style, -1, bits), []byte("E"))
	if dst = append(dst, digits...); bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst
	}
	if dst = append(dst, 'E'); exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
