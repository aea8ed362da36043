//go:build !linux

package pipe

import (
	"time"

	"golang.org/x/sys/unix"
)

// Pipes cannot be enlarged here, so a task never naps.
func enlarge(int) bool { return false }

func nap([]unix.PollFd, time.Duration) {}
