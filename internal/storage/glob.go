package storage

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const (
	globCharacters = `*?[{\`
	// maxAlternatives bounds what the braces of one pattern multiply to.
	maxAlternatives = 10_000
)

// Glob returns what a pattern in Hadoop's syntax matches, by path, hidden names
// too. A path that exists as it is typed is no pattern.
func (s *Store) Glob(ctx context.Context, pattern string) ([]File, error) {
	files, _, err := s.glob(ctx, pattern)
	return files, err
}

func (s *Store) glob(ctx context.Context, pattern string) (matches []File, literal bool, err error) {
	base, rest, err := s.anchor(pattern)
	if err != nil {
		return nil, false, err
	}
	literal = !strings.ContainsAny(rest, globCharacters)
	file, err := s.Stat(ctx, base.Join(rest))
	switch {
	case err == nil:
		return []File{file}, true, nil
	case literal && Missing(err):
		return nil, true, nil
	case literal:
		return nil, true, err
	}
	alternatives, err := expandBraces(rest)
	if err != nil {
		return nil, false, fmt.Errorf("pattern %s: %w", pattern, err)
	}
	found := make([][]File, len(alternatives))
	err = driver.Each(ctx, alternatives, func(ctx context.Context, i int, alternative string) (err error) {
		if !doublestar.ValidatePattern(alternative) {
			return fmt.Errorf("%s does not exist, and is not a valid pattern", pattern)
		}
		found[i], err = s.match(ctx, base, strings.Split(path.Clean(alternative), "/"))
		return err
	})
	matches = slices.Concat(found...)
	slices.SortFunc(matches, func(a, b File) int { return strings.Compare(a.URL.Path, b.URL.Path) })
	return slices.CompactFunc(matches, func(a, b File) bool { return a.URL == b.URL }), false, err
}

// match returns what the elements of a pattern without braces match below dir.
func (s *Store) match(ctx context.Context, dir URL, elements []string) ([]File, error) {
	for len(elements) > 0 && !strings.ContainsAny(elements[0], globCharacters) {
		dir, elements = dir.Join(elements[0]), elements[1:]
	}
	if len(elements) == 0 {
		file, err := s.Stat(ctx, dir)
		if Missing(err) {
			return nil, nil
		}
		return []File{file}, err
	}
	element, last := elements[0], len(elements) == 1
	children, err := s.list(ctx, dir, element[:strings.IndexAny(element, globCharacters)])
	if err != nil && !Missing(err) {
		return nil, err
	}
	children = slices.DeleteFunc(children, func(child File) bool {
		name := child.URL.Base()
		return !doublestar.MatchUnvalidated(element, name) || (!last && (!child.IsDir || driver.IsStaging(name)))
	})
	if last {
		return children, nil
	}
	found := make([][]File, len(children))
	err = driver.Each(ctx, children, func(ctx context.Context, i int, child File) (err error) {
		found[i], err = s.match(ctx, child.URL, elements[1:])
		return err
	})
	return slices.Concat(found...), err
}

// expandBraces multiplies out {a,b}, whose alternatives may nest and hold slashes.
func expandBraces(pattern string) ([]string, error) {
	var done []string
	for pending := []string{pattern}; len(pending) > 0; {
		next := pending[0]
		pending = pending[1:]
		open, end := firstGroup(next)
		if end < 0 {
			done = append(done, next)
			continue
		}
		for _, choice := range SplitList(next[open+1 : end]) {
			pending = append(pending, next[:open]+choice+next[end+1:])
		}
		if len(done)+len(pending) > maxAlternatives {
			return nil, fmt.Errorf("its braces make more than %d alternatives", maxAlternatives)
		}
	}
	return done, nil
}

// firstGroup returns the places of the first outermost pair of braces; end is -1 if there is none.
func firstGroup(pattern string) (open, end int) {
	end = -1
	scanOutermost(pattern, func(i int) bool {
		switch pattern[i] {
		case '{':
			open = i
		case '}':
			end = i
		}
		return end < 0
	})
	return open, end
}

// SplitList cuts text at the commas that are neither escaped nor inside braces.
func SplitList(text string) []string {
	var items []string
	start := 0
	scanOutermost(text, func(i int) bool {
		if text[i] == ',' {
			items, start = append(items, text[start:i]), i+1
		}
		return true
	})
	return append(items, text[start:])
}

// scanOutermost visits the outermost braces of pattern and the commas outside them.
func scanOutermost(pattern string, visit func(i int) bool) {
	depth := 0
	for i := 0; i < len(pattern); i++ {
		outermost := false
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			outermost = depth == 0
			depth++
		case c == '}' && depth > 0:
			depth--
			outermost = depth == 0
		case c == ',':
			outermost = depth == 0
		}
		if outermost && !visit(i) {
			return
		}
	}
}
