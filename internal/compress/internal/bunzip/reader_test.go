package bunzip

import (
	"bytes"
	stdbzip2 "compress/bzip2"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dsnet/compress/bzip2"
)

func decode(src io.Reader) ([]byte, error) {
	var r Reader
	r.Reset(src)
	return io.ReadAll(&r)
}

func encode(t testing.TB, plain []byte) []byte {
	var file bytes.Buffer
	w, err := bzip2.NewWriter(&file, &bzip2.WriterConfig{Level: 1})
	if err == nil {
		_, err = w.Write(plain)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// Hadoop 3.4.2 wrote the file.
func TestRandomisedBlock(t *testing.T) {
	file, err := os.ReadFile("testdata/randomised.bz2")
	if err != nil || file[14]&0x80 == 0 {
		t.Fatalf("the file does not start with a randomised block: %v", err)
	}
	if got, err := decode(bytes.NewReader(file)); err != nil || string(got) != strings.Repeat("0123456789", 40_000) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestRunsAndRareBytesOverSeveralBlocks(t *testing.T) {
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var plain []byte
		for len(plain) < 250_000 {
			plain = append(plain, bytes.Repeat([]byte{byte(rng.ExpFloat64() * float64(1+seed*6))}, 1+rng.IntN(1<<(2*seed)))...)
		}
		if got, err := decode(iotest.OneByteReader(bytes.NewReader(encode(t, plain)))); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("seed %d: read %d of %d bytes, %v", seed, len(got), len(plain), err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(encode(f, []byte("aaaaaaab, abracadabra")))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := decode(bytes.NewReader(data))
		if want, wantErr := io.ReadAll(stdbzip2.NewReader(bytes.NewReader(data))); err == nil && wantErr == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		if got, err := decode(bytes.NewReader(encode(t, data))); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("no round trip: %v", err)
		}
	})
}
