// Package keyfield implements the -k options of Hadoop's KeyFieldBasedPartitioner
// and KeyFieldBasedComparator. The comparator is an encoding whose byte order is
// the wanted order, so that jobs which use it stay on the radix sort.
package keyfield

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Selector picks ranges out of keys. With no ranges, it stands for the whole key.
type Selector struct {
	separator []byte
	specs     []spec
}

// position counts fields and bytes from 1. In an end position, 0 means "to the end".
type position struct{ field, char int }

type spec struct {
	start, end       position
	numeric, reverse bool
}

// Parse reads options such as "-k2,2nr -k1". It also returns the words that mean nothing.
func Parse(options, separator string) (selector Selector, ignored []string, err error) {
	if separator == "" {
		return Selector{}, nil, errors.New("the key field separator is empty")
	}
	selector.separator = []byte(separator)
	whole := spec{start: position{1, 1}}
	words := strings.Fields(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-k" && i+1 < len(words) {
			i++
			word += words[i]
		}
		switch {
		case strings.HasPrefix(word, "-k"):
			parsed, ok := parseSpec(word[2:])
			if !ok {
				return Selector{}, nil, fmt.Errorf("%q is not of the form -kFIELD[.CHAR][nr][,FIELD[.CHAR][nr]], counting from 1", word)
			}
			selector.specs = append(selector.specs, parsed)
		case len(word) > 1 && word[0] == '-' && strings.Trim(word[1:], "nr") == "":
			whole.addLetters(word)
		default:
			ignored = append(ignored, word)
		}
	}
	for i := range selector.specs {
		if s := &selector.specs[i]; !s.numeric && !s.reverse {
			s.numeric, s.reverse = whole.numeric, whole.reverse
		}
	}
	if len(selector.specs) == 0 && len(words) > 0 {
		selector.specs = []spec{whole}
	}
	return selector, ignored, nil
}

func (s *spec) addLetters(text string) {
	s.numeric = s.numeric || strings.Contains(text, "n")
	s.reverse = s.reverse || strings.Contains(text, "r")
}

func parseSpec(text string) (s spec, ok bool) {
	s.addLetters(text)
	start, end, hasEnd := strings.Cut(text, ",")
	if s.start, ok = parsePosition(start, 1); !ok || s.start.field < 1 || s.start.char < 1 {
		return spec{}, false
	}
	if hasEnd {
		s.end, ok = parsePosition(end, 0)
	}
	return s, ok
}

func parsePosition(text string, defaultChar int) (position, bool) {
	fieldText, charText, hasChar := strings.Cut(strings.TrimRight(text, "nr"), ".")
	if !hasChar {
		charText = strconv.Itoa(defaultChar)
	}
	field, fieldErr := strconv.ParseUint(fieldText, 10, 30)
	char, charErr := strconv.ParseUint(charText, 10, 30)
	return position{int(field), int(char)}, fieldErr == nil && charErr == nil
}

// cut returns the range of key that s selects, or false if it starts past the key's end.
func (s *spec) cut(key, separator []byte) ([]byte, bool) {
	field, ok := fieldStart(key, separator, s.start.field)
	from := field + s.start.char - 1
	if !ok || from >= len(key) {
		return nil, false
	}
	to := len(key)
	if s.end.field != s.start.field {
		field, ok = fieldStart(key, separator, s.end.field)
	}
	if ok && s.end.char > 0 {
		to = min(to, field+s.end.char)
	} else if ok {
		if length := bytes.Index(key[field:], separator); length >= 0 {
			to = field + length
		}
	}
	return key[from:max(from, to)], true
}

func fieldStart(key, separator []byte, field int) (start int, ok bool) {
	for range field - 1 {
		length := bytes.Index(key[start:], separator)
		if length < 0 {
			return 0, false
		}
		start += length + len(separator)
	}
	return start, field > 0
}
