package compress

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

func sample(size int) []byte {
	rng := rand.New(rand.NewPCG(1, uint64(size)))
	var b []byte
	for len(b) < size {
		b = fmt.Appendf(b, "line %d\n", rng.IntN(1000))
	}
	return b[:size]
}

func pack(t testing.TB, w io.WriteCloser, plain []byte) {
	t.Helper()
	if _, err := w.Write(plain); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func packed(t testing.TB, c Codec, plain []byte) []byte {
	var b bytes.Buffer
	pack(t, c.NewWriter(&b), plain)
	return b.Bytes()
}

func unpack(c Codec, data []byte) ([]byte, error) {
	return io.ReadAll(c.NewReader(bytes.NewReader(data)))
}

func eachCodec(t *testing.T, test func(*testing.T, Codec)) {
	for _, c := range All() {
		t.Run(c.String(), func(t *testing.T) { test(t, c) })
	}
}

func TestMembersAreReadInTurnAndBuffersReused(t *testing.T) {
	eachCodec(t, func(t *testing.T, c Codec) {
		var file, want bytes.Buffer
		w, r := c.NewWriter(nil), c.NewReader(nil)
		for _, size := range []int{0, 1, 0, 5000, blockSize + 1, 0} {
			w.Reset(&file)
			pack(t, w, sample(size))
			want.Write(sample(size))
			r.Reset(iotest.HalfReader(bytes.NewReader(file.Bytes())))
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want.Bytes()) {
				t.Fatalf("after a member of %d bytes: read %d bytes, %v; want %d", size, len(got), err, want.Len())
			}
		}
	})
}

func TestEmptyFileIsEmpty(t *testing.T) {
	eachCodec(t, func(t *testing.T, c Codec) {
		if got, err := unpack(c, nil); err != nil || len(got) > 0 {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestEveryTruncationIsAnError(t *testing.T) {
	eachCodec(t, func(t *testing.T, c Codec) {
		member := packed(t, c, sample(300))
		file := append(bytes.Clone(member), member...)
		r := c.NewReader(nil)
		for n := 1; n < len(file); n++ {
			r.Reset(bytes.NewReader(file[:n]))
			if _, err := io.ReadAll(r); n != len(member) && !errors.Is(err, ErrCorrupt) {
				t.Fatalf("%d of %d bytes: %v", n, len(file), err)
			}
		}
	})
}

func TestDamageIsNeverSilentWhereThereIsAChecksum(t *testing.T) {
	for _, c := range []Codec{Gzip, Bzip2, Zstd, Deflate} {
		plain := sample(300)
		file, r := packed(t, c, plain), c.NewReader(nil)
		for i := range file {
			damaged := bytes.Clone(file)
			damaged[i] ^= 0x10
			r.Reset(bytes.NewReader(damaged))
			if got, err := io.ReadAll(r); err == nil && !bytes.Equal(got, plain) {
				t.Errorf("%s: damage at %d changed the data silently", c, i)
			}
		}
		if _, err := unpack(c, append(file, "trailing text"...)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s with trailing text: %v", c, err)
		}
	}
}

func TestReadFailureIsNotCorruption(t *testing.T) {
	eachCodec(t, func(t *testing.T, c Codec) {
		broken := errors.New("connection reset")
		src := io.MultiReader(bytes.NewReader(packed(t, c, sample(300))[:40]), iotest.ErrReader(broken))
		if _, err := io.ReadAll(c.NewReader(src)); !errors.Is(err, broken) || errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}

func TestHadoopFraming(t *testing.T) {
	for name, file := range map[string]string{
		"one chunk":          "00000006 00000008 061468656c6c6f0a",
		"two chunks and end": "00000006 00000005 030868656c 00000005 03086c6f0a 00000000",
	} {
		data, _ := hex.DecodeString(strings.ReplaceAll(file, " ", ""))
		if got, err := unpack(Snappy, data); err != nil || string(got) != "hello\n" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestFramingsOfTheCommandLineTools(t *testing.T) {
	var frames, stream bytes.Buffer
	for range 2 {
		pack(t, lz4.NewWriter(&frames), sample(300))
		pack(t, s2.NewWriter(&stream, s2.WriterSnappyCompat()), sample(300))
	}
	for c, file := range map[Codec][]byte{LZ4: frames.Bytes(), Snappy: stream.Bytes()} {
		if got, err := unpack(c, file); err != nil || !bytes.Equal(got, bytes.Repeat(sample(300), 2)) {
			t.Errorf("%s: read %d bytes, %v", c, len(got), err)
		}
		for n := 1; n < len(file); n++ {
			// The Snappy stream has no trailer: it may end after any chunk.
			whole := n == len(file)/2 || c == Snappy && n%(len(file)/2) == 10
			if _, err := unpack(c, file[:n]); !whole && !errors.Is(err, ErrCorrupt) {
				t.Errorf("%s, %d of %d bytes: %v", c, n, len(file), err)
			}
		}
	}
}

func TestNames(t *testing.T) {
	eachCodec(t, func(t *testing.T, c Codec) {
		for _, name := range []string{c.String(), c.Suffix(), c.Suffix()[1:], c.HadoopClass()} {
			if got, err := ByName(name); got != c || err != nil {
				t.Errorf("ByName(%q) = %s, %v", name, got, err)
			}
		}
		if got, err := ForPath("a.b/part" + strings.ToUpper(c.Suffix())); got != c || err != nil {
			t.Errorf("ForPath = %s, %v", got, err)
		}
	})
	if c, err := ForPath("logs.gz/today"); c != None || err != nil {
		t.Errorf("a plain file: %s, %v", c, err)
	}
	if _, err := ByName("brotli"); err == nil {
		t.Error("an unknown codec was accepted")
	}
}

func TestForeignFormatsAreRefusedByName(t *testing.T) {
	refused := func(err error, name string) {
		t.Helper()
		if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("want a refusal of %s, got %v", name, err)
		}
	}
	for file, name := range map[string]string{"p.snappy.parquet": "Parquet", "p.ORC": "ORC", "p.avro": "Avro", "p.lzo": "LZO"} {
		_, err := ForPath(file)
		refused(err, name)
	}
	for head, name := range map[string]string{
		"PAR1\x15\x04\x15\x20": "Parquet", "ORC\n\x06\x12\x04\x08": "ORC", "Obj\x01\x04\x14avro.codec": "Avro",
		"\x89LZO\x00\r\n\x1a\n": "LZO", "SEQ\x06\x19org": "SequenceFile", "a.txt" + string(make([]byte, 252)) + "ustar  ": "tar archive",
		string(packed(t, Gzip, nil)): ".gz", string(packed(t, Bzip2, sample(9))): ".bz2", string(packed(t, Zstd, nil)): ".zst",
	} {
		refused(CheckHead([]byte(head)), name)
	}
	for _, text := range []string{"", "ORCHARD\tapples\n", "ORC\n", "PAR1\x01hive\n", "SEQUEL", "BZh", string(bytes.Repeat([]byte("m"), 257)) + "ustard"} {
		if err := CheckHead([]byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzHadoopFraming(f *testing.F) {
	f.Add(packed(f, Snappy, sample(100)))
	f.Add(packed(f, LZ4, sample(100)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range []Codec{Snappy, LZ4} {
			if _, err := io.Copy(io.Discard, c.NewReader(bytes.NewReader(data))); err != nil && !errors.Is(err, ErrCorrupt) {
				t.Fatalf("%s: %v", c, err)
			}
			if got, err := unpack(c, packed(t, c, data)); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%s does not round-trip: %v", c, err)
			}
		}
	})
}

func BenchmarkCodecs(b *testing.B) {
	plain := sample(4 << 20)
	for _, c := range All() {
		file := packed(b, c, plain)
		b.Run(c.String()+"/write", func(b *testing.B) {
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				pack(b, c.NewWriter(io.Discard), plain)
			}
		})
		b.Run(c.String()+"/read", func(b *testing.B) {
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				if _, err := io.Copy(io.Discard, c.NewReader(bytes.NewReader(file))); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
