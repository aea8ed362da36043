package pipe

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// enlarge asks for a pipe that holds a whole chunk. A refusal only costs speed.
func enlarge(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, chunkBytes)
	return err == nil
}

// nap waits a few milliseconds at most, or until one of wakeFor is ready. The scheduler is not told, and
// treats it as work that a signal can interrupt. Telling it would wake other threads several times for each nap.
func nap(wakeFor []unix.PollFd, length time.Duration) {
	timeout := unix.NsecToTimespec(length.Nanoseconds())
	// The wait that follows reports what is wrong.
	_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&wakeFor[0])), uintptr(len(wakeFor)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
}
