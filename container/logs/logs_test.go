package logs

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// A reader that starts anywhere gets the true bytes at each offset, and is told of every gap.
func TestCapKeepsStartAndEnd(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		capBytes := 8 * rapid.Int64Range(2, 12).Draw(t, "eighth")
		w := NewWriter(dir, Stdout, capBytes)
		defer w.Close()
		var all []byte
		for _, data := range rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 60)).Draw(t, "writes") {
			w.Append(data)
			all = append(all, data...)
		}
		size := int64(len(all))
		if got, _ := Size(dir, Stdout); got != size || w.Written() != size {
			t.Fatalf("size %d, want %d", got, size)
		}
		var kept, offset int64
		limit := rapid.Int64Range(5, 200).Draw(t, "limit")
		for piece := (Piece{}); !piece.AtEnd; offset = piece.Next {
			var err error
			if piece, err = Read(dir, Stdout, offset, limit); err != nil || !bytes.Equal(piece.Data, all[offset+piece.Dropped:piece.Next]) {
				t.Fatalf("at %d: %+v, %v", offset, piece, err)
			}
			if offset == 0 && piece.Dropped > 0 {
				t.Fatal("the start was dropped")
			}
			kept += int64(len(piece.Data))
		}
		if offset != size || kept > capBytes || kept < min(size, capBytes*7/8) {
			t.Fatalf("kept %d of %d bytes under a cap of %d", kept, size, capBytes)
		}
		if tail, _ := Read(dir, Stdout, -10, 100); !bytes.Equal(tail.Data, all[max(size-10, 0):]) {
			t.Fatalf("tail %+v", tail)
		}
	})
}

func TestWhatTheDiskRefusesIsAGap(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(dir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w := NewWriter(dir, Stderr, 1000)
	defer w.Close()
	w.Append([]byte("lost"))
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	w.Append([]byte("kept"))
	if piece, err := Read(dir, Stderr, 0, 100); err != nil || string(piece.Data) != "kept" || piece.Dropped != 4 {
		t.Errorf("got %+v, %v", piece, err)
	}
}
