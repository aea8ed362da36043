package mrapp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// File is an input file, as Plan.List found it. Reading it fails if it has changed since.
type File struct {
	Path string // a plain path, or a URL
	Size int64

	pinned storage.File
}

// URL returns the file's path with its scheme, as Hadoop prints it.
func (f File) URL() string { return f.pinned.URL.Qualified() }

// BlockSize returns the size of the file's blocks, or 0 where files have none.
func (f File) BlockSize() int64 { return f.pinned.BlockSize }

// Compressed reports whether the file's name has the suffix of a codec.
func (f File) Compressed() bool {
	codec, _ := compress.ForPath(f.Path)
	return codec != compress.None
}

// Whole returns the range that covers the file.
func (f File) Whole() FileRange { return FileRange{File: f, Length: f.Size} }

// FileRange is a part of a file. Its format decides which records belong to it.
type FileRange struct {
	File
	Start, Length int64
}

// Split is the input of one map: ranges of files, or anything that its format can describe in Data.
type Split struct {
	Files []FileRange
	Data  []byte
	Size  int64    // of the input, in bytes; if 0, the sum of the ranges
	Hosts []string // where the map had best run
	// Divisible tells a sampler, in the client, that any part of an uncompressed range can be read alone.
	Divisible bool

	source int
}

func (s Split) size() int64 {
	var sum int64
	for _, r := range s.Files {
		sum += r.Length
	}
	return cmp.Or(s.Size, sum)
}

// String describes the split for people.
func (s Split) String() string {
	if len(s.Files) == 0 {
		return fmt.Sprintf("split %.60q", s.Data)
	}
	first := fmt.Sprintf("%s:%d+%d", s.Files[0].Path, s.Files[0].Start, s.Files[0].Length)
	if len(s.Files) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(s.Files)-1)
	}
	return first
}

// MaxMaps is the most splits that a job may have.
const MaxMaps = engine.MaxMaps

// The default split size depends on the input alone, never on the cluster.
const (
	leastDefaultSplit = 8 << 20
	mostDefaultSplit  = 128 << 20
	defaultSplitCount = 8
	// openCost is what opening a file weighs, in bytes, when files are packed.
	openCost = 4 << 10
)

// SplitFiles cuts large files and packs small ones, in order, into splits of the configured size.
// Compressed files are never cut, and no file is unless splittable is set.
func (p *Plan) SplitFiles(files []File, splittable bool) ([]Split, error) {
	var total int64
	for _, f := range files {
		total += f.Size + openCost
	}
	size := cmp.Or(engine.MaxSplitSize.Get(p.Config()), min(max(total/defaultSplitCount+1, leastDefaultSplit), mostDefaultSplit))
	size = min(max(size, engine.MinSplitSize.Get(p.Config())), 1<<60)
	slack, pack := size+size/10, packFiles.Get(p.Config())

	var splits []Split
	room := int64(-1) // in the last split
	for _, f := range files {
		for start := int64(0); start == 0 || start < f.Size; {
			r := FileRange{f, start, f.Size - start}
			if r.Length > slack && splittable && !f.Compressed() {
				r.Length = size
			}
			if !pack || r.Length > room {
				if len(splits) == engine.MaxMaps {
					return nil, errTooManySplits
				}
				splits, room = append(splits, Split{Divisible: splittable}), slack
			}
			last := &splits[len(splits)-1]
			last.Files = append(last.Files, r)
			room -= r.Length + openCost
			start += max(r.Length, 1)
		}
	}
	return splits, p.Locate(splits)
}

// Locate sets the Hosts of each split to the machines that hold most of its ranges.
func (p *Plan) Locate(splits []Split) error {
	var file storage.URL
	var blocks []storage.Block
	for i := range splits {
		held := map[string]int64{}
		for _, r := range splits[i].Files {
			if r.pinned.URL != file {
				var err error
				if blocks, err = p.task.store.Blocks(p.task.Context(), r.pinned); err != nil {
					return err
				}
				file = r.pinned.URL
			}
			for _, b := range blocks {
				if shared := min(r.Start+r.Length, b.Offset+b.Length) - max(r.Start, b.Offset); shared > 0 {
					for _, host := range b.Hosts {
						held[host] += shared
					}
				}
			}
		}
		var hosts []string
		for host := range held {
			hosts = append(hosts, host)
		}
		slices.SortFunc(hosts, func(a, b string) int { return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b)) })
		splits[i].Hosts = hosts[:min(len(hosts), 3)]
	}
	return nil
}

// encode packs the split for its task, which runs the same executable and so needs no version.
func (s Split) encode() []byte {
	numbers := func(dst []byte, values ...int64) []byte {
		for _, v := range values {
			dst = binary.AppendVarint(dst, v)
		}
		return dst
	}
	texts := func(dst []byte, values ...string) []byte {
		for _, v := range values {
			dst = append(numbers(dst, int64(len(v))), v...)
		}
		return dst
	}
	out := texts(numbers(nil, int64(s.source), s.Size), ordered.String(s.Data))
	for _, r := range s.Files {
		f := r.pinned
		out = texts(numbers(out, r.Start, r.Length, f.Size, f.BlockSize), f.URL.Scheme, f.URL.Host, f.URL.Path, f.Version)
	}
	return out
}

func decodeSplit(src []byte) (s Split, err error) {
	damaged := func() { src, err = nil, errors.New("the description of the task's split is damaged") }
	number := func() int64 {
		v, n := binary.Varint(src)
		if n <= 0 {
			damaged()
			return 0
		}
		src = src[n:]
		return v
	}
	text := func() string {
		n := number()
		if n < 0 || n > int64(len(src)) {
			damaged()
			return ""
		}
		v := string(src[:n])
		src = src[n:]
		return v
	}
	s = Split{source: int(number()), Size: number(), Data: []byte(text())}
	for len(src) > 0 {
		r := FileRange{Start: number(), Length: number()}
		f := storage.File{Size: number(), BlockSize: number(), URL: storage.URL{Scheme: text(), Host: text(), Path: text()}, Version: text()}
		r.File = File{Path: f.URL.String(), Size: f.Size, pinned: f}
		s.Files = append(s.Files, r)
	}
	return s, err
}
