// Package dataset writes the benchmarks' seeded inputs, and digests their outputs.
package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// Kind says what an input's lines are like.
type Kind string

// The kinds of input.
const (
	Text     Kind = "text"     // Zipf words from a vocabulary of a million, 5 to 15 a line
	Tera     Kind = "tera"     // 100 bytes: a 10-byte key, filler, CRLF
	Clicks   Kind = "clicks"   // user<TAB>unix-time<TAB>url; keys share a long prefix, and a few users are hot
	Long     Kind = "long"     // a hundred Tera lines in one
	Prefixed Kind = "prefixed" // one of four prefixes of 80 bytes, and then a random number
	Sorted   Kind = "sorted"   // 100 bytes that start with the line's number
	Equal    Kind = "equal"    // the same 100 bytes
)

var makers = map[Kind]func(*rand.Rand) lineMaker{
	Text: text, Tera: tera, Clicks: clicks, Long: long, Prefixed: prefixed, Sorted: sorted, Equal: equal,
}

// Input is a directory of seeded files.
type Input struct {
	Kind      Kind
	Files     int
	FileBytes int
}

// lineMaker appends one line.
type lineMaker func([]byte) []byte

// Dir returns the input's directory, and writes it unless an earlier run has.
func (in Input) Dir() (string, error) {
	cache, err := rig.Cache()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("%s-%d-%d", in.Kind, in.Files, in.FileBytes))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return "", err
	}
	next := makers[in.Kind](rand.New(rand.NewSource(1)))
	for i := range in.Files {
		if err := writeLines(filepath.Join(partial, fmt.Sprintf("in-%05d.txt", i)), in.FileBytes, next); err != nil {
			return "", err
		}
	}
	return dir, os.Rename(partial, dir)
}

func writeLines(path string, size int, next lineMaker) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	var line []byte
	for n := 0; n < size; n += len(line) {
		line = next(line[:0])
		_, _ = w.Write(line) // Flush reports the error.
	}
	return errors.Join(w.Flush(), file.Close())
}

func text(rng *rand.Rand) lineMaker {
	words := make([]string, 1_000_000)
	for i := range words {
		word := make([]byte, 2+min(len(strconv.Itoa(i)), 4)+rng.Intn(5))
		for j := range word {
			word[j] = 'a' + byte(rng.Intn(26))
		}
		words[i] = string(word)
	}
	zipf := rand.NewZipf(rng, 1.1, 2.7, uint64(len(words)-1))
	return func(b []byte) []byte {
		for n := 5 + rng.Intn(11); n > 0; n-- {
			b = append(append(b, words[zipf.Uint64()]...), ' ')
		}
		b[len(b)-1] = '\n'
		return b
	}
}

func tera(rng *rand.Rand) lineMaker {
	row := 0
	return func(b []byte) []byte {
		for range 10 {
			b = append(b, '!'+byte(rng.Intn(94)))
		}
		row++
		b = fmt.Appendf(b, "%032X", row)
		for range 14 {
			c := 'A' + byte(rng.Intn(26))
			b = append(b, c, c, c, c)
		}
		return append(b, '\r', '\n')
	}
}

func clicks(rng *rand.Rand) lineMaker {
	users := rand.NewZipf(rng, 1.01, 1000, 5_000_000)
	return func(b []byte) []byte {
		return fmt.Appendf(b, "customer-%010d\t%d\t/shop/item/%d\n", users.Uint64(), 1_700_000_000+rng.Intn(30*86400), rng.Intn(100_000))
	}
}

func long(rng *rand.Rand) lineMaker {
	short := tera(rng)
	return func(b []byte) []byte {
		for range 100 {
			b = bytes.TrimSuffix(short(b), []byte("\r\n"))
		}
		return append(b, '\n')
	}
}

func prefixed(rng *rand.Rand) lineMaker {
	return func(b []byte) []byte {
		return fmt.Appendf(b, "https://%c.example.com/%058d/%018d\n", 'a'+rng.Intn(4), 0, rng.Int63n(1e18))
	}
}

func sorted(*rand.Rand) lineMaker {
	row := 0
	return func(b []byte) []byte {
		row++
		return fmt.Appendf(b, "%012d%087d\n", row, 0)
	}
}

func equal(*rand.Rand) lineMaker {
	return func(b []byte) []byte { return fmt.Appendf(b, "%099d\n", 0) }
}
