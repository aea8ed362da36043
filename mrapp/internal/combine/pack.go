package combine

import (
	"encoding/binary"
	"unsafe"
)

// masks[n] keeps the first n bytes of two little-endian words.
var masks = func() (m [maxInline + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

// pack returns a short key as a slot holds it.
//
// Words have random lengths, so any branch on the length is mispredicted. Instead pack
// loads 16 bytes and masks off those past the key, which is safe within one page.
//
//go:nocheckptr
//go:norace
func pack(key string) (low, high uint64) {
	const page = 4096
	data := unsafe.Pointer(unsafe.StringData(key))
	var padded [16]byte
	if len(key) == 0 || uintptr(data)%page > page-16 {
		copy(padded[:], key)
		data = unsafe.Pointer(&padded)
	}
	words := *(*[16]byte)(data)
	mask := &masks[len(key)&maxInline]
	return binary.LittleEndian.Uint64(words[:8]) & mask[0], binary.LittleEndian.Uint64(words[8:])&mask[1] | uint64(len(key)+1)<<56
}
