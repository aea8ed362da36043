package streaming

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/bobbin/bobbin/mrapp"
)

// xmlSource is StreamXmlRecordReader. A record's key runs from a begin mark
// through the next end mark, and belongs to the range in which it starts.
func (p *properties) xmlSource() source {
	begin, end := p.text("stream.recordreader.begin", ""), p.text("stream.recordreader.end", "")
	if begin == "" || end == "" {
		p.refuse("-inputreader: StreamXmlRecordReader needs begin= and end=")
	}
	if p.flag("stream.recordreader.slowmatch", false) {
		p.refuse("-inputreader: StreamXmlRecordReader's slowmatch is not provided")
	}
	return func(t *mrapp.Task, r piece, rec *record) (pieceReader, error) {
		reader := &xmlReader{begin: []byte(begin), end: []byte(end), record: rec, next: r.Start, stop: r.Start + r.Length}
		var in io.ReadCloser
		var err error
		if r.Compressed() {
			reader.stop = math.MaxInt64
			in, err = t.OpenDecompressed(r.File)
		} else {
			in, err = t.Open(r.File, r.Start)
		}
		if err != nil {
			return nil, err
		}
		reader.Closer, reader.scanner = in, bufio.NewScanner(in)
		reader.scanner.Buffer(make([]byte, 256<<10), t.MaxRecordSize())
		reader.scanner.Split(reader.cut)
		rec.types, rec.value = textTypes, nil
		return reader, nil
	}
}

type xmlReader struct {
	io.Closer
	scanner    *bufio.Scanner
	begin, end []byte
	record     *record

	offset, next, stop int64 // of the record, of the bytes not yet cut, and of the range's end
}

func (x *xmlReader) cut(data []byte, atEOF bool) (advance int, token []byte, err error) {
	start := bytes.Index(data, x.begin)
	found := start >= 0
	if !found {
		start = max(len(data)-len(x.begin)+1, 0)
	}
	if x.offset = x.next + int64(start); x.offset >= x.stop {
		return 0, nil, bufio.ErrFinalToken
	}
	advance = start
	if found {
		if length := bytes.Index(data[start+len(x.begin):], x.end); length >= 0 {
			advance += len(x.begin) + length + len(x.end)
			token = data[start:advance]
		} else if atEOF {
			return 0, nil, mrapp.BadInput(fmt.Errorf("a record starts with %q, and the file ends before its %q", x.begin, x.end))
		}
	}
	x.next += int64(advance)
	return advance, token, nil
}

func (x *xmlReader) advance() error {
	switch ok, err := x.scanner.Scan(), x.scanner.Err(); {
	case ok:
		x.record.key = x.scanner.Bytes()
		return nil
	case errors.Is(err, bufio.ErrTooLong):
		return mrapp.BadInput(fmt.Errorf("a record has no %q within an eighth of the task's memory", x.end))
	case err != nil:
		return err
	}
	return io.EOF
}

func (x *xmlReader) Offset() int64 { return x.offset }
