// Package arena provides the record path's large buffers, outside the Go heap.
//
// The garbage collector neither scans them nor counts them, a page costs
// nothing until it is touched, and Free returns them to the system at once. So
// a task's memory is what it has written, and a tiny task stays tiny.
package arena

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// heapLimit is the size up to which the heap is cheaper than a mapping.
	heapLimit = 64 << 10
	// HugePage is how much memory one touch may cost, where huge pages are on.
	HugePage = 2 << 20
	// Edge is how much of a block's end is best left to small pages. A virtual machine's host takes
	// free huge pages back, and the first touch of one can then cost more than a small task does.
	Edge = 4 << 20
)

// Arena is a block of zeroed memory. Nothing may use it after Free.
type Arena struct {
	Bytes  []byte
	mapped []byte
}

// New reserves size bytes. All but the first and last edge bytes get huge pages,
// which take far fewer faults and TLB misses, but would make small uses slow.
func New(size, edge int) (Arena, error) {
	if size <= heapLimit {
		words := make([]uint64, size/8+1)
		return Arena{Bytes: unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)}, nil
	}
	mapped, err := unix.Mmap(-1, 0, size+HugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return Arena{}, fmt.Errorf("reserve %d bytes of memory: %w", size, err)
	}
	// The huge pages must be aligned, or their first and last would be small ones.
	skip := int(-(uintptr(unsafe.Pointer(&mapped[0])) + uintptr(edge)) % HugePage)
	block := mapped[skip : skip+size : skip+size]
	if huge := (size - 2*edge) &^ (HugePage - 1); huge > 0 {
		adviseHuge(block[edge : edge+huge])
	}
	return Arena{block, mapped}, nil
}

// Filled is New for a block that is about to be used all over. It gets its pages in one
// call, where a read and then a write would take two faults for each.
func Filled(size int) (Arena, error) {
	edge := 0
	if size < 2*Edge {
		edge = Edge
	}
	a, err := New(size, edge)
	if a.mapped != nil {
		populate(a.Bytes)
	}
	return a, err
}

// Free releases the memory. It may be repeated.
func (a *Arena) Free() {
	if a.mapped != nil {
		_ = unix.Munmap(a.mapped) // It fails only for a range that is not mapped.
	}
	*a = Arena{}
}

// Slice views b, which must be aligned, as values that hold no pointers.
func Slice[T any](b []byte) []T {
	n := len(b) / int(unsafe.Sizeof(*new(T)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}
