package sortbuf

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortIsStableForEveryShapeOfKey(t *testing.T) {
	type record struct {
		partition  int
		key, value []byte
	}
	shapes := map[string]func(*rand.Rand, int) []byte{
		"random":    func(r *rand.Rand, _ int) []byte { return binary.BigEndian.AppendUint64(nil, r.Uint64())[:r.IntN(9)] },
		"equal":     func(*rand.Rand, int) []byte { return bytes.Repeat([]byte("e"), 21) },
		"sorted":    func(_ *rand.Rand, i int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(i/3)) },
		"reversed":  func(_ *rand.Rand, i int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(-i)) },
		"staircase": func(r *rand.Rand, _ int) []byte { return make([]byte, r.IntN(200)) },
		"two stems": func(r *rand.Rand, _ int) []byte {
			return binary.BigEndian.AppendUint16(bytes.Repeat([]byte{byte(r.IntN(2))}, 70), uint16(r.IntN(5000)))
		},
		"sparse bits": func(r *rand.Rand, _ int) []byte {
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Uint64()&0x8100500000010a01), r.Uint64()&0x101)
		},
	}
	b := New(8<<20, 3)
	defer b.Close()
	for name, shape := range shapes {
		for _, n := range []int{0, 2, 50, 25_000} {
			random := rand.New(rand.NewPCG(uint64(n), 0))
			if err := b.Reset(0); err != nil {
				t.Fatal(err)
			}
			want := make([]record, n)
			for i := range want {
				want[i] = record{2 * random.IntN(2), shape(random, i), binary.AppendUvarint(nil, uint64(i))}
				if !b.Add(want[i].partition, want[i].key, want[i].value) {
					t.Fatalf("%s: full after %d records", name, i)
				}
			}
			slices.SortStableFunc(want, func(a, b record) int { return cmp.Or(a.partition-b.partition, bytes.Compare(a.key, b.key)) })
			b.Sort(nil, nil)
			all := b.All()
			for i, w := range want {
				if key, value, ok := all.Next(); !ok || !bytes.Equal(key, w.key) || !bytes.Equal(value, w.value) {
					t.Fatalf("%s: record %d of %d is %x %x, want %x %x", name, i, n, key, value, w.key, w.value)
				}
			}
			if _, _, ok := all.Next(); ok {
				t.Fatalf("%s: more than %d records", name, n)
			}
		}
	}
}
