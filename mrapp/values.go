package mrapp

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
	"github.com/bobbin/bobbin/mrapp/internal/repeat"
)

// Values are the values of one group. They are streamed, so a group may be larger
// than memory, and can be walked only once. Those that are not walked are skipped.
type Values[V any] struct {
	cursor
	get        func([]byte) V
	inKey      bool // OrderBy put the whole value behind the key
	walked     bool
	repeats    *repeat.Expander // nil unless the records came with counts
	currentKey any              // a func() K, if a group's keys may differ
}

// All returns the values. Walking them a second time fails the task.
func (v *Values[V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		for more := v.start(); more; more = v.step() {
			if !yield(v.current()) {
				return
			}
		}
	}
}

// SkipRepeats passes over records that follow the one being walked and are known to equal it, and returns
// their number. A reducer may then handle them all at once. It finds none unless repeats are counted; see Shuffle.Repeats.
func (v *Values[V]) SkipRepeats() int {
	if v.repeats == nil || !v.inGroup {
		return 0
	}
	skipped := v.repeats.Skip()
	v.records += int64(skipped)
	v.meter.Add(skipped)
	return skipped
}

func (v *Values[V]) start() bool {
	if v.walked {
		v.state.Fail(BadInput(errors.New("the values of a key were walked twice: they are streamed, so collect those that are needed again")))
		return false
	}
	v.walked = true
	return true
}

func (v *Values[V]) current() V {
	if v.inKey {
		return v.get(v.key[v.keyEnd:])
	}
	return v.get(v.value)
}

// CurrentKey returns the key of the value being walked. It differs from the group's
// key, which is its first, only if the Shuffle has Group or Compare.
func CurrentKey[K, V any](groupKey K, values *Values[V]) K {
	if values.currentKey == nil || !values.inGroup {
		return groupKey
	}
	return values.currentKey.(func() K)()
}

// Flatten returns a reducer's input record by record, each with its own key.
func Flatten[K, V any](groups iter.Seq2[K, *Values[V]]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		groups(func(key K, values *Values[V]) bool {
			for more := values.start(); more; more = values.step() {
				if !yield(CurrentKey(key, values), values.current()) {
					return false
				}
			}
			return true
		})
	}
}

// cursor walks sorted records group by group.
type cursor struct {
	in    engine.Records
	state *engine.Task
	meter engine.Meter

	key, value []byte
	keyEnd     int  // where, in key, the bytes of OrderBy start
	held       bool // key and value are a record
	inGroup    bool // and it belongs to the current group
	records    int64

	groupKey []byte // a copy of the group's first key, up to keyEnd
	prefixed bool   // OrderBy has lengthened the keys
	// same, if set, decides in place of groupKey whether key continues the group, and sets keyEnd.
	same func() bool
}

// step moves to the next record, and reports whether it is in the same group.
func (c *cursor) step() bool {
	c.records++
	if !c.read() {
		return false
	}
	switch key := c.key; {
	case c.same != nil:
		c.inGroup = c.same()
	case c.prefixed:
		c.inGroup = bytes.HasPrefix(key, c.groupKey)
	default:
		c.inGroup = string(key) == string(c.groupKey)
	}
	return c.inGroup
}

func (c *cursor) read() bool {
	if c.key, c.value, c.held = c.in.Next(); c.held && c.meter.Tick() {
		return true
	}
	c.held, c.inGroup = false, false
	c.state.Fail(c.in.Err())
	return false
}

// groups is the input of a reducer or a combiner.
type groups[K, V any] struct {
	values         Values[V]
	readKey        func([]byte) (K, []byte)
	borrowKey      func([]byte) (K, []byte)
	started, ended bool
	count          int64
	reducing       bool
	hot            []engine.HotKey // the largest groups so far, largest first
}

const hotKeys = 5

func (s *Shuffle[K, V]) reduceGroups(t *Task, in engine.Records) *groups[K, V] {
	same := s.Group
	if same == nil {
		same = s.Compare
	}
	g := s.newGroups(t, in, engine.ReduceInputRecords, same)
	g.reducing = true
	return g
}

// newGroups groups records whose keys are equal: under compare, or as bytes if that is nil.
func (s *Shuffle[K, V]) newGroups(t *Task, in engine.Records, counter string, compare func(a, b K) int) *groups[K, V] {
	slab := new(ordered.Slab)
	g := &groups[K, V]{readKey: s.keyReader(slab), borrowKey: s.keyReader(nil)}
	v := &g.values
	if s.countsRepeats() {
		expanded := repeat.Expand(in)
		if in = expanded; compare == nil { // A comparator is to see every key.
			v.repeats = expanded
		}
	}
	v.cursor = cursor{in: in, state: t.state, meter: t.state.Meter(counter), prefixed: s.OrderBy.bind != nil}
	if v.prefixed {
		_, v.get = s.OrderBy.bind(slab)
	}
	if v.inKey = v.get != nil; !v.inKey {
		v.get = s.Value.coder(slab).get
	}
	if compare != nil {
		// As on Hadoop, each key is compared with the one before it.
		var previous []byte
		readPrevious, readCurrent := s.keyReader(nil), s.keyReader(slab)
		v.same = func() bool {
			if v.records == 1 {
				previous = append(previous[:0], v.groupKey...)
			}
			before, _ := readPrevious(previous)
			key, rest := g.borrowKey(v.key)
			same := compare(before, key) == 0
			previous, v.keyEnd = append(previous[:0], v.key...), len(v.key)-len(rest)
			return same
		}
		v.currentKey = func() K {
			key, _ := readCurrent(v.key)
			return key
		}
	}
	return g
}

func (g *groups[K, V]) all(yield func(K, *Values[V]) bool) {
	v := &g.values
	if g.ended {
		v.state.Fail(BadInput(errors.New("the reducer ranged over its groups again after they had ended")))
		return
	}
	if !g.started {
		g.started = true
		v.read()
	}
	for {
		for v.inGroup {
			v.step()
		}
		if g.reducing && v.records > 0 && (len(g.hot) < hotKeys || v.records > g.hot[hotKeys-1].Records) {
			g.noteHot()
		}
		if !v.meter.Live() {
			return // with the key at fault still current
		}
		if !v.held {
			g.ended = true
			return
		}
		v.groupKey = append(v.groupKey[:0], v.key...)
		key, rest := g.readKey(v.groupKey)
		v.keyEnd = len(v.key) - len(rest)
		v.groupKey = v.groupKey[:v.keyEnd]
		v.inGroup, v.walked, v.records = true, false, 0
		g.count++
		if !yield(key, v) {
			return
		}
	}
}

func (g *groups[K, V]) describe() string {
	key, _ := g.borrowKey(g.values.groupKey)
	return describeKey(key)
}

func (g *groups[K, V]) noteHot() {
	at := 0
	for at < len(g.hot) && g.hot[at].Records >= g.values.records {
		at++
	}
	g.hot = slices.Insert(g.hot, at, engine.HotKey{Key: g.describe(), Records: g.values.records})
	g.hot = g.hot[:min(len(g.hot), hotKeys)]
}

// walk runs body, which ranges over g.all, and reports what it read.
func (g *groups[K, V]) walk(body func() error) error {
	state := g.values.state
	err := engine.Protect(body)
	g.values.meter.Flush()
	if first := state.Err(); first != nil {
		err = first
	}
	if err != nil && g.count > 0 && !g.ended {
		return engine.At("key "+g.describe(), err)
	}
	if g.reducing {
		state.Count(engine.ReduceInputGroups, g.count)
		state.SetHotKeys(g.hot)
	}
	return err
}

// describeKey returns a short, quoted form of a key that is safe to print.
func describeKey[K any](key K) string {
	const most = 80
	text := Formatter[K](", ")(nil, key)
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
