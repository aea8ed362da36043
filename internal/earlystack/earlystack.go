// Package earlystack grows the main goroutine's stack once, while it is still shallow.
//
// Otherwise libraries' initialisers double it several times, deep in their calls, and each copy pages in
// the tables of every function on the stack. Go initialises a package with no imports before those libraries.
package earlystack

func init() { occupy(0) }

// occupy has a frame that the compiler cannot remove.
//
//go:noinline
func occupy(at int) byte {
	var frame [24 << 10]byte
	frame[at] = 1
	return frame[at+1]
}
