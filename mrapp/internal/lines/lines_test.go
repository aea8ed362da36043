package lines

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

var errTooLong = errors.New("too long")

// read returns the lines of one range, and checks their offsets.
func read(t *testing.T, text string, opts Options, slow bool) ([]string, error) {
	t.Helper()
	opts.TooLong = func() error { return errTooLong }
	file := strings.NewReader(text)
	at, err := Seek(file, opts.Start, 0, opts.Delimiter)
	if err != nil {
		t.Fatal(err)
	}
	var src io.Reader = file
	if slow {
		src = iotest.OneByteReader(file)
	}
	var s Scanner
	s.Reset(src, at, opts)
	var kept [][]byte
	for {
		line, err := s.Next()
		if err != nil {
			var lines []string
			for _, line := range kept {
				lines = append(lines, string(line))
			}
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return lines, err
		}
		if !strings.HasPrefix(text[s.Offset():], string(line)) {
			t.Fatalf("%q is not at offset %d of %q", line, s.Offset(), text)
		}
		if !opts.Keep {
			line = bytes.Clone(line)
		}
		kept = append(kept, line)
	}
}

func model(text, delimiter string) []string {
	if delimiter == "" {
		text, delimiter = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n"
	}
	lines := strings.Split(text, delimiter)
	if last := len(lines) - 1; lines[last] == "" {
		return lines[:last]
	}
	return lines
}

func checkTiling(t *testing.T, text, delimiter string, size int64, slow bool) {
	t.Helper()
	var got []string
	for start := int64(0); start < int64(len(text)); start += size {
		lines, err := read(t, text, Options{Start: start, End: start + size, Delimiter: []byte(delimiter), Limit: 1 << 20, Keep: size%2 == 0}, slow)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, lines...)
	}
	if want := model(text, delimiter); !slices.Equal(got, want) {
		t.Fatalf("%.200q cut at %q in ranges of %d:\ngot  %.200q\nwant %.200q", text, delimiter, size, got, want)
	}
}

func TestEveryLineIsReadOnceAtEverySplitSize(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		delimiter := []string{"", "", "\n", "a\r", "\n\n", "a\na", "aaa"}[random.IntN(7)]
		text := make([]byte, random.IntN(30))
		for i := range text {
			text[i] = "aa\n\n\r"[random.IntN(5)]
		}
		for size := range int64(len(text)) {
			checkTiling(t, string(text), delimiter, size+1, seed%2 == 0)
		}
	}
}

func TestLinesAndDelimiterRunsLongerThanTheBuffers(t *testing.T) {
	long := strings.Repeat("x", 3*chunkSize)
	for _, size := range []int64{100_000, 100_001, 1 << 30} {
		checkTiling(t, "a\r\n"+long+"\r\n"+strings.Repeat("some line\r\n", 30_000)+long, "", size, false)
	}
	checkTiling(t, "a"+strings.Repeat("\n", 20_001)+"b", "\n\n", 9_000, false)
}

func TestALineOnABoundaryBelongsToTheEarlierRange(t *testing.T) {
	got, err := read(t, "aaa\nbbb\nccc\nddd\n", Options{End: 8, Limit: 10}, false)
	if want := []string{"aaa", "bbb", "ccc"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestOnlyTheOwnerOfALongLineFails(t *testing.T) {
	text := "abcd\n" + strings.Repeat("x", 2*chunkSize) + "\nend\n"
	if got, err := read(t, text, Options{End: 10, Limit: 4}, false); !errors.Is(err, errTooLong) || len(got) != 1 {
		t.Errorf("the owner got %q, %v", got, err)
	}
	if got, err := read(t, text, Options{Start: 10, End: NoEnd, Limit: 4}, false); err != nil || !slices.Equal(got, []string{"end"}) {
		t.Errorf("the next range got %q, %v", got, err)
	}
}

func TestAFailedReadDoesNotEndALine(t *testing.T) {
	var s Scanner
	s.Reset(io.MultiReader(strings.NewReader("cut sho"), iotest.ErrReader(io.ErrClosedPipe)), 0, Options{End: NoEnd, Limit: 100})
	if line, err := s.Next(); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %q, %v", line, err)
	}
}
