package repeat

import (
	"encoding/binary"
	"iter"
)

const maxKey, maxValue = 16, 8

// slot holds a small record in words, which are moved and compared without a call.
type slot struct {
	ends, middle uint64 // of the key; see pieces
	value        uint64
	shape        uint32 // the partition, the key's length and the value's
	count        uint32 // 0 if the slot is free
}

// set is the two slots, in one cache line, where a key may be. A key never has
// both, so whatever displaces a value of that key is emitted after it.
type set [2]slot

// find returns the only slot that can hold a key with these ends.
func (s *set) find(ends uint64) *slot {
	way := 0
	if s[1].ends == ends {
		way = 1
	}
	return &s[way]
}

// room returns the slot that a key with these ends takes over. A rare key does not displace a frequent one.
func (s *set) room(ends uint64) *slot {
	if own := s.find(ends); own.ends == ends {
		return own
	}
	way := 0
	if s[1].count < s[0].count {
		way = 1
	}
	return &s[way]
}

// used returns the slots that hold a record.
func used(sets []set) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for i := range 2 * len(sets) {
			if s := &sets[i/2][i%2]; s.count > 0 && !yield(s) {
				return
			}
		}
	}
}

// pieces reads four bytes at a distance from the start of a key, and four at that distance from its end.
// Two such pairs cover any key of 4 to 16 bytes, where a branch on its length would often be mispredicted.
func pieces(key []byte, distance int) uint64 {
	end := len(key) - distance
	return uint64(le.Uint32(key[distance:distance+4:distance+4])) | uint64(le.Uint32(key[end-4:end:end]))<<32
}

// middleDistance is where the second pair of pieces lies in a key of n bytes.
func middleDistance(n int) int { return n >> 3 << 2 }

// word reads up to eight bytes, in little-endian order.
func word(b []byte) uint64 {
	switch n := uint(len(b)); {
	case n == 1:
		return uint64(b[0])
	case n >= 4:
		return uint64(le.Uint32(b)) | uint64(le.Uint32(b[n-4:]))<<(8*(n-4))
	case n > 0:
		return uint64(le.Uint16(b)) | uint64(b[n-1])<<(8*(n-1))
	}
	return 0
}

// key writes the slot's key into buffer, and returns it.
func (s *slot) key(buffer *[maxKey]byte) []byte {
	n := int(uint8(s.shape >> 8))
	le.PutUint32(buffer[:], uint32(s.ends))
	if n >= 4 {
		last, step := n-4, middleDistance(n)
		le.PutUint32(buffer[last:], uint32(s.ends>>32))
		le.PutUint32(buffer[step:], uint32(s.middle))
		le.PutUint32(buffer[last-step:], uint32(s.middle>>32))
	}
	return buffer[:n]
}

var le = binary.LittleEndian
