package repeat

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type emitted struct {
	partition  int
	key, value string
}

// sorter stands in for the stable sort between a map and its reducers.
type sorter struct {
	records []emitted
	last    int // the partition of the record that Next returned
}

func (s *sorter) Add(partition int, key, value []byte) {
	s.records = append(s.records, emitted{partition, string(key), string(value)})
}

func (s *sorter) sort() {
	slices.SortStableFunc(s.records, func(a, b emitted) int { return cmp.Or(a.partition-b.partition, strings.Compare(a.key, b.key)) })
}

func (s *sorter) Next() (key, value []byte, ok bool) {
	if len(s.records) == 0 {
		return nil, nil, false
	}
	next := s.records[0]
	s.records, s.last = s.records[1:], next.partition
	return []byte(next.key), []byte(next.value), true
}

func (*sorter) Reserve() int { return 0 }
func (*sorter) Err() error   { return nil }

func TestReducersSeeTheSameRecordsInTheSameOrder(t *testing.T) {
	for seed, keys := range []int{3, 3000, 1 << 30} { // the last makes the table rest
		t.Run(fmt.Sprint(keys, " keys"), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			var plain, counted sorter
			collector := NewCollector(&counted, 1<<18)
			for range 2*trialRecords + 5000 {
				key, value, partition := strconv.AppendInt(nil, int64(random.IntN(keys)), 10), []byte("1"), 0
				switch random.IntN(40) {
				case 0:
					value = bytes.Repeat([]byte("v"), random.IntN(30))
				case 1:
					key = bytes.Repeat([]byte("k"), random.IntN(30))
				case 2:
					partition = 1
				}
				plain.Add(partition, key, value)
				collector.Add(partition, key, value)
			}
			collector.Flush()
			if keys == 3 && len(counted.records) > len(plain.records)/4 {
				t.Errorf("%d of %d records are left", len(counted.records), len(plain.records))
			}
			plain.sort()
			counted.sort()
			expanded := Expand(&counted)
			for i, want := range plain.records {
				key, value, _ := expanded.Next()
				if got := (emitted{counted.last, string(key), string(value)}); got != want {
					t.Fatalf("record %d is %v, want %v", i, got, want)
				}
			}
			if key, _, ok := expanded.Next(); ok {
				t.Errorf("a record too many, with key %q", key)
			}
		})
	}
}
