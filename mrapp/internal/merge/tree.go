// Package merge joins sorted runs into one sorted stream. Records with equal
// keys come out in the order of their runs, which keeps values in input order.
package merge

import (
	"encoding/binary"
	"math"
	"sync/atomic"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

// Tree is a tree of losers with offset-value codes.
//
// Keys are cut into columns of six bytes. A key's code, relative to a smaller
// key, names the first column in which they differ and holds that column's
// bytes. Each loser's code is relative to the key that beat it, so along the
// path of a replay all are relative to the last winner, and comparing codes
// compares keys, however long a prefix they share. Only a tie reads the keys.
type Tree struct {
	readers  []runfile.Reader
	losers   []entry // from 1; the leaves are len(readers) and up
	winner   entry
	started  bool
	compare  engine.Compare
	err      error
	total    int64
	consumed atomic.Int64
	steps    uint32
}

type entry struct {
	code uint64
	run  int
}

// A code is | lastColumn - column, 13 bits | the column's bytes, 48 | how many there are, 3 |.
const (
	columnBytes = 6
	lastColumn  = 1<<13 - 2

	equal     = 0
	undecided = 1 // the keys differ past the last column, or a comparator orders them
	exhausted = math.MaxUint64
)

// code returns the code of a key that is greater than one with which it shares a prefix.
func code(key []byte, shared int) uint64 {
	column := uint(shared) / columnBytes
	if column >= lastColumn {
		return undecided
	}
	at := column * columnBytes
	n := min(uint(len(key))-at, columnBytes)
	bytes := binary.BigEndian.Uint64(key[at:at+8]) &^ (math.MaxUint64 >> (8 * n & 63)) // within runfile.KeySlack
	return uint64(lastColumn-column)<<51 | bytes>>13 | uint64(n)
}

// equalCode returns the code of a key relative to an equal one. Runs do not
// say when very long keys are equal, so none of those may claim to be.
func equalCode(key []byte) uint64 {
	if len(key) >= runfile.MaxShared {
		return undecided
	}
	return equal
}

// Reset starts on runs, in the order of compare, or of bytes if that is nil.
func (t *Tree) Reset(runs []runfile.Run, compare engine.Compare) {
	n := max(len(runs), 1)
	if cap(t.readers) < n {
		t.readers, t.losers = make([]runfile.Reader, n), make([]entry, n)
	}
	clear(t.readers[n:cap(t.readers)])
	t.readers, t.losers = t.readers[:n], t.losers[:n]
	t.started, t.compare, t.err, t.total = false, compare, nil, 0
	t.readers[0].Reset(runfile.Run{})
	for i, run := range runs {
		t.readers[i].Reset(run)
		t.total += run.Size()
	}
}

// Fraction returns how much of the runs has been read. Any goroutine may call it.
func (t *Tree) Fraction() float64 { return float64(t.consumed.Load()) / float64(max(t.total, 1)) }

// Err says why Next stopped early.
func (t *Tree) Err() error { return t.err }

// Next returns the next record, which is valid until the following call.
func (t *Tree) Next() (key, value []byte, ok bool) {
	w := t.winner
	switch {
	case !t.started:
		t.started = true
		w = t.build(1)
	case w.code != exhausted:
		w.code = t.advance(w.run)
		losers := t.losers
		for node := uint(len(losers)+w.run) / 2; node > 0; node /= 2 {
			other := losers[node]
			if other.code == w.code {
				w, losers[node] = t.breakTie(w, other)
				continue
			}
			// Written so that it compiles to conditional moves: the outcome is a coin toss.
			winner, loser := w.run, other.run
			if other.code < w.code {
				winner, loser = loser, winner
			}
			w, losers[node] = entry{min(w.code, other.code), winner}, entry{max(w.code, other.code), loser}
		}
	}
	if t.winner = w; w.code == exhausted || t.err != nil {
		return nil, nil, false
	}
	if t.steps++; t.steps%(1<<16) == 0 {
		t.publish()
	}
	r := &t.readers[w.run]
	return r.Key, r.Value, true
}

func (t *Tree) publish() {
	var sum int64
	for i := range t.readers {
		sum += t.readers[i].Consumed()
	}
	t.consumed.Store(sum)
}

// advance reads a run's next record, and returns its code relative to the one before.
func (t *Tree) advance(run int) uint64 {
	r := &t.readers[run]
	switch {
	case !r.Next():
		if t.err == nil {
			t.err = r.Err()
		}
		return exhausted
	case t.compare != nil:
		return undecided
	case r.Shared == len(r.Key):
		return equalCode(r.Key)
	}
	return code(r.Key, r.Shared)
}

// build plays the first round below node. First keys are coded relative to the empty key.
func (t *Tree) build(node int) entry {
	if run := node - len(t.readers); run >= 0 {
		return entry{t.advance(run), run}
	}
	winner, loser := t.build(2*node), t.build(2*node+1)
	if winner.code == loser.code {
		winner, loser = t.breakTie(winner, loser)
	} else if loser.code < winner.code {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner
}

// breakTie orders two entries with one code, and codes the loser relative to the winner.
func (t *Tree) breakTie(a, b entry) (winner, loser entry) {
	tied := a.code
	first, second := min(a.run, b.run), max(a.run, b.run)
	if tied == equal || tied == exhausted {
		return entry{tied, first}, entry{tied, second}
	}
	x, y := t.readers[first].Key, t.readers[second].Key
	if t.compare != nil {
		if t.compare(x, y) > 0 {
			first, second = second, first
		}
		return entry{tied, first}, entry{tied, second}
	}
	shared := min(int(lastColumn-tied>>51)*columnBytes, len(x), len(y))
	shared += runfile.SharedPrefix(x[shared:], y[shared:])
	switch {
	case shared == len(x) && shared == len(y):
		return entry{tied, first}, entry{equalCode(y), second}
	case shared == len(y) || shared < len(x) && y[shared] < x[shared]:
		return entry{tied, second}, entry{code(x, shared), first}
	}
	return entry{tied, first}, entry{code(y, shared), second}
}
