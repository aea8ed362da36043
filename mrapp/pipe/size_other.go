//go:build !linux

package pipe

func enlarge(int) bool { return false }
