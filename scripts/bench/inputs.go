package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"strconv"
)

// input is a directory of seeded files:
//
//	text    Zipf words from a vocabulary of a million, 5 to 15 a line
//	tera    100-byte lines: a 10-byte key, filler, CRLF
//	clicks  user<TAB>unix-time<TAB>url; keys share a long prefix, and a few users are hot
type input struct {
	kind      string
	files     int
	fileBytes int
}

// lineMaker appends one line.
type lineMaker func([]byte) []byte

// generate returns the input's directory, and writes it unless an earlier run has.
func (b *bench) generate(in input) (string, error) {
	if in.fileBytes > smallFile {
		in.fileBytes = int(float64(in.fileBytes) * b.scale)
	}
	dir := filepath.Join(b.cache, fmt.Sprintf("%s-%d-%d", in.kind, in.files, in.fileBytes))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial, err := os.MkdirTemp(b.scratch, "input-")
	if err != nil {
		return "", err
	}
	next := map[string]func(*rand.Rand) lineMaker{"text": text, "tera": tera, "clicks": clicks}[in.kind](rand.New(rand.NewSource(1)))
	for i := range in.files {
		if err := writeLines(filepath.Join(partial, fmt.Sprintf("in-%05d.txt", i)), in.fileBytes, next); err != nil {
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
