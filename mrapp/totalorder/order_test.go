package totalorder

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
)

// spread returns the keys that each reducer gets, if the sample is all of them.
func spread[K any](o order[K], keys []K, reducers int) [][]K {
	var sample []point[K]
	for _, key := range keys {
		sample = append(sample, point[K]{key, o.codec.Encoder()(nil, key)})
	}
	place := partitioner[K, mrapp.None](o, o.cuts(sample, reducers))
	parts := make([][]K, reducers)
	for _, key := range keys {
		i := place(key, mrapp.None{}, reducers)
		parts[i] = append(parts[i], key)
	}
	return parts
}

func TestPartsAscend(t *testing.T) {
	backwards := func(a, b string) int { return strings.Compare(b, a) }
	firstByte := func(a, b string) int { return strings.Compare((a + " ")[:1], (b + " ")[:1]) }
	for name, c := range map[string]struct {
		order order[string]
		sort  func(a, b string) int // of keys in different parts
	}{
		"bytes":      {order[string]{codec: mrapp.String}, strings.Compare},
		"codec":      {order[string]{codec: mrapp.Descending(mrapp.String)}, backwards},
		"comparator": {order[string]{codec: mrapp.String, compare: backwards}, backwards},
		"groups":     {order[string]{codec: mrapp.String, group: firstByte}, firstByte},
	} {
		for seed := range uint64(100) {
			rng := rand.New(rand.NewPCG(seed, 0))
			keys := make([]string, rng.IntN(60))
			for i := range keys {
				keys[i] = strings.Repeat(string(rune('a'+rng.IntN(4))), rng.IntN(4)*3) + strings.Repeat("\x00", rng.IntN(2))
				keys[i] = strings.TrimPrefix(keys[i], "\x00")
			}
			var before []string
			for _, part := range spread(c.order, keys, 1+rng.IntN(12)) {
				if len(before) > 0 && len(part) > 0 && c.sort(slices.MaxFunc(before, c.sort), slices.MinFunc(part, c.sort)) >= 0 {
					t.Fatalf("%s, seed %d: %q follows %q", name, seed, part, before)
				}
				before = append(before, part...)
			}
		}
	}
}

func TestAHeavyKeyLeavesTheOthersEvenlySpread(t *testing.T) {
	for _, heavy := range []int{-1, 0, 100, 450, 899} {
		keys := slices.Repeat([]int{heavy}, 9000)
		for key := range 900 {
			keys = append(keys, key)
		}
		var sizes []int
		for _, part := range spread(order[int]{codec: mrapp.Int}, keys, 10) {
			if slices.Contains(part, heavy) {
				if slices.Min(part) != slices.Max(part) {
					t.Errorf("the heavy key %d shares its reducer", heavy)
				}
				continue
			}
			sizes = append(sizes, len(part))
		}
		if slices.Max(sizes) > 130 {
			t.Errorf("beside the heavy key %d, reducers get %v", heavy, sizes)
		}
	}
}

func TestDistinctKeysAreEvenlySpread(t *testing.T) {
	for reducers := 1; reducers < 40; reducers++ {
		parts := spread(order[int]{codec: mrapp.Int}, rand.New(rand.NewPCG(1, 0)).Perm(100), reducers)
		bySize := func(a, b []int) int { return cmp.Compare(len(a), len(b)) }
		if least, most := len(slices.MinFunc(parts, bySize)), len(slices.MaxFunc(parts, bySize)); most-least > 1 {
			t.Errorf("%d reducers get from %d to %d keys", reducers, least, most)
		}
	}
}
