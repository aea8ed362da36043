package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestOneKeyWithTwiceTheContainersMemory(t *testing.T) {
	t.Parallel()
	const memory = 64 << 20
	c := Shared(t)
	dir := t.TempDir()
	// Runs share the prefixes of keys, so the bulk is in the values: terasort's key is a record's first ten bytes.
	records := strings.Repeat("0123456789"+strings.Repeat("v", 90), 2*memory/100)
	input, output := writeFile(t, filepath.Join(dir, "in"), records), filepath.Join(dir, "out")
	result := c.Bobbin(t, "run", "terasort", "--input", input, "--output", output,
		"--memory", strconv.Itoa(memory>>20)+"MiB", "--split-size", "70MiB", "--reduces", "1").Expect(t, 0)
	if got := readParts(t, output); got != records {
		t.Errorf("the output has %d bytes, and differs from the input's %d", len(got), len(records))
	}
	for _, counter := range []string{"MAP_PHYSICAL_MEMORY_BYTES_MAX", "REDUCE_PHYSICAL_MEMORY_BYTES_MAX"} {
		_, rest, _ := strings.Cut(result.Stdout+result.Stderr, counter)
		value, _, _ := strings.Cut(rest, "\n")
		if peak, err := strconv.Atoi(strings.TrimSpace(value)); err != nil || peak == 0 || peak >= memory {
			t.Errorf("%s is %q, and the limit is %d", counter, value, memory)
		}
	}
}
