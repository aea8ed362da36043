// Package writable converts values of Hadoop's common Writable classes between
// the forms in which Streaming meets them: serialised, printed, and as typed bytes.
//
// A value is held as its payload. That is the bare bytes of a Text, a
// BytesWritable or a TypedBytesWritable, and the serialised form of any other.
package writable

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/bytehash"
)

// Type is a Writable class.
type Type uint8

// The classes that Bobbin knows.
const (
	Text Type = iota
	Bytes
	TypedBytes
	Null
	Boolean
	Byte
	Short
	Int
	Long
	VInt
	VLong
	Float
	Double
)

var classes = [...]string{
	Text: io + "Text", Bytes: io + "BytesWritable", TypedBytes: "org.apache.hadoop.typedbytes.TypedBytesWritable",
	Null: io + "NullWritable", Boolean: io + "BooleanWritable", Byte: io + "ByteWritable", Short: io + "ShortWritable",
	Int: io + "IntWritable", Long: io + "LongWritable", VInt: io + "VIntWritable", VLong: io + "VLongWritable",
	Float: io + "FloatWritable", Double: io + "DoubleWritable",
}

const io = "org.apache.hadoop.io."

var fixedSizes = [...]int{Null: 0, Boolean: 1, Byte: 1, Short: 2, Int: 4, Long: 8, Float: 4, Double: 8}

// ByClass returns the type that a Java class name stands for.
func ByClass(class string) (Type, error) {
	i := slices.Index(classes[:], class)
	if i < 0 {
		return 0, fmt.Errorf("the Java class %s is not one of Hadoop's basic Writables, which are all that Bobbin can read", class)
	}
	return Type(i), nil
}

// Class returns the Java class name.
func (t Type) Class() string { return classes[t] }

// Payload checks a serialised value, and returns the part of it that the other methods take.
func (t Type) Payload(serialised []byte) ([]byte, error) {
	header, length := 0, int64(-1)
	switch t {
	case Text:
		if n, size := Vint(serialised); size > 0 {
			header, length = size, n
		}
	case Bytes, TypedBytes:
		if len(serialised) >= 4 {
			header, length = 4, int64(binary.BigEndian.Uint32(serialised))
		}
	case VInt, VLong:
		if _, size := Vint(serialised); size > 0 {
			length = int64(size)
		}
	default:
		length = int64(fixedSizes[t])
	}
	payload := serialised[header:]
	if length != int64(len(payload)) || t == TypedBytes && !isOneTypedValue(payload) {
		return nil, fmt.Errorf("the bytes %.40x are not a %s", serialised, t.Class())
	}
	return payload, nil
}

// AppendSerialised is the inverse of Payload.
func (t Type) AppendSerialised(dst, payload []byte) []byte {
	switch t {
	case Text:
		dst = AppendVint(dst, int64(len(payload)))
	case Bytes, TypedBytes:
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	}
	return append(dst, payload...)
}

// AppendText appends what the class's toString returns.
func (t Type) AppendText(dst, payload []byte) []byte {
	switch t {
	case Text:
		return append(dst, payload...)
	case Bytes:
		return fmt.Appendf(dst, "% x", payload)
	case TypedBytes:
		dst, _ = appendTypedText(dst, payload)
		return dst
	case Null:
		return append(dst, "(null)"...)
	case Boolean:
		return strconv.AppendBool(dst, payload[0] != 0)
	case Float:
		return AppendDouble(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(payload))), 32)
	case Double:
		return AppendDouble(dst, math.Float64frombits(binary.BigEndian.Uint64(payload)), 64)
	}
	return strconv.AppendInt(dst, t.Integer(payload), 10)
}

// Integer returns the value of one of the integer types.
func (t Type) Integer(payload []byte) int64 {
	if t == VInt || t == VLong {
		n, _ := Vint(payload)
		return n
	}
	n := int64(int8(payload[0]))
	for _, b := range payload[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// Hash returns what the class's hashCode does.
func (t Type) Hash(payload []byte) int32 {
	switch t {
	case Text, Bytes, TypedBytes:
		return bytehash.Of(payload)
	case Null:
		return 0
	case Boolean:
		return 1 - int32(min(payload[0], 1))
	}
	return int32(t.Integer(payload))
}

// AppendDouble prints x, a float of 32 or 64 bits, as Java does: 23.0, 1.0E7.
func AppendDouble(dst []byte, x float64, bitSize int) []byte {
	switch {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	}
	format := byte('E')
	if size := math.Abs(x); size == 0 || 1e-3 <= size && size < 1e7 {
		format = 'f'
	}
	var scratch [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(scratch[:0], x, format, -1, bitSize), []byte("E"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if scientific {
		power, _ := strconv.Atoi(string(exponent))
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}

// SortsAsBytes reports whether the class's order is the byte order of its payloads.
func (t Type) SortsAsBytes() bool { return t <= Boolean }

// SortPrefixSize is how many bytes AppendSortKey puts before a payload.
const SortPrefixSize = 8

// AppendSortKey appends a number's payload behind a prefix whose byte order is the class's order.
func (t Type) AppendSortKey(dst, payload []byte) []byte {
	n := t.Integer(payload)
	if n < 0 && (t == Float || t == Double) {
		n ^= math.MaxInt64 // a float's bits are a sign and a magnitude
	}
	return append(binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63), payload...)
}
