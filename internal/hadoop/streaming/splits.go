package streaming

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/mrapp"
)

// A piece is one of Hadoop's splits. It gets a child of its own, which is told
// the number that Hadoop's map would have, whichever task it runs in.
type piece struct {
	mrapp.FileRange
	number int
	data   []byte // for its format; such a piece is alone in its split
}

const (
	defaultBlockSize = 32 << 20
	maxPieces        = 2_000_000
	// packedTasks is how many tasks a job keeps when its pieces are packed. A
	// small file may be a long job for a script, so their size alone cannot decide.
	packedTasks = 64
)

// splitRule holds the settings of Hadoop's old API for cutting files.
type splitRule struct {
	maps, minSize, localBlockSize int64
}

func (p *properties) splitRule() splitRule {
	rule := splitRule{
		maps:           max(p.number(keyMaps, 2, 0), 1),
		minSize:        max(p.number("mapreduce.input.fileinputformat.split.minsize", 0, 0), 1),
		localBlockSize: p.number("fs.local.block.size", defaultBlockSize, 1),
	}
	if p.word("mapreduce.framework.name", "") == "local" {
		rule.maps = 1
	}
	return rule
}

// cut returns the pieces into which Hadoop would cut files, in input order.
func (r splitRule) cut(files []mrapp.File, splittable func(mrapp.File) bool) ([]piece, error) {
	var total int64
	for _, f := range files {
		total += f.Size
	}
	var pieces []piece
	for _, f := range files {
		size := max(r.minSize, min(total/r.maps, cmp.Or(f.BlockSize(), r.localBlockSize)))
		rest := f.Whole()
		for cut := splittable(f); cut && float64(rest.Length)/float64(size) > 1.1; {
			if len(pieces) > maxPieces {
				return nil, fmt.Errorf("the input makes more than %d splits: lower %s, or raise the minimum split size", maxPieces, keyMaps)
			}
			pieces = append(pieces, piece{File: f, Start: rest.Start, Length: size})
			rest.Start, rest.Length = rest.Start+size, rest.Length-size
		}
		pieces = append(pieces, piece{FileRange: rest})
	}
	return pieces, nil
}

// number gives pieces their maps' numbers: the longest is first.
func number(pieces []piece, length func(i int) int64) {
	longestFirst := make([]int, len(pieces))
	for i := range longestFirst {
		longestFirst[i] = i
	}
	slices.SortStableFunc(longestFirst, func(a, b int) int { return cmp.Compare(length(b), length(a)) })
	for number, i := range longestFirst {
		pieces[i].number = number
	}
}

func inNumberOrder(pieces []piece) []piece {
	return slices.SortedFunc(slices.Values(pieces), func(a, b piece) int { return a.number - b.number })
}

// pack puts up to perSplit neighbouring pieces, and about a block of bytes, into each split.
func pack(pieces []piece, perSplit int) []mrapp.Split {
	var splits []mrapp.Split
	for _, p := range pieces {
		if n := len(splits); n == 0 || len(splits[n-1].Files) >= perSplit || splits[n-1].Size+p.Length > defaultBlockSize {
			splits = append(splits, mrapp.Split{})
		}
		addPiece(&splits[len(splits)-1], p)
	}
	return splits
}

func addPiece(split *mrapp.Split, p piece) {
	split.Files, split.Size = append(split.Files, p.FileRange), split.Size+p.Length
	split.Data = append(binary.BigEndian.AppendUint32(split.Data, uint32(p.number)), p.data...)
}

func pieceOf(split mrapp.Split, i int) piece {
	return piece{split.Files[i], int(binary.BigEndian.Uint32(split.Data[4*i:])), split.Data[4*len(split.Files):]}
}
