package combine

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// sequence is a polynomial hash of the values of a key, which shows their order.
type sequence struct{ sum, power uint64 }

func join(a, b sequence) sequence { return sequence{a.sum*b.power + b.sum, a.power * b.power} }

func TestValuesKeepTheirOrderThroughGrowthFlushesAndRests(t *testing.T) {
	for _, budget := range []int{300, 20_000, 8 << 20} {
		for _, keys := range []int{5, 3000, 1 << 30} {
			random := rand.New(rand.NewPCG(uint64(budget), uint64(keys)))
			got, want := map[string]sequence{}, map[string]sequence{}
			table := New(budget, join, func(key []byte, v sequence) { got[string(key)] = join(got[string(key)], v) })
			const records = 30_000
			for i := range uint64(records) {
				n := random.IntN(keys) * min(random.IntN(60), 1)
				key := strings.Repeat("\x00", n%20+n%1000/999*maxKey) + strconv.Itoa(n)[1:]
				v := sequence{i + 1, 1_000_003}
				table.Add(key, v)
				want[key] = join(want[key], v)
			}
			table.Flush()
			if table.Close(); !maps.Equal(got, want) || table.Records != records {
				t.Fatalf("budget %d, %d keys: %d keys from %d records, want %d", budget, keys, len(got), table.Records, len(want))
			}
			if budget == 8<<20 && keys <= 3000 && table.Drained > int64(len(want))+100 {
				t.Errorf("%d keys left a roomy table as %d records", len(want), table.Drained)
			}
		}
	}
}
