package dataset

import (
	"bufio"
	"hash/maphash"
	"os"
	"path/filepath"
)

var seed = maphash.MakeSeed()

// Answer stands for the lines of a job's output.
type Answer struct{ Lines, hash uint64 }

// ReadAnswer digests the part files in dir, by name. Unless ordered is set, the order of lines does not count.
func ReadAnswer(dir string, ordered bool) (Answer, error) {
	parts, err := filepath.Glob(filepath.Join(dir, "[^._]*"))
	if err != nil {
		return Answer{}, err
	}
	var a Answer
	for _, part := range parts {
		if err := a.add(part, ordered); err != nil {
			return Answer{}, err
		}
	}
	return a, nil
}

func (a *Answer) add(path string, ordered bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 1<<20), 0)
	for lines.Scan() {
		if ordered {
			a.hash *= 0x9e3779b97f4a7c15
		}
		a.hash += maphash.Bytes(seed, lines.Bytes())
		a.Lines++
	}
	return lines.Err()
}
