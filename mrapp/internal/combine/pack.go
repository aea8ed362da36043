package combine

import "unsafe"

// masks[n] keeps the first n bytes of two words. Bobbin runs on little-endian processors only.
var masks = func() (m [maxInline + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

// loadable reports whether 16 bytes can be loaded from a key, which is so if they lie in its page.
func loadable(key unsafe.Pointer, length int) bool {
	const page = 4096
	return length > 0 && uintptr(key)%page <= page-16
}

// pack returns a short, loadable key as a slot holds it. Words have random lengths, so any
// branch on the length is mispredicted. Instead it loads 16 bytes, and masks off those past the key.
//
//go:nocheckptr
//go:norace
func pack(key unsafe.Pointer, length int) (low, high uint64) {
	words, mask := (*[2]uint64)(key), &masks[length&maxInline]
	return words[0] & mask[0], words[1]&mask[1] | uint64(length+1)<<56
}
