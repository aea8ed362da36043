package totalorder

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin/bobbin/mrapp"
)

// order is how a shuffle sorts and groups keys.
type order[K any] struct {
	codec          mrapp.Codec[K]
	compare, group func(a, b K) int // nil for the codec's
}

// A point is a key with its encoding.
type point[K any] struct {
	key     K
	encoded []byte
}

func (o order[K]) sort(a, b point[K]) int {
	if o.compare != nil {
		return o.compare(a.key, b.key)
	}
	return bytes.Compare(a.encoded, b.encoded)
}

func (o order[K]) sameGroup(a, b point[K]) bool {
	return o.sort(a, b) == 0 || o.group != nil && o.group(a.key, b.key) == 0
}

// given checks a user's cut points.
func (o order[K]) given(keys []K, reducers int) (cuts []point[K], err error) {
	if len(keys) != reducers-1 {
		return nil, fmt.Errorf("there are %d cut points, which make %d reducers, but the job has %d", len(keys), len(keys)+1, reducers)
	}
	encode := o.codec.Encoder()
	for i, key := range keys {
		if cuts = append(cuts, point[K]{key, encode(nil, key)}); i > 0 && o.sort(cuts[i-1], cuts[i]) >= 0 {
			return nil, fmt.Errorf("cut points are out of order: number %d is not above number %d", i+1, i)
		}
	}
	return cuts, nil
}

// cuts divides a sample evenly, but only between groups. A group that outweighs a
// reducer's share gets a reducer to itself, and the rest share the others. With
// too few groups, there are fewer cuts, and the last reducers get nothing.
func (o order[K]) cuts(sample []point[K], reducers int) (cuts []point[K]) {
	slices.SortStableFunc(sample, o.sort)
	var sizes []int
	for i := range sample {
		if i == 0 || !o.sameGroup(sample[i-1], sample[i]) {
			sizes = append(sizes, 0)
		}
		sizes[len(sizes)-1]++
	}
	// Heavy groups are set aside first, so that the light ones before them are spread too.
	light, heavy := len(sample), 0
	for _, size := range slices.Backward(slices.Sorted(slices.Values(sizes))) {
		if size*(reducers-heavy) <= light {
			break
		}
		light, heavy = light-size, heavy+1
	}
	share := light / max(reducers-heavy, 1)
	at, filled, afterHeavy := 0, 0, false
	for _, size := range sizes {
		isHeavy := heavy > 0 && size > share
		left := reducers - len(cuts) - heavy // for light groups, the one being filled included
		full := afterHeavy || isHeavy || left > 1 && (2*filled+size)*left > 2*(light+filled)
		if filled > 0 && full && len(cuts) < reducers-1 {
			cuts, filled = append(cuts, sample[at]), 0
		}
		if at, filled, afterHeavy = at+size, filled+size, isHeavy; isHeavy {
			heavy--
		} else {
			light -= size
		}
	}
	return cuts
}

// partitioner returns a function that is safe for concurrent use.
func partitioner[K, V any](o order[K], cuts []point[K]) func(K, V, int) int {
	place := placer[K, V](o, cuts)
	if o.group == nil {
		return place
	}
	return func(key K, value V, n int) int {
		i := place(key, value, n)
		for i < len(cuts) && o.group(key, cuts[i].key) == 0 {
			i++
		}
		return i
	}
}

func placer[K, V any](o order[K], cuts []point[K]) func(K, V, int) int {
	if o.compare != nil {
		return func(key K, _ V, _ int) int {
			return sort.Search(len(cuts), func(i int) bool { return o.compare(cuts[i].key, key) > 0 })
		}
	}
	index := newIndex(cuts)
	if o.codec.Verbatim() {
		for _, direct := range []any{
			func(key []byte, _ V, _ int) int { return index.rank(key) },
			func(key string, _ V, _ int) int { return index.rank([]byte(key)) },
		} {
			if place, ok := direct.(func(K, V, int) int); ok {
				return place
			}
		}
	}
	rankers := sync.Pool{New: func() any {
		var scratch []byte
		encode := o.codec.Encoder()
		return func(key K) int {
			scratch = encode(scratch[:0], key)
			return index.rank(scratch)
		}
	}}
	return func(key K, _ V, _ int) int {
		rank := rankers.Get()
		defer rankers.Put(rank)
		return rank.(func(K) int)(key)
	}
}

// An index finds an encoded key among ascending cut points, mostly by its first eight bytes.
type index struct {
	prefixes []uint64
	cuts     [][]byte
}

func newIndex[K any](cuts []point[K]) *index {
	x := new(index)
	for _, cut := range cuts {
		x.prefixes, x.cuts = append(x.prefixes, prefix(cut.encoded)), append(x.cuts, cut.encoded)
	}
	return x
}

func prefix(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// rank returns the number of cut points at or below key.
func (x *index) rank(key []byte) int {
	p, low := prefix(key), 0
	// Random keys would mispredict every branch of a plain binary search.
	for n := len(x.prefixes); n > 0; n /= 2 {
		_, below := bits.Sub64(x.prefixes[low+n/2], p, 0)
		low += (n - n/2) & -int(below)
	}
	if low == len(x.prefixes) || x.prefixes[low] != p {
		return low
	}
	for high := len(x.cuts); low < high; {
		if middle := (low + high) / 2; bytes.Compare(x.cuts[middle], key) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
