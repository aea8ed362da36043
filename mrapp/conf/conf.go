// Package conf holds a job's configuration, the -D name=value pairs, and the
// registry of the settings that a program understands.
//
// A setting is declared once, in a package-level variable, and read wherever
// there is a Config:
//
//	var minLength = conf.Int("words.min.length", 1, "Shorter words are not counted.")
//
//	n := minLength.Get(task.Config())
//
// The client checks every declared setting before it submits a job, so Get
// returns no error. Names that nobody declared travel with the job untouched.
package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Config maps the names of settings to their values as the user wrote them.
type Config map[string]string

// Clone returns a copy that is never nil.
func (c Config) Clone() Config {
	clone := make(Config, len(c))
	maps.Copy(clone, c)
	return clone
}

// Check reports every declared setting whose value is not valid.
func (c Config) Check() error {
	var errs []error
	for _, d := range Declared() {
		if text, ok := c[d.Name]; ok {
			if err := d.check(text); err != nil {
				errs = append(errs, fmt.Errorf("setting %s=%.200q: %w", d.Name, text, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Description documents a setting.
type Description struct {
	Name, Default, Help string

	check func(string) error
}

var registry struct {
	sync.Mutex
	settings []Description
}

// Declared lists the program's settings by name. A name that was declared
// twice is listed twice, and its value must satisfy both declarations.
func Declared() []Description {
	registry.Lock()
	defer registry.Unlock()
	return slices.SortedStableFunc(slices.Values(registry.settings), func(a, b Description) int {
		return strings.Compare(a.Name, b.Name)
	})
}

// Suggest returns the declared name that an undeclared one probably misspells.
func Suggest(name string) (meant string, ok bool) {
	best := min(len(name)/5, 3) + 1
	for _, d := range Declared() {
		if d.Name == name {
			return "", false
		}
		if n := editDistance(strings.ToLower(name), strings.ToLower(d.Name), best); n < best {
			meant, best = d.Name, n
		}
	}
	return meant, meant != ""
}

// editDistance is Levenshtein's distance, or limit if the lengths alone put it there.
func editDistance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) >= limit {
		return limit
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
