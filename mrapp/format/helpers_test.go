package format_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// save writes a file, compressed if its suffix says so.
func save(t testing.TB, name, content string) (path string) {
	t.Helper()
	var stored bytes.Buffer
	codec, _ := compress.ForPath(name)
	w := codec.NewWriter(&stored)
	_, err := io.WriteString(w, content)
	path = filepath.Join(t.TempDir(), name)
	if err := errors.Join(err, w.Close(), os.WriteFile(path, stored.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

// walk plans a job on path, and reads its splits in the client, which is far quicker than running it.
func walk[R any](t testing.TB, in mrapp.InputFormat[R], path string, config conf.Config, visit func(split int, record R)) error {
	job := mrapp.NewMapJob("read", in, mrapp.Keys, mrapp.Text)
	job.Prepare = func(p *mrapp.Plan) error {
		for i, split := range p.Splits {
			r, err := in.Open(p.Task(), split)
			if err != nil {
				return err
			}
			record, err := r.Next()
			for ; err == nil; record, err = r.Next() {
				visit(i, record)
			}
			if err != io.EOF { //nolint:errorlint // The contract is io.EOF itself.
				return errors.Join(fmt.Errorf("offset %d: %w", r.Offset(), err), r.Close())
			}
			if err := r.Close(); err != nil {
				return err
			}
		}
		return nil
	}
	_, err := job.Engine().Plan(t.Context(), engine.Request{Inputs: []string{path}, Config: config})
	return err
}

func read[R any](t testing.TB, in mrapp.InputFormat[R], path string, config conf.Config) (records []R, err error) {
	err = walk(t, in, path, config, func(_ int, record R) { records = append(records, record) })
	return records, err
}

func splitSize(size int) conf.Config {
	return conf.Config{engine.MaxSplitSize.Name: strconv.Itoa(size)}
}

// exactlyOnce requires the same records at every split size.
func exactlyOnce[R, T any](t *testing.T, in mrapp.InputFormat[R], path string, view func(R) T, want []T) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for size := 1; size <= len(content)+1; size++ {
		records, err := read(t, in, path, splitSize(size))
		var got []T
		for _, record := range records { // only now, to see that they were safe to keep
			got = append(got, view(record))
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q in splits of %d:\n got %#v, %v\nwant %#v", content, size, got, err, want)
		}
	}
}

func itself[T any](v T) T { return v }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
