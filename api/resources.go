package api

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api/pb"
)

// maxAmount keeps sums over a whole cluster far from overflow.
const maxAmount = 1 << 40

// Resources is an amount of CPU, memory and named things such as GPUs.
// It is a value: no method changes its receiver or writes to Named.
type Resources struct {
	MilliCPU  int64
	MemoryMiB int64
	Named     map[string]int64
}

// ResourcesOf converts from the wire form; nil is nothing.
func ResourcesOf(r *pb.Resources) Resources {
	return Resources{MilliCPU: r.GetMilliCpu(), MemoryMiB: r.GetMemoryMib(), Named: r.GetNamed()}
}

// Proto converts to the wire form.
func (r Resources) Proto() *pb.Resources {
	return &pb.Resources{MilliCpu: r.MilliCPU, MemoryMib: r.MemoryMiB, Named: r.Named}
}

// Add returns r + other.
func (r Resources) Add(other Resources) Resources { return r.addTimes(other, 1) }

// Sub returns r - other, which may be negative.
func (r Resources) Sub(other Resources) Resources { return r.addTimes(other, -1) }

// Times returns n times r.
func (r Resources) Times(n int64) Resources { return Resources{}.addTimes(r, n) }

func (r Resources) addTimes(other Resources, n int64) Resources {
	r.MilliCPU += n * other.MilliCPU
	r.MemoryMiB += n * other.MemoryMiB
	if len(other.Named) == 0 {
		return r
	}
	named := make(map[string]int64, len(other.Named))
	maps.Copy(named, r.Named)
	for name, count := range other.Named {
		if named[name] += n * count; named[name] == 0 {
			delete(named, name)
		}
	}
	r.Named = named
	return r
}

// FitsIn reports whether room has at least r of everything that r names.
func (r Resources) FitsIn(room Resources) bool {
	if r.MilliCPU > room.MilliCPU || r.MemoryMiB > room.MemoryMiB {
		return false
	}
	for name, count := range r.Named {
		if count > room.Named[name] {
			return false
		}
	}
	return true
}

// Equal reports whether both are the same amount.
func (r Resources) Equal(other Resources) bool { return r.FitsIn(other) && other.FitsIn(r) }

// IsZero reports whether r is nothing at all.
func (r Resources) IsZero() bool { return r.Equal(Resources{}) }

// Check refuses amounts that are negative or absurd, and bad names.
func (r Resources) Check() error {
	inRange := func(amount int64) bool { return 0 <= amount && amount <= maxAmount }
	if !inRange(r.MilliCPU) || !inRange(r.MemoryMiB) {
		return fmt.Errorf("resources %s are out of range", r)
	}
	if len(r.Named) > MaxNamedResources {
		return fmt.Errorf("%d named resources are more than the limit of %d", len(r.Named), MaxNamedResources)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		if err := CheckName("resource", name); err != nil {
			return err
		}
		if !inRange(r.Named[name]) {
			return fmt.Errorf("%d %s is out of range", r.Named[name], name)
		}
	}
	return nil
}

// String reads like "1.5 CPU, 2 GiB, 1 gpu".
func (r Resources) String() string {
	parts := []string{FormatCPU(r.MilliCPU) + " CPU", FormatMiB(r.MemoryMiB)}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		parts = append(parts, fmt.Sprintf("%d %s", r.Named[name], name))
	}
	return strings.Join(parts, ", ")
}

// Within is like String, but writes only the dimensions that a limit has.
func (r Resources) Within(limit Resources) string {
	var parts []string
	if limit.MilliCPU > 0 {
		parts = append(parts, FormatCPU(r.MilliCPU)+" CPU")
	}
	if limit.MemoryMiB > 0 {
		parts = append(parts, FormatMiB(r.MemoryMiB))
	}
	for _, name := range slices.Sorted(maps.Keys(limit.Named)) {
		parts = append(parts, fmt.Sprintf("%d %s", r.Named[name], name))
	}
	return strings.Join(parts, ", ")
}

// FormatCPU writes millicores as cores.
func FormatCPU(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }

// FormatMiB writes an amount of memory in MiB, GiB or TiB, to one decimal at most.
func FormatMiB(mib int64) string {
	amount, unit := float64(mib), "MiB"
	for _, larger := range []string{"GiB", "TiB"} {
		if amount >= 1024 {
			amount, unit = amount/1024, larger
		}
	}
	return strings.TrimSuffix(strconv.FormatFloat(amount, 'f', 1, 64), ".0") + " " + unit
}
