//go:build !amd64 && !arm64

package arena

// Prefetch is a hint that this processor does without.
func Prefetch(*byte, []uintptr) {}
