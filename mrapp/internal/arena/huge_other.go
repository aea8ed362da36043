//go:build !linux

package arena

func adviseHuge([]byte) {}

func populate([]byte) {}
