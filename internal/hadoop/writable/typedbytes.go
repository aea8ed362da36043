package writable

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Type codes of Streaming's typed bytes.
const (
	codeBytes = iota
	codeByte
	codeBool
	codeInt
	codeLong
	codeFloat
	codeDouble
	codeString
	codeVector
	codeList
	codeMap
	codeWritable = 50 // it and the codes up to codeLastUser are laid out as bytes
	codeLastUser = 200
	codeEnd      = 255
)

const maxTypedDepth = 1000

var scalarTypes = [...]Type{codeByte: Byte, codeBool: Boolean, codeInt: Int, codeLong: Long, codeFloat: Float, codeDouble: Double}

// AppendTyped appends the value as typed bytes.
func (t Type) AppendTyped(dst, payload []byte) []byte {
	switch t {
	case TypedBytes:
		return append(dst, payload...)
	case Text:
		return Bytes.AppendSerialised(append(dst, codeString), payload)
	case Bytes:
		return Bytes.AppendSerialised(append(dst, codeBytes), payload)
	case VInt:
		return binary.BigEndian.AppendUint32(append(dst, codeInt), uint32(t.Integer(payload)))
	case VLong:
		return binary.BigEndian.AppendUint64(append(dst, codeLong), uint64(t.Integer(payload)))
	}
	for code := codeByte; code <= codeDouble; code++ {
		if scalarTypes[code] == t {
			return append(append(dst, byte(code)), payload...)
		}
	}
	// A class with no code of its own goes by name.
	dst = binary.BigEndian.AppendUint32(append(dst, codeWritable), uint32(4+len(t.Class())+len(payload)))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(t.Class())))
	return append(append(dst, t.Class()...), payload...)
}

// TypedSize returns the size of the typed value that starts data, or 0 if data holds only a part of it.
func TypedSize(data []byte) (int, error) { return typedSize(data, 0) }

func isOneTypedValue(data []byte) bool {
	size, _ := TypedSize(data)
	return size > 0 && size == len(data)
}

func typedSize(data []byte, depth int) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	code, size := data[0], 1
	var members int64
	switch {
	case depth > maxTypedDepth:
		return 0, fmt.Errorf("typed bytes are nested more than %d deep", maxTypedDepth)
	case codeByte <= code && code <= codeDouble:
		size += fixedSizes[scalarTypes[code]]
	case code == codeList:
		members = -1
	case code > codeMap && (code < codeWritable || code > codeLastUser):
		return 0, fmt.Errorf("%d is not a type code of typed bytes", code)
	case len(data) < 5:
		return 0, nil
	default:
		count := int32(binary.BigEndian.Uint32(data[1:]))
		if count < 0 {
			return 0, errors.New("a length in typed bytes is negative")
		}
		switch size = 5; code {
		case codeVector:
			members = int64(count)
		case codeMap:
			members = 2 * int64(count)
		default:
			size += int(count)
		}
	}
	for ; members != 0; members-- {
		if code == codeList && size < len(data) && data[size] == codeEnd {
			return size + 1, nil
		}
		n, err := typedSize(data[size:], depth+1)
		if n == 0 {
			return 0, err
		}
		size += n
	}
	if size > len(data) {
		return 0, nil
	}
	return size, nil
}

// appendTypedText prints the whole, valid value that starts data as Java prints
// its object, but for a map's order, and returns what follows it.
func appendTypedText(dst, data []byte) (text, rest []byte) {
	code, data := data[0], data[1:]
	if codeByte <= code && code <= codeDouble {
		size := fixedSizes[scalarTypes[code]]
		return scalarTypes[code].AppendText(dst, data[:size]), data[size:]
	}
	count := -1
	if code != codeList {
		count, data = int(binary.BigEndian.Uint32(data)), data[4:]
	}
	brackets := "[]"
	switch code {
	case codeString:
		return append(dst, data[:count]...), data[count:]
	case codeMap:
		brackets = "{}"
	case codeVector, codeList:
	default:
		return fmt.Appendf(dst, "%x", data[:count]), data[count:]
	}
	dst = append(dst, brackets[0])
	for i := 0; i != count; i++ {
		if data[0] == codeEnd {
			data = data[1:]
			break
		}
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst, data = appendTypedText(dst, data)
		if code == codeMap {
			dst, data = appendTypedText(append(dst, '='), data)
		}
	}
	return append(dst, brackets[1]), data
}
