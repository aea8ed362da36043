package mrapp_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// record is a key and its position in the input.
type record struct {
	key string
	n   int64
}

// randomRecords draws keys that stress prefixes: shared, nested, long, empty and with zero bytes.
func randomRecords(random *rand.Rand) []record {
	alphabet := []string{"ab", "aA\x00\x01\xff", "0123456789", "a"}[random.IntN(4)]
	stem := strings.Repeat("k", []int{0, 0, 5, 14, 300}[random.IntN(5)])
	longest := []int{1, 3, 9, 24}[random.IntN(4)]
	records := make([]record, []int{0, 1, 40, 600, 2500}[random.IntN(5)])
	for i := range records {
		key := []byte(stem[:len(stem)-random.IntN(50)/49*len(stem)/2])
		for range random.IntN(longest + 1) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		if records[i] = (record{string(key), int64(i)}); i > 0 && random.IntN(4) == 0 {
			records[i] = records[i-1-random.IntN(min(i, 5))]
		}
	}
	return records
}

func parseRecords(_ *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	for line := range lines {
		number, key, _ := strings.Cut(line, " ")
		n, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return err
		}
		emit(key, n)
	}
	return nil
}

// digest is a polynomial hash of a sequence: associative, and changed by any change of order.
type digest struct{ Sum, Power uint64 }

func digestOf(n int64) digest { return digest{uint64(n) + 1, 1_000_003} }
func join(a, b digest) digest { return digest{a.Sum*b.Power + b.Sum, a.Power * b.Power} }
func caseless(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "A", "a"), strings.ReplaceAll(b, "A", "a"))
}
func scatter(n int64) int64        { return n*7919%101 - 50 }
func byLength(k string, n int) int { return len(k) % n }

func parseDigests(t *mrapp.Task, lines iter.Seq[string], emit func(string, digest)) error {
	return parseRecords(t, lines, func(key string, n int64) { emit(key, digestOf(n)) })
}

func joinDigests(_ *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[digest]], emit func(string, digest)) error {
	for key, values := range groups {
		all := digest{0, 1}
		for v := range values.All() {
			all = join(all, v)
		}
		emit(key, all)
	}
	return nil
}

// scenario is a job, and a model of it in plain Go.
type scenario struct {
	name      string
	job       *mrapp.Job
	partition func(key string, n int) int
	compare   func(a, b string) int
	order     func(n int64) int64 // of values; nil for input order
	digests   bool
}

func scenarios() []scenario {
	identity := func(s mrapp.Shuffle[string, int64]) *mrapp.Job {
		return mrapp.NewJob("identity", mrapp.Lines, parseRecords, s, mrapp.Identity, mrapp.Text)
	}
	digests := func(s mrapp.Shuffle[string, digest]) *mrapp.Job {
		return mrapp.NewJob("digests", mrapp.Lines, parseDigests, s, joinDigests, mrapp.Text)
	}
	type plain = mrapp.Shuffle[string, int64]
	type combined = mrapp.Shuffle[string, digest]
	lengthOf := func(k string, _ int64, n int) int { return byLength(k, n) }
	digestLength := func(k string, _ digest, n int) int { return byLength(k, n) }
	reversed := func(a, b string) int { return strings.Compare(b, a) }
	return []scenario{
		{name: "identity", job: identity(plain{})},
		{name: "parallel", job: mrapp.NewJob("parallel", mrapp.Lines, mrapp.Parallel(3, parseRecords), plain{}, mrapp.Identity, mrapp.Text)},
		{name: "descending keys", job: identity(plain{Key: mrapp.Descending(mrapp.String)}), compare: reversed},
		{name: "by value", job: identity(plain{OrderBy: mrapp.ByValue(mrapp.Descending(mrapp.Int64))}), order: func(n int64) int64 { return -n }},
		{name: "by field", job: identity(plain{OrderBy: mrapp.By(mrapp.Int64, scatter)}), order: scatter},
		{name: "comparator", job: identity(plain{Compare: caseless, Partition: lengthOf}), compare: caseless, partition: byLength},
		{
			name: "comparator by field", compare: caseless, partition: byLength, order: scatter,
			job: identity(plain{Compare: caseless, Partition: lengthOf, OrderBy: mrapp.By(mrapp.Int64, scatter)}),
		},
		{name: "no combiner", job: digests(combined{}), digests: true},
		{name: "pairwise", job: digests(combined{Combine: join}), digests: true},
		{name: "pairwise partitioned", job: digests(combined{Combine: join, Partition: digestLength}), digests: true, partition: byLength},
		{
			name: "pairwise comparator", digests: true, compare: caseless, partition: byLength,
			job: digests(combined{Combine: join, Compare: caseless, Partition: digestLength}),
		},
		{name: "reducer-style", job: digests(combined{Combiner: joinDigests}), digests: true},
	}
}

func (s scenario) model(records []record, reducers int) string {
	partition, compare, order := s.partition, s.compare, s.order
	if partition == nil {
		partition = mrapp.String.Partitioner()
	}
	if compare == nil {
		compare = strings.Compare
	}
	if order == nil {
		order = func(int64) int64 { return 0 }
	}
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b record) int {
		return cmp.Or(partition(a.key, reducers)-partition(b.key, reducers), compare(a.key, b.key), cmp.Compare(order(a.n), order(b.n)))
	})
	var out strings.Builder
	for len(records) > 0 {
		first, all := records[0], digest{0, 1}
		if !s.digests {
			fmt.Fprintf(&out, "%s\t%d\n", first.key, first.n)
			records = records[1:]
			continue
		}
		for ; len(records) > 0 && compare(records[0].key, first.key) == 0; records = records[1:] {
			all = join(all, digestOf(records[0].n))
		}
		fmt.Fprintf(&out, "%s\t%d\t%d\n", first.key, all.Sum, all.Power)
	}
	return out.String()
}

func TestOutputIsTheSameWhateverTheBuffersMergesAndFetchOrder(t *testing.T) {
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			mostPasses := 0.0
			for seed := range uint64(30) {
				random := rand.New(rand.NewPCG(seed, 0))
				pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
				records := randomRecords(random)
				var input strings.Builder
				for _, r := range records {
					fmt.Fprintf(&input, "%d %s\n", r.n, r.key)
				}
				reducers := 1 + random.IntN(4)
				b := newBare(t,
					"mapreduce.job.reduces="+strconv.Itoa(reducers),
					"mapreduce.input.fileinputformat.split.maxsize="+strconv.Itoa(1+input.Len()/(1+random.IntN(6)*random.IntN(6))),
					"bobbin.task.sort.size="+pick("1KiB", "8KiB", "100KiB", "64MiB"),
					"mapreduce.map.sort.spill.percent="+pick("0.2", "0.5", "1"),
					"mapreduce.task.io.sort.factor="+pick("2", "3", "100"),
					"mapreduce.reduce.shuffle.parallelcopies="+pick("1", "5"),
					"mapreduce.map.output.compress="+pick("true", "false"))
				b.seed = seed
				if err := b.run(s.job, b.inputs(t, input.String())); err != nil {
					t.Fatalf("seed %d, %v: %v", seed, b.config, err)
				}
				if got, want := b.text(), s.model(records, reducers); got != want {
					t.Fatalf("seed %d, %v:\ngot  %.300q\nwant %.300q", seed, b.config, got, want)
				}
				if in, out := b.count(engine.MapInputRecords), b.count(engine.MapOutputRecords); in != int64(len(records)) || out != in {
					t.Fatalf("seed %d: counted %d records in and %d out of %d", seed, in, out, len(records))
				}
				mostPasses = max(mostPasses, float64(b.count(engine.SpilledRecords))/float64(b.count(engine.ReduceInputRecords)+1))
			}
			if mostPasses < 3 {
				t.Errorf("no seed wrote its records more than %.1f times: the merges went untested", mostPasses)
			}
		})
	}
}
