package conf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Setting is a declared, typed entry of a Config.
type Setting[T any] struct {
	Name string

	fallback T
	parse    func(string) (T, error)
}

// New declares a setting of any type. Shown is the default as documentation prints it.
func New[T any](name string, fallback T, shown, help string, parse func(string) (T, error)) Setting[T] {
	registry.Lock()
	defer registry.Unlock()
	registry.settings = append(registry.settings, Description{name, shown, help, func(text string) error {
		_, err := parse(text)
		return err
	}})
	return Setting[T]{name, fallback, parse}
}

// Get returns the setting's value, or its default.
func (s Setting[T]) Get(c Config) T {
	value, _ := s.Lookup(c)
	return value
}

// Lookup is like Get, and also reports whether c holds a valid value.
func (s Setting[T]) Lookup(c Config) (value T, set bool) {
	if text, ok := c[s.Name]; ok {
		if value, err := s.parse(text); err == nil {
			return value, true
		}
	}
	return s.fallback, false
}

// String declares a setting that takes any text.
func String(name, fallback, help string) Setting[string] {
	return New(name, fallback, fallback, help, func(text string) (string, error) { return text, nil })
}

// Choice declares a setting that takes one of a few words, in any case. The first is the default.
func Choice(name string, choices []string, help string) Setting[string] {
	return New(name, choices[0], choices[0], help, func(text string) (string, error) {
		i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, strings.TrimSpace(text)) })
		if i < 0 {
			return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return choices[i], nil
	})
}

// Bool declares a setting that is true or false.
func Bool(name string, fallback bool, help string) Setting[bool] {
	return New(name, fallback, strconv.FormatBool(fallback), help, func(text string) (bool, error) {
		value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
		if err != nil {
			return false, errors.New("want true or false")
		}
		return value, nil
	})
}

// Int declares a setting that takes any whole number.
func Int(name string, fallback int, help string) Setting[int] {
	return IntIn(name, fallback, math.MinInt, math.MaxInt, help)
}

// IntIn declares a whole number from least to most. A default outside that
// range stands for "not set", and is documented as blank.
func IntIn(name string, fallback, least, most int, help string) Setting[int] {
	shown := ""
	if least <= fallback && fallback <= most {
		shown = strconv.Itoa(fallback)
	}
	return New(name, fallback, shown, help, func(text string) (int, error) {
		value, err := strconv.Atoi(strings.TrimSpace(text))
		switch {
		case err != nil:
			return 0, errors.New("want a whole number")
		case value < least:
			return 0, fmt.Errorf("want at least %d", least)
		case value > most:
			return 0, fmt.Errorf("want at most %d", most)
		}
		return value, nil
	})
}

// Float declares a number from least to most.
func Float(name string, fallback, least, most float64, help string) Setting[float64] {
	return New(name, fallback, strconv.FormatFloat(fallback, 'g', -1, 64), help, func(text string) (float64, error) {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(value) || value < least || value > most {
			return 0, fmt.Errorf("want a number from %g to %g", least, most)
		}
		return value, nil
	})
}

// Size declares a number of bytes, such as 4096, 10MB or 64MiB. A default of 0 is documented as blank.
func Size(name string, fallback int64, help string) Setting[int64] {
	shown := ""
	if fallback > 0 {
		shown = humanize.IBytes(uint64(fallback))
	}
	return New(name, fallback, shown, help, func(text string) (int64, error) {
		value, err := humanize.ParseBytes(strings.TrimSpace(text))
		if err != nil {
			return 0, errors.New("want a size, such as 4096, 10MB or 64MiB")
		}
		return int64(min(value, math.MaxInt64)), nil
	})
}

// Duration declares a time, such as 90s or 10m. A bare number is milliseconds, as on Hadoop.
func Duration(name string, fallback time.Duration, help string) Setting[time.Duration] {
	return New(name, fallback, fallback.String(), help, func(text string) (time.Duration, error) {
		text = strings.TrimSpace(text)
		if _, err := strconv.ParseUint(text, 10, 64); err == nil {
			text += "ms"
		}
		value, err := time.ParseDuration(text)
		if err != nil || value < 0 {
			return 0, errors.New("want a time, such as 90s or 10m, or a number of milliseconds")
		}
		return value, nil
	})
}
