// Package logs stores one output stream of a container within a cap, keeping its start and its end.
//
// A stream is a few plain files, each named after the offset of its first byte:
// stdout.0, stdout.16777216 and so on. The first is never removed, and of the
// others the oldest goes when a new one starts. So offsets never change, and
// another process can follow the stream without a lock.
package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Stream is the name of an output stream.
type Stream string

// The streams of a container.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

const chunksKept = 8

func chunkPath(dir string, stream Stream, start int64) string {
	return filepath.Join(dir, string(stream)+"."+strconv.FormatInt(start, 10))
}

// Writer appends to a stream. A silent stream makes no file, not even its directory.
type Writer struct {
	dir        string
	stream     Stream
	chunkBytes int64
	written    int64
	starts     []int64
	file       *os.File // the last chunk, while it takes more
}

// NewWriter returns a writer that keeps at most capBytes in dir.
func NewWriter(dir string, stream Stream, capBytes int64) *Writer {
	return &Writer{dir: dir, stream: stream, chunkBytes: max(capBytes/chunksKept, 1)}
}

// Append adds data. What the disk refuses is dropped, and readers see a gap:
// a full log disk must not stop the container.
func (w *Writer) Append(data []byte) {
	end := w.written + int64(len(data))
	for len(data) > 0 && (w.file != nil || w.startChunk() == nil) {
		room := w.starts[len(w.starts)-1] + w.chunkBytes - w.written
		n, err := w.file.Write(data[:min(int64(len(data)), room)])
		data, w.written = data[n:], w.written+int64(n)
		if err != nil || int64(n) == room {
			w.Close()
		}
		if err != nil {
			break
		}
	}
	w.written = end
}

func (w *Writer) startChunk() (err error) {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(chunkPath(w.dir, w.stream, w.written), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	if w.starts = append(w.starts, w.written); len(w.starts) > chunksKept {
		_ = os.Remove(chunkPath(w.dir, w.stream, w.starts[1])) // Retention removes the whole directory later.
		w.starts = slices.Delete(w.starts, 1, 2)
	}
	return nil
}

// Written returns how many bytes were appended, dropped ones included.
func (w *Writer) Written() int64 { return w.written }

// Close releases the writer's file.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close() // As with a failed write, there is nobody to tell.
		w.file = nil
	}
}

type chunk struct{ start, end int64 }

func listChunks(dir string, stream Stream) ([]chunk, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var chunks []chunk
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), string(stream)+".")
		start, err := strconv.ParseInt(suffix, 10, 64)
		if !ours || err != nil {
			continue
		}
		if info, err := entry.Info(); err == nil { // Otherwise the writer has just dropped it.
			chunks = append(chunks, chunk{start, start + info.Size()})
		}
	}
	slices.SortFunc(chunks, func(a, b chunk) int { return int(a.start - b.start) })
	return chunks, nil
}

// Size returns the offset of the end of a stream.
func Size(dir string, stream Stream) (int64, error) {
	chunks, err := listChunks(dir, stream)
	if len(chunks) == 0 {
		return 0, err
	}
	return chunks[len(chunks)-1].end, nil
}

// Piece is a run of a stream's bytes.
type Piece struct {
	Data    []byte
	Dropped int64 // between the requested offset and Data
	Next    int64 // the offset after Data
	AtEnd   bool  // nothing follows, so far
}

// Read returns up to limit bytes from offset, which counts from the end if it is negative.
func Read(dir string, stream Stream, offset, limit int64) (Piece, error) {
	for {
		chunks, err := listChunks(dir, stream)
		if err != nil {
			return Piece{}, err
		}
		piece, err := readChunks(dir, stream, chunks, offset, limit)
		if !errors.Is(err, fs.ErrNotExist) { // Otherwise a chunk was dropped meanwhile.
			return piece, err
		}
	}
}

func readChunks(dir string, stream Stream, chunks []chunk, offset, limit int64) (Piece, error) {
	var size int64
	if len(chunks) > 0 {
		size = chunks[len(chunks)-1].end
	}
	if offset < 0 {
		offset = max(size+offset, 0)
	}
	piece := Piece{Next: offset}
	for _, c := range chunks {
		if c.end <= piece.Next {
			continue
		}
		room := limit - int64(len(piece.Data))
		if room == 0 || c.start > piece.Next && len(piece.Data) > 0 {
			break
		}
		from := max(c.start, piece.Next)
		data, err := readRange(chunkPath(dir, stream, c.start), from-c.start, min(c.end-from, room))
		if err != nil {
			return Piece{}, err
		}
		piece.Dropped += from - piece.Next
		piece.Data, piece.Next = append(piece.Data, data...), from+int64(len(data))
	}
	piece.AtEnd = piece.Next >= size
	return piece, nil
}

func readRange(path string, offset, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, offset, size), data)
	return data, err
}
