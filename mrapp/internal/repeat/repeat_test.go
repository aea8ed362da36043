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

// sameAfterSorting feeds n records to a sorter, directly and through a collector. It returns how many the collector passed on.
func sameAfterSorting(t *testing.T, n int, next func() (partition int, key, value []byte)) int {
	t.Helper()
	var plain, counted sorter
	collector := NewCollector(&counted, 1<<20)
	defer collector.Close()
	for range n {
		partition, key, value := next()
		plain.Add(partition, key, value)
		collector.Add(partition, key, value)
	}
	collector.Flush()
	passed := len(counted.records)
	plain.sort()
	counted.sort()
	expanded := Expand(&counted)
	for i, want := range plain.records {
		key, value, _ := expanded.Next()
		if got := (emitted{counted.last, string(key), string(value)}); got != want {
			t.Fatalf("record %d is %#v, want %#v", i, got, want)
		}
	}
	if key, _, ok := expanded.Next(); ok {
		t.Errorf("a record too many, with key %q", key)
	}
	return passed
}

func TestReducersSeeTheSameRecordsInTheSameOrder(t *testing.T) {
	for seed, keys := range []int{3, 3000, 1 << 30} { // the last makes the table rest
		t.Run(fmt.Sprint(keys, " keys"), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			const records = 3*trialRecords + 20_000
			passed := sameAfterSorting(t, records, func() (partition int, key, value []byte) {
				key, value = strconv.AppendInt(nil, int64(random.IntN(keys)), 10), []byte("1")
				switch random.IntN(40) {
				case 0:
					value = bytes.Repeat([]byte("v"), random.IntN(30))
				case 1:
					key = bytes.Repeat([]byte("k"), random.IntN(30))
				case 2:
					partition = 1
				}
				return partition, key, value
			})
			if keys <= 3000 && passed > records/3 {
				t.Errorf("%d of %d records are left", passed, records)
			}
		})
	}
}

// Such records agree in most of their words, also with a slot that has never been used.
func TestRecordsThatAreMostlyZerosStayApart(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		sparse := func(longest int) []byte {
			b := make([]byte, random.IntN(longest+1))
			for i := 0; i < 2 && len(b) > 0; i++ {
				b[random.IntN(len(b))] = byte(random.IntN(3))
			}
			return b
		}
		sameAfterSorting(t, 5000, func() (int, []byte, []byte) {
			if random.IntN(4) > 0 {
				return 0, sparse(maxKey + 1), nil
			}
			return random.IntN(2), sparse(maxKey + 1), sparse(maxValue + 2)
		})
	}
}

func TestRareKeysDoNotDisplaceAFrequentOne(t *testing.T) {
	var out sorter
	collector := NewCollector(&out, 0)
	defer collector.Close()
	for i := range 50 * firstSets {
		collector.Add(0, []byte("frequent"), nil)
		collector.Add(0, []byte("frequent"), nil)
		collector.Add(0, strconv.AppendInt(nil, int64(i), 10), nil)
	}
	collector.Flush()
	if frequent := slices.DeleteFunc(out.records, func(e emitted) bool { return e.key != "frequent" }); len(frequent) != 1 {
		t.Errorf("the frequent key was passed on %d times", len(frequent))
	}
}
