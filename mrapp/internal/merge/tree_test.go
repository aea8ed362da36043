package merge

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

func TestTreeIsStableAcrossColumnsAndPastTheLast(t *testing.T) {
	var tree Tree
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		stem := make([]byte, []int{0, 0, 3, 40, lastColumn*columnBytes - 4, runfile.MaxShared - 4}[random.IntN(6)])
		var runs []runfile.Run
		var want [][2][]byte
		byKey := func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) }
		for run := range random.IntN(9) {
			records := make([][2][]byte, random.IntN(12))
			for i := range records {
				key := bytes.Clone(stem)
				for range random.IntN(15) {
					key = append(key, byte(random.IntN(5)/4*255))
				}
				records[i] = [2][]byte{key, {byte(run), byte(i)}}
			}
			slices.SortStableFunc(records, byKey)
			runs, want = append(runs, makeRun(t, records)), append(want, records...)
		}
		slices.SortStableFunc(want, byKey)
		tree.Reset(runs, nil)
		for i, w := range want {
			if key, value, ok := tree.Next(); !ok || !bytes.Equal(key, w[0]) || !bytes.Equal(value, w[1]) {
				t.Fatalf("seed %d: record %d is %v, want %v: %v", seed, i, value, w[1], tree.Err())
			}
		}
		if _, _, ok := tree.Next(); ok || tree.Err() != nil {
			t.Fatalf("seed %d: no clean end: %v", seed, tree.Err())
		}
	}
}

func makeRun(t *testing.T, records [][2][]byte) runfile.Run {
	var stored bytes.Buffer
	w := runfile.NewWriter(&stored, 64, false)
	for _, r := range records {
		if err := w.Add(r[0], r[1]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.End(); err != nil {
		t.Fatal(err)
	}
	run, err := runfile.InMemory(stored.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return run
}
