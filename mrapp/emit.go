package mrapp

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/bobbin/bobbin/mrapp/internal/combine"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
	"github.com/bobbin/bobbin/mrapp/internal/repeat"
)

// emitter encodes and partitions what a mapper or a combiner emits.
type emitter[K, V any] struct {
	task      *Task
	out       engine.Collector
	meter     engine.Meter
	bytes     int64
	reducers  int
	places    bool // there are several reducers, and no latePlacer
	partition func(K, V, int) int
	hash      func(K, int) int

	rawKey, rawValue bool
	putKey           func([]byte, K) []byte
	putOrder         func([]byte, V) []byte // nil without OrderBy
	putValue         func([]byte, V) []byte // nil if the value is raw, empty, or all in the key
	key, value       []byte
}

// collect gives body an emit function that feeds out.
func (s *Shuffle[K, V]) collect(t *Task, out engine.Collector, counter string, body func(emit func(K, V)) error) error {
	finish := func() {}
	e := s.newEmitter(t, out, counter)
	if s.countsRepeats() {
		if e.places && e.rawKey && (e.partition == nil || e.rawValue) {
			e.places, e.out = false, &latePlacer[K, V]{out, e}
		}
		memory := repeat.TableBytes(t.Memory())
		if counter == engine.CombineOutputRecords {
			memory = 0 // A combiner emits by key, so its repeats are neighbours.
		}
		repeats := repeat.NewCollector(e.out, memory)
		defer repeats.Close()
		e.out, finish = repeats, repeats.Flush
	}
	emit := e.emitter()
	// A table can hold only values that borrow nothing, and it would reorder keys that Compare finds equal.
	if s.Combine != nil && s.Compare == nil && ordered.Flat(reflect.TypeFor[V]()) {
		table := combine.New(out.Reserve(), s.Combine, e.drainer(s.Key.coder(nil), s.Value.coder(nil)))
		defer table.Close()
		emit, finish = e.tableEmitter(table), func() {
			table.Flush()
			t.state.Count(engine.CombineInputRecords, table.Records)
			t.state.Count(engine.CombineOutputRecords, table.Drained)
			e.bytes = table.KeyBytes + table.Records*int64(unsafe.Sizeof(*new(V)))
		}
	}
	defer e.meter.Close()
	if err := body(emit); err != nil {
		return err
	}
	finish()
	if counter == engine.MapOutputRecords {
		t.state.Count(engine.MapOutputBytes, e.bytes)
	}
	return nil
}

func (s *Shuffle[K, V]) newEmitter(t *Task, out engine.Collector, counter string) *emitter[K, V] {
	key := s.Key.coder(nil)
	e := &emitter[K, V]{
		task: t, out: out, meter: t.state.Meter(counter), reducers: t.Reducers(), places: t.Reducers() > 1,
		partition: s.Partition, hash: s.Key.Partitioner(),
		rawKey: s.Key.raw, rawValue: s.Value.raw, putKey: key.put,
	}
	if s.OrderBy.bind != nil {
		var whole func([]byte) V
		e.putOrder, whole = s.OrderBy.bind(nil)
		e.rawKey, e.putKey = false, key.putField
		if whole != nil {
			e.rawValue = false
			return e
		}
	}
	if !e.rawValue && unsafe.Sizeof(*new(V)) > 0 {
		e.putValue = s.Value.coder(nil).put
	}
	return e
}

// place returns a record's partition among several. If it fails the task, the partition is 0.
func (e *emitter[K, V]) place(key K, value V) int {
	partition, err := e.choose(key, value)
	if err != nil {
		e.task.Fail(err)
	}
	return partition
}

func (e *emitter[K, V]) choose(key K, value V) (int, error) {
	if e.partition == nil {
		return e.hash(key, e.reducers), nil
	}
	partition := e.partition(key, value, e.reducers)
	if partition < 0 || partition >= e.reducers {
		return 0, BadInput(fmt.Errorf("the partitioner sent key %s to reducer %d, but the reducers are 0 to %d",
			describeKey(key), partition, e.reducers-1))
	}
	return partition, nil
}

// latePlacer partitions records behind the table of repeats, and so once for many. It serves
// where the partitioner's arguments need no decoding.
type latePlacer[K, V any] struct {
	engine.Collector
	emitter *emitter[K, V]
}

func (p *latePlacer[K, V]) Add(_ int, key, stored []byte) {
	var value V
	if p.emitter.rawValue {
		_, bytes := repeat.Split(stored)
		value = rawValue[V](&bytes)
	}
	var partition int
	err := engine.Protect(func() (err error) {
		partition, err = p.emitter.choose(rawValue[K](&key), value)
		return err
	})
	if err != nil { // The mapper has moved on, so its position would mislead.
		p.emitter.task.Fail(engine.At("key "+describeKey(string(key)), err))
		return
	}
	p.Collector.Add(partition, key, stored)
}

// emitter is kept out of line, as are other makers of per-record closures: the
// compiler inlines no calls in a closure whose maker it has inlined.
//
//go:noinline
func (e *emitter[K, V]) emitter() func(K, V) {
	if e.rawKey && e.rawValue && !e.places { // Such records are often tiny, as a pipe's are.
		return func(key K, value V) {
			if e.meter.Tick() {
				k, v := rawBytes(&key), rawBytes(&value)
				e.bytes += int64(len(k) + len(v))
				e.out.Add(0, k, v)
			}
		}
	}
	return func(key K, value V) {
		if !e.meter.Tick() {
			return
		}
		var k, v []byte
		if e.rawKey {
			k = rawBytes(&key)
		} else {
			if k = e.putKey(e.key[:0], key); e.putOrder != nil {
				k = e.putOrder(k, value)
			}
			e.key = k
		}
		if e.rawValue {
			v = rawBytes(&value)
		} else if e.putValue != nil {
			v = e.putValue(e.value[:0], value)
			e.value = v
		}
		e.bytes += int64(len(k) + len(v))
		partition := 0
		if e.places {
			partition = e.place(key, value)
		}
		e.out.Add(partition, k, v)
	}
}

// tagged reports whether a key in the table is followed by its partition. A job's own
// partitioner sees the value, so it must run before values are combined.
func (e *emitter[K, V]) tagged() bool { return e.partition != nil && e.reducers > 1 }

//go:noinline
func (e *emitter[K, V]) tableEmitter(table *combine.Table[V]) func(K, V) {
	if e.rawKey && !e.tagged() {
		return func(key K, value V) {
			if e.meter.Tick() {
				table.Add(rawText(&key), value)
			}
		}
	}
	return func(key K, value V) {
		if !e.meter.Tick() {
			return
		}
		if e.key = e.putKey(e.key[:0], key); e.tagged() {
			e.key = binary.BigEndian.AppendUint16(e.key, uint16(e.place(key, value)))
		}
		table.Add(ordered.String(e.key), value)
	}
}

// drainer returns the function that takes what leaves the table.
//
//go:noinline
func (e *emitter[K, V]) drainer(keys coder[K], values coder[V]) func([]byte, V) {
	return func(key []byte, value V) {
		partition := 0
		if e.tagged() {
			key, partition = key[:len(key)-2], int(binary.BigEndian.Uint16(key[len(key)-2:]))
		} else if e.reducers > 1 {
			partition = e.hash(keys.get(key), e.reducers)
		}
		e.value = values.put(e.value[:0], value)
		e.out.Add(partition, key, e.value)
	}
}

// A job's package compiles its own copy of the generic record path, and can inline there
// only those internal functions that this package has inlined. One copy here sees to that.
var _ = NewJob[string, string, int64, string, int64]

const _ = uint16(engine.MaxReducers) // A partition fits a tag.
