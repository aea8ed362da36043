// Package blob stores files under their owner's name and their SHA-256.
//
// A file appears whole and verified or not at all, and never changes. The
// store keeps no state but the directory, so what to remove, and when, is its
// user's business. One process uses a directory at a time, from any number of
// goroutines.
//
//	DIR/.format        "bobbin blobs 1"
//	DIR/.partial/      puts in progress
//	DIR/OWNER/SHA256
package blob

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/durable"
)

const (
	formatVersion = 1
	formatLine    = "bobbin blobs %d\n"
)

// Errors of a put. A file that is absent gives fs.ErrNotExist.
var (
	ErrMismatch = errors.New("the content does not match its SHA-256")
	ErrTooLarge = errors.New("the content is too large")
)

// Key names a file.
type Key struct {
	Owner  string
	SHA256 string // in lower-case hex
}

// Check refuses a key that is malformed. Every method of Store calls it.
func (k Key) Check() error {
	if len(k.SHA256) != 2*sha256.Size || strings.Trim(k.SHA256, "0123456789abcdef") != "" {
		return fmt.Errorf("%.80q is not a SHA-256 in lower-case hex", k.SHA256)
	}
	return api.CheckName("user", k.Owner)
}

// Info describes a stored file.
type Info struct {
	Key
	Size     int64
	Modified time.Time // of the last put or Touch
}

// Options configure a Store.
type Options struct {
	Sync     bool        // a put returns only once its file would survive a power cut
	Mode     fs.FileMode // of the files; 0 means 0o400
	MaxBytes int64       // of one file; 0 means api.MaxArtifactBytes
}

// Store is a directory of files.
type Store struct {
	dir     string
	options Options
}

// Open makes or reopens the store in dir, and drops what interrupted puts left.
func Open(dir string, options Options) (*Store, error) {
	options.Mode = cmp.Or(options.Mode, 0o400)
	options.MaxBytes = cmp.Or(options.MaxBytes, api.MaxArtifactBytes)
	s := &Store{dir: dir, options: options}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	return s, os.RemoveAll(s.partialDir())
}

func (s *Store) checkFormat() error {
	path := filepath.Join(s.dir, ".format")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return os.WriteFile(path, fmt.Appendf(nil, formatLine, formatVersion), 0o600)
	}
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), formatLine, &version); err != nil {
		return fmt.Errorf("%s does not describe a blob store: %w", path, err)
	}
	if version > formatVersion {
		return fmt.Errorf("%s has blob store format %d, but this release reads up to %d", s.dir, version, formatVersion)
	}
	return nil
}

func (s *Store) partialDir() string { return filepath.Join(s.dir, ".partial") }

// Path returns where key's file is, or would be.
func (s *Store) Path(key Key) (string, error) {
	if err := key.Check(); err != nil {
		return "", err
	}
	return filepath.Join(s.dir, key.Owner, key.SHA256), nil
}

// Put stores content under key, if it matches. It replaces an earlier copy, which may have rotted.
func (s *Store) Put(key Key, content io.Reader) (Info, error) {
	if err := key.Check(); err != nil {
		return Info{}, err
	}
	return s.put(key, content)
}

// Add stores content under whatever its SHA-256 turns out to be.
func (s *Store) Add(owner string, content io.Reader) (Info, error) {
	if err := api.CheckName("user", owner); err != nil {
		return Info{}, err
	}
	return s.put(Key{Owner: owner}, content)
}

func (s *Store) put(key Key, content io.Reader) (Info, error) {
	if err := os.MkdirAll(s.partialDir(), 0o700); err != nil {
		return Info{}, err
	}
	file, err := os.CreateTemp(s.partialDir(), "")
	if err != nil {
		return Info{}, err
	}
	info, err := s.fill(file, key, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = s.publish(file.Name(), info.Key)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first error is the one to report.
		return Info{}, err
	}
	return info, nil
}

func (s *Store) fill(file *os.File, key Key, content io.Reader) (Info, error) {
	hash := sha256.New()
	size, err := copyInPieces(io.MultiWriter(file, hash), io.LimitReader(content, s.options.MaxBytes+1))
	if err != nil {
		return Info{}, err
	}
	if size > s.options.MaxBytes {
		return Info{}, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, s.options.MaxBytes)
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if key.SHA256 != "" && key.SHA256 != sum {
		return Info{}, fmt.Errorf("%w: want %s, but %d bytes gave %s", ErrMismatch, key.SHA256, size, sum)
	}
	if err = file.Chmod(s.options.Mode); err == nil && s.options.Sync {
		err = file.Sync()
	}
	return Info{Owner: key.Owner, SHA256: sum, Size: size, Modified: time.Now()}, err
}

// pieceBytes is the size of a huge page. Linux caches a file in units as large as the aligned
// writes that made it, and a program starts and exits much faster from large units.
const pieceBytes = 2 << 20

// copyInPieces is io.Copy with writes of pieceBytes, however the content arrives.
func copyInPieces(to io.Writer, from io.Reader) (size int64, err error) {
	var piece bytes.Buffer // It grows, so small content takes little memory.
	for {
		n, err := piece.ReadFrom(io.LimitReader(from, pieceBytes))
		if err == nil {
			_, err = piece.WriteTo(to)
		}
		if size += n; err != nil || n < pieceBytes {
			return size, err
		}
	}
}

func (s *Store) publish(partial string, key Key) error {
	ownerDir := filepath.Join(s.dir, key.Owner)
	if err := os.MkdirAll(ownerDir, 0o700); err != nil {
		return err
	}
	if err := os.Rename(partial, filepath.Join(ownerDir, key.SHA256)); err != nil || !s.options.Sync {
		return err
	}
	return errors.Join(durable.SyncDir(ownerDir), durable.SyncDir(s.dir))
}

// Open opens key's file for reading. The file stays readable if it is removed meanwhile.
func (s *Store) Open(key Key) (*os.File, error) {
	path, err := s.Path(key)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Stat describes key's file.
func (s *Store) Stat(key Key) (Info, error) {
	path, err := s.Path(key)
	if err != nil {
		return Info{}, err
	}
	stat, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Key: key, Size: stat.Size(), Modified: stat.ModTime()}, nil
}

// Verify reads key's file, and returns ErrMismatch if it has changed on disk.
func (s *Store) Verify(key Key) error {
	file, err := s.Open(key)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != key.SHA256 {
		return fmt.Errorf("%s: %w", file.Name(), ErrMismatch)
	}
	return nil
}

// Touch sets the Modified time of key's file to now.
func (s *Store) Touch(key Key) error {
	path, err := s.Path(key)
	if err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Now())
}

// Remove deletes key's file, if it is there.
func (s *Store) Remove(key Key) error {
	path, err := s.Path(key)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List describes every file, in the order of their keys.
func (s *Store) List() ([]Info, error) {
	owners, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	var infos []Info
	for _, owner := range owners {
		if !owner.IsDir() || api.CheckName("user", owner.Name()) != nil {
			continue
		}
		files, err := os.ReadDir(filepath.Join(s.dir, owner.Name()))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			// What cannot be described was removed meanwhile, or is not ours.
			if info, err := s.Stat(Key{Owner: owner.Name(), SHA256: file.Name()}); err == nil {
				infos = append(infos, info)
			}
		}
	}
	return infos, nil
}
