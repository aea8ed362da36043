// Package units reads sizes, cores and durations as people write them.
// Each type works as a command-line flag and as a TOML value.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	gounits "github.com/docker/go-units"

	"github.com/bobbin/bobbin/api"
)

// Size is a number of bytes. K, M, G and T are powers of 1024, with or without "B" or "iB".
type Size int64

// ParseSize reads sizes such as 4096, 64k, 1.5GB and "256 MiB".
func ParseSize(text string) (Size, error) {
	size, err := gounits.RAMInBytes(strings.TrimSpace(text))
	if err != nil || size < 0 || size > 1<<60 {
		return 0, fmt.Errorf("%q is not a size, such as 64KiB, 512MiB or 2GiB", text)
	}
	return Size(size), nil
}

// String rounds to four digits, for people.
func (s Size) String() string {
	if s == 0 {
		return "0"
	}
	return gounits.CustomSize("%.4g %s", float64(s), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"})
}

func (s *Size) Set(text string) (err error)     { *s, err = ParseSize(text); return err }
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }
func (s *Size) Type() string                    { return "SIZE" }

// Memory is an amount of memory in MiB, written as a Size.
type Memory int64

// Set refuses less than 1 MiB, which is nearly always a forgotten unit.
func (m *Memory) Set(text string) error {
	size, err := ParseSize(text)
	if err != nil {
		return err
	}
	if size < 1<<20 {
		return fmt.Errorf("%q is less than 1 MiB of memory; give a unit, as in 512MiB or 2GiB", text)
	}
	*m = Memory((size + 1<<20 - 1) >> 20)
	return nil
}

func (m Memory) String() string                   { return Size(m << 20).String() }
func (m Memory) MarshalText() ([]byte, error)     { return fmt.Appendf(nil, "%dMiB", int64(m)), nil }
func (m *Memory) UnmarshalText(text []byte) error { return m.Set(string(text)) }
func (m *Memory) Type() string                    { return "SIZE" }

// CPU is a number of millicores, written as cores (0.5) or with an m (500m).
type CPU int64

func (c *CPU) Set(text string) error {
	number, milli := strings.CutSuffix(strings.TrimSpace(text), "m")
	amount, err := strconv.ParseFloat(number, 64)
	if !milli {
		amount *= 1000
	}
	if err != nil || !(amount >= 1 && amount <= 1e12) {
		return fmt.Errorf("%q is not a number of cores, such as 2, 0.5 or 250m", text)
	}
	*c = CPU(math.Round(amount))
	return nil
}

func (c CPU) String() string                   { return api.FormatCPU(int64(c)) }
func (c CPU) MarshalText() ([]byte, error)     { return []byte(c.String()), nil }
func (c *CPU) UnmarshalText(text []byte) error { return c.Set(string(text)) }
func (c *CPU) Type() string                    { return "CORES" }

// Duration is a time.Duration that may also start with days: 14d, 1d12h, 90s.
type Duration time.Duration

const day = 24 * time.Hour

// ParseDuration reads a Duration, which is never negative.
func ParseDuration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a duration, such as 90s, 10m, 2h30m or 14d", text)
	rest, whole := strings.ReplaceAll(text, " ", ""), time.Duration(0)
	if number, after, found := strings.Cut(rest, "d"); found {
		days, err := strconv.ParseFloat(number, 64)
		if err != nil || !(days >= 0 && days <= 36500) {
			return 0, bad
		}
		if whole, rest = time.Duration(days*float64(day)), after; rest == "" {
			return whole, nil
		}
	}
	part, err := time.ParseDuration(rest)
	if err != nil || part < 0 || whole+part < 0 {
		return 0, bad
	}
	return whole + part, nil
}

func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

func (d Duration) String() string {
	if d == 0 {
		return "0"
	}
	if time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	return time.Duration(d).String()
}

func (d Duration) MarshalText() ([]byte, error)     { return []byte(d.String()), nil }
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }
func (d *Duration) Type() string                    { return "DURATION" }
