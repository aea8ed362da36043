package bunzip

import (
	"errors"
	"slices"
)

const (
	maxCodes  = 6
	groupSize = 50 // symbols between two choices of a code
)

// A block decoder keeps its buffers from one block to the next.
type block struct {
	codes     [maxCodes]code
	selectors []uint8
	bytes     []byte
	links     []uint32
}

// read decodes a block of up to limit bytes, all but the last step: its runs are still packed.
func (d *block) read(b *bitReader, limit int) ([]byte, error) {
	randomised, origin := b.read(1) == 1, b.read(24)
	var recent [256]byte
	used := 0
	for high, ranges := 0, b.read(16); high < 16; high++ {
		if ranges>>(15-high)&1 == 0 {
			continue
		}
		for low, present := 0, b.read(16); low < 16; low++ {
			if present>>(15-low)&1 == 1 {
				recent[used], used = byte(high<<4|low), used+1
			}
		}
	}
	if err := d.readCodes(b, used+2); err != nil {
		return nil, err
	}
	if err := d.readSymbols(b, &recent, used+1, limit); err != nil {
		return nil, err
	}
	if origin >= len(d.bytes) {
		return nil, errors.New("a block's origin is outside it")
	}
	if d.unsort(origin); randomised {
		derandomise(d.bytes)
	}
	return d.bytes, nil
}

func (d *block) readCodes(b *bitReader, symbols int) error {
	codes, order := b.read(3), [maxCodes]uint8{0, 1, 2, 3, 4, 5}
	if codes < 2 || codes > maxCodes || symbols < 3 {
		return errors.New("a block's header is not valid")
	}
	d.selectors = d.selectors[:0]
	for range b.read(15) {
		rank := 0
		for b.read(1) == 1 {
			if rank++; rank == codes {
				return errors.New("a block selects a code that it lacks")
			}
		}
		chosen := order[rank]
		copy(order[1:], order[:rank])
		order[0], d.selectors = chosen, append(d.selectors, chosen)
	}
	var lengths [maxSymbols]uint8
	for c := range codes {
		length := b.read(5)
		for i := range symbols {
			for 1 <= length && length <= maxCodeLength && b.read(1) == 1 {
				length += 1 - 2*b.read(1)
			}
			if length < 1 || length > maxCodeLength {
				return errors.New("a code's length is out of range")
			}
			lengths[i] = uint8(length)
		}
		if err := d.codes[c].build(lengths[:symbols]); err != nil {
			return err
		}
	}
	return nil
}

// readSymbols undoes move-to-front. Symbols 0 and 1 are the digits of a run of the front byte.
func (d *block) readSymbols(b *bitReader, recent *[256]byte, end, limit int) error {
	out, run, digit := d.bytes[:0], 0, 1
	for _, selector := range d.selectors {
		for range groupSize {
			symbol := d.codes[selector].decode(b)
			if symbol == 0 || symbol == 1 {
				run, digit = run+digit<<symbol, digit<<1
			}
			switch {
			case symbol < 0:
				return errors.New("a block holds bits that are no code")
			case len(out)+run > limit:
				return errors.New("a block is larger than the stream allows")
			case symbol < 2:
				continue
			}
			for digit = 1; run > 0; run-- {
				out = append(out, recent[0])
			}
			if symbol == end {
				d.bytes = out
				return nil
			}
			c := recent[symbol-1]
			copy(recent[1:symbol], recent[:symbol-1])
			recent[0], out = c, append(out, c)
		}
	}
	return errors.New("a block has no end")
}

// unsort inverts the Burrows-Wheeler transform.
func (d *block) unsort(origin int) {
	var starts [256]int
	for _, c := range d.bytes {
		starts[c]++
	}
	for c, sum := 0, 0; c < len(starts); c++ {
		starts[c], sum = sum, sum+starts[c]
	}
	d.links = slices.Grow(d.links[:0], len(d.bytes))[:len(d.bytes)]
	for i, c := range d.bytes {
		d.links[starts[c]] = uint32(i)<<8 | uint32(c)
		starts[c]++
	}
	at := uint32(origin)
	for i := range d.bytes {
		link := d.links[at]
		d.bytes[i], at = byte(link), link>>8
	}
}
