package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// ErrSubdirectory says that an input holds a directory, and the job has not said what to do with it.
var ErrSubdirectory = errors.New("is a directory inside an input directory; read the input recursively, or name its files with a pattern")

// InputOptions says what becomes of a directory inside an input directory.
// By default it is an error, so that nothing is left out silently.
type InputOptions struct {
	Recursive bool // read it
	SkipDirs  bool // leave it out
}

// Inputs returns the files that a job reads: in the order of the patterns, and
// by name within each. A pattern may be a list with commas. Names that start
// with "_" or "." are left out, unless they are typed in full. The error has a
// line for each pattern that fails.
func (s *Store) Inputs(ctx context.Context, patterns []string, opts InputOptions) ([]File, error) {
	var items []string
	for _, pattern := range patterns {
		items = append(items, s.splitInput(ctx, pattern)...)
	}
	found, failures := make([][]File, len(items)), make([]error, len(items))
	err := driver.Each(ctx, items, func(ctx context.Context, i int, item string) error {
		found[i], failures[i] = s.input(ctx, item, opts)
		return nil
	})
	if err := errors.Join(append(failures, err)...); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}

// splitInput cuts a list at its commas, unless they are part of a name that exists.
func (s *Store) splitInput(ctx context.Context, pattern string) []string {
	items := SplitList(pattern)
	if len(items) > 1 {
		if matches, err := s.Glob(ctx, pattern); err == nil && len(matches) > 0 {
			return []string{pattern}
		}
	}
	return items
}

type missingInput string

func (m missingInput) Error() string { return string(m) }
func (missingInput) Unwrap() error   { return fs.ErrNotExist }

func (s *Store) input(ctx context.Context, pattern string, opts InputOptions) ([]File, error) {
	matches, literal, err := s.glob(ctx, pattern)
	if err != nil {
		return nil, err
	}
	all := len(matches)
	if !literal {
		matches = slices.DeleteFunc(matches, hidden)
	}
	if len(matches) > 0 {
		return s.expand(ctx, matches, opts, 0)
	}
	u, _ := s.Resolve(pattern) // glob has resolved it already
	switch {
	case literal:
		return nil, missingInput(fmt.Sprintf("input path %s does not exist", u))
	case all > 0:
		return nil, missingInput(fmt.Sprintf(`input pattern %s matches only hidden names, which start with "_" or "."`, u))
	}
	return nil, missingInput(fmt.Sprintf("input pattern %s matches no file", u))
}

func hidden(f File) bool { return strings.ContainsAny(f.URL.Base()[:1], "_.") }

// expand replaces the directories among entries, which lie depth levels below a match, by their files.
func (s *Store) expand(ctx context.Context, entries []File, opts InputOptions, depth int) ([]File, error) {
	var dirs []File
	for _, entry := range entries {
		switch {
		case entry.Mode&fs.ModeSymlink != 0:
			return nil, fmt.Errorf("input %s is a symbolic link that leads nowhere, or in a circle", entry.URL)
		case !entry.IsDir && !entry.Mode.IsRegular():
			return nil, fmt.Errorf("input %s is a pipe, a socket or a device; tasks can only read files", entry.URL)
		case entry.IsDir && (depth == 0 || opts.Recursive):
			dirs = append(dirs, entry)
		case entry.IsDir && !opts.SkipDirs:
			return nil, fmt.Errorf("%s %w", entry.URL, ErrSubdirectory)
		}
	}
	below := make([][]File, len(dirs))
	descend := func(ctx context.Context, i int, dir File) error {
		children, err := s.List(ctx, dir.URL)
		if err == nil {
			below[i], err = s.expand(ctx, slices.DeleteFunc(children, hidden), opts, depth+1)
		}
		return err
	}
	// Only the upper levels fan out, which bounds the calls in flight.
	if depth < 2 {
		if err := driver.Each(ctx, dirs, descend); err != nil {
			return nil, err
		}
	} else {
		for i, dir := range dirs {
			if err := descend(ctx, i, dir); err != nil {
				return nil, err
			}
		}
	}
	files := make([]File, 0, len(entries))
	for _, entry := range entries {
		if !entry.IsDir {
			files = append(files, entry)
		} else if len(dirs) > 0 {
			files, below = append(files, below[0]...), below[1:]
		}
	}
	return files, nil
}
