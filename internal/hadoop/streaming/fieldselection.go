package streaming

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
)

// fieldSelection is one side of FieldSelectionMapReduce, which works like cut.
type fieldSelection struct {
	separator  byte
	key, value fieldList
}

// fieldList counts from 0. Fields from rest on follow the listed ones, unless it is negative.
type fieldList struct {
	fields []int
	rest   int
}

func (l fieldList) empty() bool { return len(l.fields) == 0 && l.rest < 0 }

func (p *properties) fieldSelection(side string) fieldSelection {
	separator := p.separator("mapreduce.fieldsel.data.field.separator")
	if len(separator) != 1 {
		p.refuse("mapreduce.fieldsel.data.field.separator is %q: want a single byte", separator)
	}
	property := "mapreduce.fieldsel." + side + ".output.key.value.fields.spec"
	keySpec, valueSpec, _ := strings.Cut(p.word(property, "0-:"), ":")
	key, keyOK := parseFieldList(keySpec)
	value, valueOK := parseFieldList(valueSpec)
	if !keyOK || !valueOK {
		p.refuse("%s is %q: want key and value fields like 6,5,1-3:0-", property, p.values[property])
	}
	if len(key.fields) > 0 || !value.empty() {
		key.rest = -1 // Hadoop allows no open range in a key.
	}
	if side == "map" && key.empty() {
		key, value = value, key
	}
	return fieldSelection{separator[0], key, value}
}

func parseFieldList(spec string) (fieldList, bool) {
	list := fieldList{rest: -1}
	for item := range strings.FieldsFuncSeq(spec, func(r rune) bool { return r == ',' }) {
		fromText, toText, isRange := strings.Cut(item, "-")
		from, fromErr := strconv.ParseUint(cmp.Or(fromText, "0"), 10, 16)
		to, toErr := strconv.ParseUint(cmp.Or(toText, fromText, "0"), 10, 16)
		switch {
		case fromErr != nil || toErr != nil:
			return list, false
		case isRange && toText == "":
			list.rest = int(from)
		default:
			for field := from; field <= to; field++ {
				list.fields = append(list.fields, int(field))
			}
		}
	}
	return list, true
}

// reduceTypes says which sides a reducer leaves out.
func (s fieldSelection) reduceTypes() types {
	of := textTypes
	if s.key.empty() {
		of.key = writable.Null
	}
	if s.value.empty() {
		of.value = writable.Null
	}
	return of
}

// selector returns a function that emits the selected fields of a line.
func (s fieldSelection) selector(emit func(key, value []byte)) func(line []byte) {
	var fields [][]byte
	var key, value []byte
	separator := []byte{s.separator}
	join := func(dst []byte, list fieldList) []byte {
		for _, i := range list.fields {
			if i < len(fields) {
				dst = append(dst, fields[i]...)
			}
			dst = append(dst, s.separator)
		}
		for i := list.rest; 0 <= i && i < len(fields); i++ {
			dst = append(append(dst, fields[i]...), s.separator)
		}
		return bytes.TrimSuffix(dst, separator)
	}
	return func(line []byte) {
		fields = fields[:0]
		// Java's split drops empty fields at the end.
		for field := range bytes.SplitSeq(bytes.TrimRight(line, string(separator)), separator) {
			fields = append(fields, field)
		}
		key, value = join(key[:0], s.key), join(value[:0], s.value)
		emit(key, value)
	}
}
