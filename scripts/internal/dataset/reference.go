package dataset

import (
	"bytes"
	"fmt"
	"slices"
)

// SortLines returns the answer that a sort of the lines in dir must give. It sorts in memory.
func SortLines(dir string) (a Answer, err error) {
	var lines [][]byte
	err = eachLine(dir, func(line []byte) { lines = append(lines, bytes.Clone(line)) })
	slices.SortFunc(lines, bytes.Compare)
	for _, line := range lines {
		a.add(line, true)
	}
	return a, err
}

// CountWords returns the answer that a word count of dir must give, in any order.
func CountWords(dir string) (a Answer, err error) {
	counts := map[string]int{}
	err = eachLine(dir, func(line []byte) {
		for word := range bytes.FieldsSeq(line) {
			counts[string(word)]++
		}
	})
	for word, count := range counts {
		a.add(fmt.Appendf(nil, "%s\t%d", word, count), false)
	}
	return a, err
}
