package writable

import "math/bits"

// AppendVint appends v in Hadoop's variable-length form: one byte for -112 to
// 127, and otherwise a byte for sign and length, then the big-endian magnitude.
func AppendVint(dst []byte, v int64) []byte {
	if -112 <= v && v <= 127 {
		return append(dst, byte(v))
	}
	lead := -112
	if v < 0 {
		v, lead = ^v, -120
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	dst = append(dst, byte(lead-n))
	for shift := 8 * (n - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(v>>shift))
	}
	return dst
}

// VintSize returns the size of the vint that starts with lead.
func VintSize(lead byte) int {
	switch v := int(int8(lead)); {
	case v >= -112:
		return 1
	case v >= -120:
		return -111 - v
	default:
		return -119 - v
	}
}

// Vint decodes the vint that starts b. Its size is 0 if b is too short.
func Vint(b []byte) (v int64, size int) {
	if len(b) == 0 {
		return 0, 0
	}
	if size = VintSize(b[0]); size == 1 {
		return int64(int8(b[0])), 1
	}
	if len(b) < size {
		return 0, 0
	}
	for _, c := range b[1:size] {
		v = v<<8 | int64(c)
	}
	if int8(b[0]) < -120 {
		v = ^v
	}
	return v, size
}
