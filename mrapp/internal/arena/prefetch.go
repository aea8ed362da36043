//go:build amd64 || arm64

package arena

// Prefetch starts to load the cache lines at some offsets from base, and waits for none of them,
// which a load in Go would. An offset that is out of range is harmless.
//
//go:noescape
func Prefetch(base *byte, offsets []uintptr)
