// Package aggregate implements Streaming's "-reducer aggregate". A mapper prints
// Type:id, a tab and a value, and the type says how an id's values are folded.
package aggregate

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
)

// aggregator folds the values of one key.
type aggregator interface {
	reset()
	add(value []byte) error
	// partials yields values that stand for those added, using scratch for them.
	partials(scratch []byte, yield func(value []byte))
	appendResult(dst []byte) []byte
}

// Aggregators folds one key after another, with no allocation for sums and extremes.
type Aggregators struct {
	types   []namedAggregator
	scratch []byte
}

type namedAggregator struct {
	name []byte
	aggregator
}

// New returns the aggregators that Hadoop has.
func New() *Aggregators {
	return &Aggregators{scratch: make([]byte, 0, 256), types: []namedAggregator{
		{[]byte("LongValueSum"), &long{fold: func(a, b int64) int64 { return a + b }}},
		{[]byte("LongValueMax"), &long{start: math.MinInt64, fold: func(a, b int64) int64 { return max(a, b) }}},
		{[]byte("LongValueMin"), &long{start: math.MaxInt64, fold: func(a, b int64) int64 { return min(a, b) }}},
		{[]byte("DoubleValueSum"), &doubleSum{}},
		{[]byte("StringValueMax"), &extremeString{sign: 1}},
		{[]byte("StringValueMin"), &extremeString{sign: -1}},
		{[]byte("UniqValueCount"), &distinct{}},
		{[]byte("ValueHistogram"), &histogram{}},
	}}
}

// Combine emits, under the same key, fewer values that give the same result.
func (a *Aggregators) Combine(key []byte, values iter.Seq[[]byte], emit func(key, value []byte)) error {
	folded, _, err := a.fold(key, values)
	if err == nil {
		folded.partials(a.scratch, func(value []byte) { emit(key, value) })
	}
	return err
}

// Reduce emits the key's id and its result.
func (a *Aggregators) Reduce(key []byte, values iter.Seq[[]byte], emit func(key, value []byte)) error {
	folded, id, err := a.fold(key, values)
	if err == nil {
		emit(id, folded.appendResult(a.scratch))
	}
	return err
}

func (a *Aggregators) fold(key []byte, values iter.Seq[[]byte]) (aggregator, []byte, error) {
	name, id, typed := bytes.Cut(key, []byte(":"))
	i := slices.IndexFunc(a.types, func(t namedAggregator) bool { return bytes.EqualFold(t.name, name) })
	if !typed || i < 0 {
		var names []string
		for _, t := range a.types {
			names = append(names, string(t.name))
		}
		return nil, nil, fmt.Errorf("aggregate: the key %.200q must start with a type and a colon; the types are %s", key, strings.Join(names, ", "))
	}
	folded := a.types[i].aggregator
	folded.reset()
	for value := range values {
		if err := folded.add(value); err != nil {
			return nil, nil, fmt.Errorf("aggregate: key %.200q: %w", key, err)
		}
	}
	return folded, id, nil
}

func parseLong(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the value %.200q is not a 64-bit whole number", text)
	}
	return n, nil
}

type long struct {
	start, value int64
	fold         func(a, b int64) int64
}

func (l *long) reset()                                      { l.value = l.start }
func (l *long) partials(scratch []byte, yield func([]byte)) { yield(l.appendResult(scratch)) }
func (l *long) appendResult(dst []byte) []byte              { return strconv.AppendInt(dst, l.value, 10) }

func (l *long) add(value []byte) error {
	n, err := parseLong(value)
	l.value = l.fold(l.value, n)
	return err
}

type doubleSum struct{ sum float64 }

func (d *doubleSum) reset()                                      { d.sum = 0 }
func (d *doubleSum) partials(scratch []byte, yield func([]byte)) { yield(d.appendResult(scratch)) }
func (d *doubleSum) appendResult(dst []byte) []byte              { return writable.AppendDouble(dst, d.sum, 64) }

func (d *doubleSum) add(value []byte) error {
	x, err := strconv.ParseFloat(string(bytes.TrimSpace(value)), 64)
	if err != nil {
		return fmt.Errorf("the value %.200q is not a number", value)
	}
	d.sum += x
	return nil
}

type extremeString struct {
	sign int
	seen bool
	best []byte
}

func (e *extremeString) reset()                                { e.seen = false }
func (e *extremeString) partials(_ []byte, yield func([]byte)) { yield(e.best) }
func (e *extremeString) appendResult(dst []byte) []byte        { return append(dst, e.best...) }

func (e *extremeString) add(value []byte) error {
	if !e.seen || bytes.Compare(value, e.best) == e.sign {
		e.seen, e.best = true, append(e.best[:0], value...)
	}
	return nil
}

type distinct struct{ values map[string]bool }

func (d *distinct) reset() { d.values = map[string]bool{} }

func (d *distinct) add(value []byte) error {
	if !d.values[string(value)] {
		d.values[string(value)] = true
	}
	return nil
}

func (d *distinct) partials(scratch []byte, yield func([]byte)) {
	for _, value := range slices.Sorted(maps.Keys(d.values)) {
		yield(append(scratch, value...))
	}
}

func (d *distinct) appendResult(dst []byte) []byte {
	return strconv.AppendInt(dst, int64(len(d.values)), 10)
}

// histogram takes "item", or "item", a tab and a count.
type histogram struct{ counts map[string]int64 }

func (h *histogram) reset() { h.counts = map[string]int64{} }

func (h *histogram) add(value []byte) (err error) {
	count := int64(1)
	if tab := bytes.LastIndexByte(value, '\t'); tab >= 0 {
		count, err = parseLong(value[tab+1:])
		value = value[:tab]
	}
	h.counts[string(value)] += count
	return err
}

func (h *histogram) partials(scratch []byte, yield func([]byte)) {
	for _, item := range slices.Sorted(maps.Keys(h.counts)) {
		yield(fmt.Appendf(scratch, "%s\t%d", item, h.counts[item]))
	}
}

// appendResult gives the number of items, then the least, median, greatest, mean and standard deviation of their counts.
func (h *histogram) appendResult(dst []byte) []byte {
	counts := slices.Sorted(maps.Values(h.counts))
	n := len(counts)
	var total int64
	for _, count := range counts {
		total += count
	}
	mean, squares := float64(total)/float64(n), 0.0
	for _, count := range counts {
		distance := float64(count) - mean
		squares += float64(distance * distance) // the conversion forbids a fused multiply-add, which rounds unlike Java
	}
	dst = fmt.Appendf(dst, "%d\t%d\t%d\t%d\t", n, counts[0], counts[n/2], counts[n-1])
	dst = append(writable.AppendDouble(dst, mean, 64), '\t')
	return writable.AppendDouble(dst, math.Sqrt(squares/float64(n)), 64)
}
