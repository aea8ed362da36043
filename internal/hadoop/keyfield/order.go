package keyfield

import "bytes"

// A sort key is one part for each range, then the key itself, which breaks ties:
//
//	| part | 00 | part | 00 | ... | key |
//
// No part holds the byte 00, and the part of a missing range is empty. A
// reversed part is complemented together with its terminator.
const (
	terminator = 0x00
	escape     = 0x01 // 01 01 is an empty field, 01 02 the byte 00, 01 03 the byte 01

	negative    = 0x02
	nonNegative = 0x03
	endOfNumber = 0x02 // below every digit, and neither it nor its complement is a terminator
)

// AppendSortKey appends an encoding of key whose byte order is the comparator's order.
func (s Selector) AppendSortKey(dst, key []byte) []byte {
	for i := range s.specs {
		spec, start := &s.specs[i], len(dst)
		if field, ok := spec.cut(key, s.separator); ok && spec.numeric {
			dst = appendNumber(dst, field)
		} else if ok {
			dst = appendText(dst, field)
		}
		dst = append(dst, terminator)
		if spec.reverse {
			complement(dst[start:])
		}
	}
	return append(dst, key...)
}

// Key returns the key from which AppendSortKey made sortKey, as a part of it.
func (s Selector) Key(sortKey []byte) []byte {
	for i := range s.specs {
		end := byte(terminator)
		if s.specs[i].reverse {
			end = ^end
		}
		sortKey = sortKey[bytes.IndexByte(sortKey, end)+1:]
	}
	return sortKey
}

func appendText(dst, field []byte) []byte {
	if len(field) == 0 {
		return append(dst, escape, 1)
	}
	for _, b := range field {
		if b <= escape {
			dst = append(dst, escape)
			b += 2
		}
		dst = append(dst, b)
	}
	return dst
}

// appendNumber encodes the -?digits[.digits] at the start of field, exactly at
// any length: the sign, the count of whole digits, then the digits. As in
// Hadoop, a letter after the whole digits orders 5 < 5a < 5b < 5.1.
func appendNumber(dst, field []byte) []byte {
	field, minus := bytes.CutPrefix(field, []byte("-"))
	whole, rest := cutDigits(field)
	whole = bytes.TrimLeft(whole, "0")
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, _ = cutDigits(rest[1:])
		fraction = bytes.TrimRight(fraction, "0")
	}

	sign := len(dst)
	dst = append(dst, nonNegative)
	const lengthStep = 250
	for range len(whole) / lengthStep {
		dst = append(dst, 1+lengthStep)
	}
	dst = append(dst, byte(1+len(whole)%lengthStep))
	dst = append(append(dst, whole...), fraction...)
	dst = append(dst, endOfNumber)
	letter := byte(endOfNumber)
	if len(rest) > 0 && '9' < rest[0] && rest[0] < 0x80 {
		letter = rest[0]
	}
	dst = append(dst, letter)
	if minus && len(whole)+len(fraction) > 0 {
		dst[sign] = negative
		complement(dst[sign+1:])
	}
	return dst
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

func complement(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
