package format

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format/internal/csvscan"
)

// Settings that let whoever runs a job describe their files. They win over CSVOptions.
var (
	csvSeparator = conf.New("bobbin.csv.separator", 0, "",
		`What parts the fields of CSV input: one ASCII character, or "tab". By default each file's first records decide.`, parseSeparator)
	csvSkipLines = conf.IntIn("bobbin.csv.skip.lines", 0, 0, math.MaxInt32,
		"Lines to pass over at the top of each CSV file, such as a title.")
	csvMaxQuoted = conf.Size("bobbin.csv.multiline.size", 4<<20,
		"The limit for a CSV field that spans lines. A map may read this far ahead to find its first record.")
)

func parseSeparator(text string) (byte, error) {
	if text == "tab" || text == `\t` {
		return '\t', nil
	}
	if len(text) != 1 || !csvscan.ValidComma(text[0]) {
		return 0, errors.New("want one ASCII character that is neither a quote nor a line break")
	}
	return text[0], nil
}

func checkSeparator(c byte) error {
	if c != 0 && !csvscan.ValidComma(c) {
		return fmt.Errorf("%q cannot separate the fields of CSV", c)
	}
	return nil
}

// CSVOptions describe CSV input.
type CSVOptions struct {
	// Header says that the first record of each file names its columns.
	Header bool
	// Columns makes each Row hold these columns, in this order, wherever a file
	// has them. A file that lacks one fails the job. It implies Header.
	Columns []string
	// Separator parts the fields. If it is 0, each file's first records decide
	// between comma, semicolon, tab and bar.
	Separator byte
	// SkipLines is the number of lines to pass over at the top of each file.
	SkipLines int
	// Ragged lets records differ in their number of fields. Otherwise that fails the job.
	Ragged bool
}

// CSV reads RFC 4180 records, whose quoted fields may hold line breaks. Large
// files are split all the same. Empty lines are passed over; so are rows of nothing
// but separators or spaces, which the counter BLANK_ROWS of group CSV counts.
func CSV(o CSVOptions) mrapp.InputFormat[Row] {
	return checked[Row]{mrapp.FileFormat[Row]{Splittable: true, Read: o.open}, func(*mrapp.Plan) error {
		return checkSeparator(o.Separator)
	}}
}

// Row is a CSV record. Its fields share memory with those of its neighbours, as mrapp.Lines' do.
type Row struct {
	Fields []string
	header *header
}

// Header returns the names of the fields, or nil. It must not be changed.
func (r Row) Header() []string {
	if r.header == nil {
		return nil
	}
	return r.header.names
}

// Lookup returns the field of a column, and whether there is just one of that
// name. Case counts only where it tells two columns apart.
func (r Row) Lookup(column string) (field string, ok bool) {
	i := r.header.find(column)
	if i < 0 || i >= len(r.Fields) {
		return "", i >= 0
	}
	return r.Fields[i], true
}

// Get is like Lookup, but fails the task if the column is not there.
func (r Row) Get(column string) string {
	field, ok := r.Lookup(column)
	if !ok {
		if r.header == nil {
			panic("format: Row.Get needs CSVOptions.Header")
		}
		r.header.task.Fail(mrapp.BadInput(r.header.lacks(column)))
	}
	return field
}

type header struct {
	task  *mrapp.Task
	names []string
	index map[string]int // by name, and by lower-case name if no column has that
}

const noColumn, manyColumns = -1, -2

func newHeader(t *mrapp.Task, names []string) *header {
	h := &header{task: t, names: names, index: map[string]int{}}
	exact := map[string]int{}
	note := func(index map[string]int, name string, i int) {
		if _, taken := index[name]; taken {
			i = manyColumns
		}
		index[name] = i
	}
	for i, name := range names {
		note(exact, name, i)
		note(h.index, strings.ToLower(name), i)
	}
	maps.Copy(h.index, exact)
	return h
}

func (h *header) find(column string) int {
	if h == nil {
		return noColumn
	}
	if i, ok := h.index[column]; ok {
		return i
	}
	if i, ok := h.index[strings.ToLower(column)]; ok {
		return i
	}
	return noColumn
}

func (h *header) lacks(column string) error {
	if h.find(column) == manyColumns {
		return fmt.Errorf("the CSV header has more than one column %q", column)
	}
	return fmt.Errorf("the CSV header has no column %q, only %.40q; %s", column, h.names[:min(len(h.names), 30)], layoutAdvice())
}

func layoutAdvice() string {
	return fmt.Sprintf("for a title above the table set %s, and for another separator %s", csvSkipLines.Name, csvSeparator.Name)
}
