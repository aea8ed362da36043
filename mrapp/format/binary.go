package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format/internal/window"
)

var recordLength = conf.IntIn("fixedlengthinputformat.record.length", 0, 1, math.MaxInt32,
	"Bytes in each record of fixed-length input.")

// FixedLength reads records of size bytes; if size is 0, the configuration gives
// it. A file that ends inside a record fails the job.
func FixedLength(size int) mrapp.InputFormat[[]byte] { return fixedLength(size, true) }

// BorrowedFixedLength is like FixedLength, but each record is valid only until the next is read.
func BorrowedFixedLength(size int) mrapp.InputFormat[[]byte] { return fixedLength(size, false) }

func fixedLength(size int, keep bool) mrapp.InputFormat[[]byte] {
	sizeIn := func(c conf.Config) int { return cmp.Or(size, recordLength.Get(c)) }
	read := func(t *mrapp.Task, r mrapp.FileRange) (mrapp.RecordReader[[]byte], error) {
		return openFixed(t, r, sizeIn(t.Config()), keep)
	}
	return checked[[]byte]{mrapp.FileFormat[[]byte]{Splittable: true, Read: read}, func(p *mrapp.Plan) error {
		return checkLength(p.Task(), sizeIn(p.Config()))
	}}
}

func checkLength(t *mrapp.Task, size int) error {
	if size < 1 {
		return fmt.Errorf("fixed-length input needs a record length above 0: set %s", recordLength.Name)
	}
	if size > t.MaxRecordSize() {
		return tooLarge(t, "the record length")
	}
	return nil
}

func tooLarge(t *mrapp.Task, what string) error {
	return fmt.Errorf("%s is over the limit of %d bytes for a record; give the task more memory", what, t.MaxRecordSize())
}

// fixedReader reads the records that start in its range.
type fixedReader struct {
	*source
	in          window.Window
	size        int
	offset, end int64
}

func openFixed(t *mrapp.Task, r mrapp.FileRange, size int, keep bool) (_ mrapp.RecordReader[[]byte], err error) {
	if err := checkLength(t, size); err != nil {
		return nil, mrapp.BadInput(err)
	}
	f := &fixedReader{source: new(source), size: size, end: math.MaxInt64}
	if r.Compressed() {
		f.ReadCloser, err = t.OpenDecompressed(r.File)
	} else {
		f.offset, f.end = (r.Start+int64(size)-1)/int64(size)*int64(size), r.Start+r.Length
		f.ReadCloser, err = t.Open(r.File, min(f.offset, r.Size))
	}
	f.in.Keep = keep
	f.in.Reset(f.source, f.offset)
	return f, err
}

func (f *fixedReader) Offset() int64 { return f.offset }

func (f *fixedReader) Next() ([]byte, error) {
	if f.offset = f.in.Offset(); f.offset >= f.end {
		return nil, io.EOF
	}
	record, err := f.in.Take(f.size)
	if err == nil {
		return record, nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file ends in a partial record, with %d of its %d bytes", len(f.in.Bytes()), f.size)
	}
	return nil, f.blame(err)
}

// File is a record of WholeFile.
type File struct {
	Path    string
	Content []byte
}

// WholeFile reads each file, of any kind, as one record. An empty file is a record too.
var WholeFile mrapp.InputFormat[File] = wholeFile{mrapp.FileFormat[File]{Read: readWhole}}

type wholeFile struct{ mrapp.FileFormat[File] }

// Splits refuses no suffix, since the mapper and not the format interprets the bytes.
func (wholeFile) Splits(p *mrapp.Plan, paths []string) ([]mrapp.Split, error) {
	files, err := p.List(paths...)
	if err != nil {
		return nil, err
	}
	return p.SplitFiles(files, false)
}

func readWhole(t *mrapp.Task, r mrapp.FileRange) (_ mrapp.RecordReader[File], err error) {
	var in io.ReadCloser
	limit := int64(t.MaxRecordSize())
	switch {
	case r.Compressed():
		in, err = t.OpenDecompressed(r.File)
	case r.Size > limit:
		err = mrapp.BadInput(tooLarge(t, "the file"))
	default:
		in, err = t.Open(r.File, 0)
	}
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content := bytes.NewBuffer(make([]byte, 0, min(r.Size, limit)+bytes.MinRead))
	if n, err := content.ReadFrom(io.LimitReader(in, limit+1)); err != nil {
		return nil, err
	} else if n > limit {
		return nil, mrapp.BadInput(tooLarge(t, "the decompressed file"))
	}
	var end error
	return reader[File]{nothing[File]{}, func() (File, error) {
		err, end = end, io.EOF
		return File{r.Path, content.Bytes()}, err
	}}, nil
}

// BinaryOutput writes each key's bytes and then its value's, with nothing between
// or after them. Pass it to a job without calling it.
func BinaryOutput() mrapp.OutputFormat[[]byte, []byte] { return binaryOutput{} }

type binaryOutput struct{}

func (binaryOutput) Create(t *mrapp.Task, name string) (mrapp.RecordWriter[[]byte, []byte], error) {
	return createBatched(t, name, nil, func(dst, key, value []byte) ([]byte, error) {
		return append(append(dst, key...), value...), nil
	})
}
