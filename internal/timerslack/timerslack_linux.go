package timerslack

import (
	"time"

	"golang.org/x/sys/unix"
)

// set changes the calling thread's slack, and returns what it was.
func set(slack time.Duration) time.Duration {
	before, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil {
		return 0
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // It only saves time.
	return time.Duration(before)
}
