package scheduler

import (
	"maps"
	"math"

	"github.com/bobbin/bobbin/api"
)

// unlimited is more containers than anyone can ask for, and is safe to add to.
const unlimited = math.MaxUint32

// trimmed drops named resources of which r has none.
func trimmed(r api.Resources) api.Resources {
	if len(r.Named) > 0 {
		r.Named = maps.Clone(r.Named)
		maps.DeleteFunc(r.Named, func(_ string, count int64) bool { return count == 0 })
	}
	return r
}

// slots counts the containers of a size that fit in room.
func slots(room, size api.Resources) int64 {
	count := int64(unlimited)
	if size.MilliCPU > 0 {
		count = min(count, room.MilliCPU/size.MilliCPU)
	}
	if size.MemoryMiB > 0 {
		count = min(count, room.MemoryMiB/size.MemoryMiB)
	}
	for name, each := range size.Named {
		count = min(count, room.Named[name]/each)
	}
	return max(count, 0)
}

// allows reports whether used+more stays within a limit, whose zero dimensions
// are unlimited. Dimensions that more leaves alone do not matter.
func allows(limit, used, more api.Resources) bool {
	exceeds := func(limit, used, more int64) bool { return limit > 0 && more > 0 && used+more > limit }
	if exceeds(limit.MilliCPU, used.MilliCPU, more.MilliCPU) || exceeds(limit.MemoryMiB, used.MemoryMiB, more.MemoryMiB) {
		return false
	}
	for name, count := range more.Named {
		if exceeds(limit.Named[name], used.Named[name], count) {
			return false
		}
	}
	return true
}

// dominantShare is the largest fraction that part is of any dimension that whole has.
func dominantShare(part, whole api.Resources) float64 {
	share := max(fraction(part.MilliCPU, whole.MilliCPU), fraction(part.MemoryMiB, whole.MemoryMiB), 0)
	for name, count := range part.Named {
		share = max(share, fraction(count, whole.Named[name]))
	}
	return share
}

func fraction(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// overlaps reports whether both have some of the same resource.
func overlaps(a, b api.Resources) bool { return dominantShare(a, b) > 0 }

// orElse takes from fallback each dimension that r leaves at zero.
func orElse(r, fallback api.Resources) api.Resources {
	if r.MilliCPU == 0 {
		r.MilliCPU = fallback.MilliCPU
	}
	if r.MemoryMiB == 0 {
		r.MemoryMiB = fallback.MemoryMiB
	}
	if len(fallback.Named) > 0 {
		named := maps.Clone(fallback.Named)
		maps.Copy(named, r.Named)
		r.Named = named
	}
	return r
}
