package pipe

import "golang.org/x/sys/unix"

// enlarge asks for a pipe that holds a whole chunk. A refusal only costs speed.
func enlarge(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, chunkBytes)
	return err == nil
}
