package dataset

import (
	"bufio"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
)

var seed = maphash.MakeSeed()

// Answer stands for the lines of a job's output.
type Answer struct{ Lines, hash uint64 }

// ReadAnswer digests the part files in dir, by name. Unless ordered is set, the order of lines does not count.
// No lines is an error, or two engines that wrote nothing would agree.
func ReadAnswer(dir string, ordered bool) (a Answer, err error) {
	err = eachLine(dir, func(line []byte) { a.add(line, ordered) })
	if err == nil && a.Lines == 0 {
		err = fmt.Errorf("%s has no lines", dir)
	}
	return a, err
}

// Check returns an error unless dir holds this answer.
func (a Answer) Check(dir string, ordered bool) error {
	got, err := ReadAnswer(dir, ordered)
	if err == nil && got != a {
		err = fmt.Errorf("the %d lines of its output differ from the %d that were expected", got.Lines, a.Lines)
	}
	return err
}

func (a *Answer) add(line []byte, ordered bool) {
	if ordered {
		a.hash *= 0x9e3779b97f4a7c15
	}
	a.hash += maphash.Bytes(seed, line)
	a.Lines++
}

func eachLine(dir string, visit func(line []byte)) error {
	paths, err := filepath.Glob(filepath.Join(dir, "[^._]*"))
	if err != nil {
		return err
	}
	buffer := make([]byte, 1<<20)
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(file)
		lines.Buffer(buffer, 0)
		for lines.Scan() {
			visit(lines.Bytes())
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
