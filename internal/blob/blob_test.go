package blob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

const helloSum = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"

func open(t *testing.T, dir string) *Store {
	t.Helper()
	store, err := Open(dir, Options{Sync: true, MaxBytes: 10, Mode: 0o600})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestFailedPutsLeaveNothing(t *testing.T) {
	store, key := open(t, t.TempDir()), Key{"ann", helloSum}
	for content, want := range map[io.Reader]error{
		strings.NewReader("jello"):       ErrMismatch,
		strings.NewReader("hello world"): ErrTooLarge,
		io.MultiReader(strings.NewReader("hello"), iotest.ErrReader(io.ErrUnexpectedEOF)): io.ErrUnexpectedEOF,
	} {
		if _, err := store.Put(key, content); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	for _, bad := range []Key{{"..", helloSum}, {"a/b", helloSum}, {"ann", ""}, {"ann", strings.ToUpper(helloSum)}, {"ann", "aa/../" + helloSum[6:]}} {
		if _, err := store.Put(bad, strings.NewReader("hello")); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
	stored, _ := store.List()
	if partial, _ := os.ReadDir(store.partialDir()); len(stored)+len(partial) > 0 {
		t.Errorf("left %v and %v", stored, partial)
	}
}

func TestOwnersShareNothingAndRotIsFound(t *testing.T) {
	store := open(t, t.TempDir())
	info, err := store.Add("ann", strings.NewReader("hello"))
	if err != nil || info.SHA256 != helloSum || info.Size != 5 {
		t.Fatal(info, err)
	}
	if _, err := store.Open(Key{"bob", helloSum}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("another owner got %v", err)
	}
	path, _ := store.Path(info.Key)
	if err := os.WriteFile(path, []byte("jello"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := store.Verify(info.Key); !errors.Is(err, ErrMismatch) {
		t.Errorf("rot gave %v", err)
	}
	if _, err := store.Put(info.Key, strings.NewReader("hello")); err != nil || store.Verify(info.Key) != nil {
		t.Errorf("a put did not mend it: %v", err)
	}
	if err := errors.Join(store.Remove(info.Key), store.Remove(info.Key)); err != nil {
		t.Error(err)
	}
	if _, err := store.Stat(info.Key); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after removal: %v", err)
	}
}

func TestFormats(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	store := open(t, dir)
	if stored, err := store.List(); err != nil || len(stored) != 1 || store.Verify(stored[0].Key) != nil {
		t.Errorf("got %v, %v", stored, err)
	}
	if err := os.WriteFile(filepath.Join(dir, ".format"), []byte("bobbin blobs 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}
