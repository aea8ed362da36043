// Package bytehash is the hash that sends a key of bytes to the same reducer as on Hadoop:
// for each byte, h = 31*h + int8(b).
package bytehash

import "encoding/binary"

// Of returns the hash that starts from 1, which is Text.hashCode.
func Of(b []byte) int32 { return Extend(1, b) }

// Extend continues hash over b. It takes eight bytes to a step, by making them unsigned,
// joining them in pairs, fours and eights, and taking the bias off again.
func Extend(hash int32, b []byte) int32 {
	const p2, p4, p8 = 31 * 31, 31 * 31 * 31 * 31, 31 * 31 * 31 * 31 * 31 * 31 * 31 * 31
	const bias = 128 * (p8 - 1) / 30
	wide := uint64(hash)
	for ; len(b) >= 8; b = b[8:] {
		w := binary.LittleEndian.Uint64(b) ^ 0x8080808080808080
		w = w&0x00ff00ff00ff00ff*31 + w>>8&0x00ff00ff00ff00ff
		w = w&0x0000ffff0000ffff*p2 + w>>16&0x0000ffff0000ffff
		wide = wide*p8 + (w*p4 + w>>32 - bias)
	}
	hash = int32(wide)
	for _, last := range b {
		hash = hash*31 + int32(int8(last))
	}
	return hash
}
