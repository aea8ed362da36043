package format

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/bobbin/bobbin/mrapp"
)

// CSVOutput writes CSV with commas and no header. Pass it to a job without calling it.
func CSVOutput[K, V any]() mrapp.OutputFormat[K, V] { return CSVFormat[K, V]{} }

// CSVFormat writes a record of RFC 4180, ended by LF, with the key's fields and
// then the value's. A []string, a Row and a struct give a field for each of theirs,
// and mrapp.None gives none. Fields are printed as mrapp.Text prints them.
// Pass it to a job through mrapp.To.
type CSVFormat[K, V any] struct {
	// Header, if set, starts each file. A record with another number of fields fails the job.
	Header []string
	// Separator is the comma unless set.
	Separator byte
}

// Check refuses a separator that CSV cannot have.
func (f CSVFormat[K, V]) Check(*mrapp.Plan) error { return checkSeparator(f.Separator) }

// Create implements mrapp.OutputFormat.
func (f CSVFormat[K, V]) Create(t *mrapp.Task, name string) (mrapp.RecordWriter[K, V], error) {
	if err := checkSeparator(f.Separator); err != nil {
		return nil, mrapp.BadInput(err)
	}
	line := newCSVLine(cmp.Or(f.Separator, ','))
	var head []byte
	if len(f.Header) > 0 {
		head = line.end(line.strings(line.begin(nil), f.Header))
	}
	putKey, putValue := csvFields[K](line), csvFields[V](line)
	return createBatched(t, name, head, func(dst []byte, key K, value V) ([]byte, error) {
		dst = putValue(putKey(line.begin(dst), key), value)
		if len(f.Header) > 0 && line.fields != len(f.Header) {
			return nil, fmt.Errorf("a CSV record has %d fields, but the header has %d", line.fields, len(f.Header))
		}
		return line.end(dst), nil
	})
}

// csvFields returns the function that appends the fields of a T.
func csvFields[T any](line *csvLine) func([]byte, T) []byte {
	var list any
	switch any(new(T)).(type) {
	case *mrapp.None:
		return func(dst []byte, _ T) []byte { return dst }
	case *[]string:
		list = line.strings
	case *Row:
		list = func(dst []byte, row Row) []byte { return line.strings(dst, row.Fields) }
	}
	if put, ok := list.(func([]byte, T) []byte); ok {
		return put
	}
	put := mrapp.FieldFormatter[T](line.endField)
	return func(dst []byte, v T) []byte { return line.endField(put(dst, v)) }
}

// csvLine builds a record at the end of a buffer. Each field is appended
// as it is, and then quoted if it needs to be.
type csvLine struct {
	comma             byte
	special           [256]bool
	start, fieldStart int
	fields            int
	scratch           []byte
}

func newCSVLine(comma byte) *csvLine {
	// Quoting the other usual separators spares readers a wrong guess.
	l := &csvLine{comma: comma, special: [256]bool{'"': true, '\r': true, '\n': true, ';': true, '\t': true, '|': true}}
	l.special[comma], l.special[','] = true, true
	return l
}

func (l *csvLine) begin(dst []byte) []byte {
	l.start, l.fieldStart, l.fields = len(dst), len(dst), 0
	return dst
}

func (l *csvLine) strings(dst []byte, fields []string) []byte {
	for _, field := range fields {
		dst = l.endField(append(dst, field...))
	}
	return dst
}

func (l *csvLine) endField(dst []byte) []byte {
	for i, c := range dst[l.fieldStart:] {
		if l.special[c] || i == 0 && c == ' ' {
			dst = l.quote(dst)
			break
		}
	}
	l.fields, l.fieldStart = l.fields+1, len(dst)+1
	return append(dst, l.comma)
}

func (l *csvLine) quote(dst []byte) []byte {
	l.scratch = append(l.scratch[:0], dst[l.fieldStart:]...)
	dst = append(dst[:l.fieldStart], '"')
	for piece := range bytes.SplitSeq(l.scratch, []byte{'"'}) {
		dst = append(append(dst, piece...), '"', '"')
	}
	return dst[:len(dst)-1]
}

func (l *csvLine) end(dst []byte) []byte {
	if len(dst)-l.start == l.fields { // Unquoted, a reader would pass it over as blank.
		dst = append(dst[:l.start], '"', '"')
		for range max(l.fields, 1) {
			dst = append(dst, l.comma)
		}
	}
	dst[len(dst)-1] = '\n'
	return dst
}
