package segfile

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api/pb"
)

func encode(segments ...[]byte) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	for _, segment := range segments {
		_, _ = w.Write(segment[:len(segment)/2])
		_, _ = w.Write(segment[len(segment)/2:])
		w.EndSegment()
	}
	if _, err := w.Finish(); err != nil {
		panic(err)
	}
	return file.Bytes()
}

func decode(file []byte) (segments [][]byte, err error) {
	index, err := ReadIndex(bytes.NewReader(file), int64(len(file)))
	for number, segment := range index {
		if located, err := Locate(bytes.NewReader(file), int64(len(file)), uint32(number)); located != segment {
			panic(err)
		}
		// ReadFull would drop an error that came with the last bytes.
		content := make([]byte, segment.Size)
		if _, err := io.ReadFull(segment.Open(bytes.NewReader(file)), content); err != nil {
			return nil, err
		}
		segments = append(segments, content)
	}
	return segments, err
}

func sample() [][]byte { return [][]byte{[]byte("first"), {}, []byte("the third")} }

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "segments")
		if got, err := decode(encode(want...)); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatal(got, err)
		}
	})
}

func TestEveryFlipAndCutIsCaught(t *testing.T) {
	file := encode(sample()...)
	for bit := range 8 * len(file) {
		damaged := slices.Clone(file)
		damaged[bit/8] ^= 1 << (bit % 8)
		for _, bad := range [][]byte{damaged, file[:bit/8]} {
			if _, err := decode(bad); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("bit %d, %d bytes: %v", bit, len(bad), err)
			}
		}
	}
}

func TestFormats(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.seg")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(file); err != nil || !slices.EqualFunc(got, sample(), bytes.Equal) {
		t.Errorf("got %q, %v", got, err)
	}
	footer := file[len(file)-footerSize:]
	footer[4] = 2
	le.PutUint32(footer[12:], checksum(0, footer[:12]))
	if _, err := decode(file); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}

func serveFiles(t *testing.T, handler func(Opener) http.Handler, files map[string][]byte) func(...*pb.SegmentRef) (*Stream, error) {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server, client := httptest.NewServer(handler(Dir(dir))), NewClient("token", nil)
	t.Cleanup(server.Close)
	return func(refs ...*pb.SegmentRef) (*Stream, error) {
		stream, err := client.Fetch(t.Context(), server.URL, refs)
		if err == nil {
			t.Cleanup(func() { _ = stream.Close() })
		}
		return stream, err
	}
}

func plainly(open Opener) http.Handler { return open }

func TestEachSegmentHasItsOwnFate(t *testing.T) {
	large := bytes.Repeat([]byte("0123456789"), 30_000)
	good := encode([]byte("small"), nil, large)
	flipped := slices.Clone(good)
	flipped[1000] ^= 1
	fetch := serveFiles(t, plainly, map[string][]byte{"good": good, "flipped": flipped, "cut": good[:2000], ".hidden": good})
	tests := []struct {
		file    string
		segment uint32
		want    []byte
		err     error
		skip    bool
	}{
		{file: "good", want: []byte("small")},
		{file: "absent", err: ErrMissing},
		{file: "good", segment: 2, want: large},
		{file: "flipped", segment: 2, err: ErrCorrupt},
		{file: "good", segment: 1},
		{file: "good", segment: 2, skip: true},
		{file: "cut", err: ErrCorrupt},
		{file: "good", segment: 3, err: ErrMissing},
		{file: ".hidden", err: ErrMissing},
		{file: "x/../good", err: ErrMissing},
		{file: "flipped", want: []byte("small")},
	}
	var refs []*pb.SegmentRef
	for _, test := range tests {
		refs = append(refs, &pb.SegmentRef{File: test.file, Segment: test.segment})
	}
	stream, err := fetch(refs...)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		header, err := stream.Next()
		if err != nil {
			t.Fatal(err)
		}
		if test.skip {
			continue
		}
		got, err := io.ReadAll(stream)
		if err = errors.Join(header.Err, err); !errors.Is(err, test.err) || err == nil && !bytes.Equal(got, test.want) {
			t.Errorf("%s %d: %d bytes, %v", test.file, test.segment, len(got), err)
		}
	}
	if _, err := stream.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last: %v", err)
	}
	if _, err := fetch(slices.Repeat(refs[:1], MaxSegments+1)...); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("too many segments gave %v", err)
	}
}

func TestFileReleasedInMidResponse(t *testing.T) {
	vanishing := func(open Opener) http.Handler {
		return Opener(func(name string) (*os.File, error) {
			file, err := open(name)
			if err == nil {
				err = os.Remove(file.Name())
			}
			return file, err
		})
	}
	stream, err := serveFiles(t, vanishing, map[string][]byte{"f": encode(sample()...)})(&pb.SegmentRef{File: "f"})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = stream.Next()
	if _, err := io.ReadAll(stream); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(encode(sample()...))
	f.Add(encode())
	f.Fuzz(func(t *testing.T, file []byte) {
		segments, _ := decode(file)
		if slices.ContainsFunc(segments, func(segment []byte) bool { return !bytes.Contains(file, segment) }) {
			t.Error("a segment is not from the file")
		}
	})
}

func FuzzStream(f *testing.F) {
	found := appendHeader(appendPreamble(nil), Segment{Size: 2, Checksum: checksum(0, []byte("ok"))}, nil)
	f.Add(append(appendHeader(found, Segment{}, ErrMissing), "ok"...))
	f.Fuzz(func(t *testing.T, response []byte) {
		body := bytes.NewReader(response)
		headers, _ := readHeaders(body, 2)
		stream := &Stream{Headers: headers, body: io.NopCloser(body)}
		for header, err := stream.Next(); err == nil; header, err = stream.Next() {
			if got, err := io.ReadAll(stream); err == nil && (int64(len(got)) != header.Size || checksum(0, got) != header.Checksum) {
				t.Errorf("%q passed for %+v", got, header)
			}
		}
	})
}
