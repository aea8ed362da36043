package keyfield

import (
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/bytehash"
)

// Hash returns KeyFieldBasedPartitioner's hash of key.
func (s Selector) Hash(key []byte) (hash int32) {
	if !utf8.Valid(key) {
		key = replaceInvalid(key)
	}
	if len(s.specs) == 0 {
		return javaStringHash(key)
	}
	for i := range s.specs {
		field, _ := s.specs[i].cut(key, s.separator)
		hash = bytehash.Extend(hash, field)
	}
	return hash
}

func javaStringHash(text []byte) (hash int32) {
	for _, r := range string(text) {
		if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			hash = 31*hash + high
			r = low
		}
		hash = 31*hash + r
	}
	return hash
}

// replaceInvalid repairs text as Java's decoder does: the start of a character
// that is cut short becomes one U+FFFD, where Go would give one for each byte.
func replaceInvalid(text []byte) []byte {
	repaired := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		for r == utf8.RuneError && size < len(text) && !utf8.FullRune(text[:size+1]) {
			size++
		}
		repaired, text = utf8.AppendRune(repaired, r), text[size:]
	}
	return repaired
}
