package pipe

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openPipe returns a non-blocking end for us, and a blocking one for the child.
func openPipe(weWrite bool) (ours int, theirs *os.File, err error) {
	var fds [2]int
	syscall.ForkLock.RLock() // no other child may inherit the ends before they are marked
	if err = unix.Pipe(fds[:]); err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return closed, nil, fmt.Errorf("making a pipe: %w", err)
	}
	if weWrite {
		fds[0], fds[1] = fds[1], fds[0]
	}
	ours, theirs = fds[0], os.NewFile(uintptr(fds[1]), "pipe")
	if err := unix.SetNonblock(ours, true); err != nil {
		closePipe(&ours)
		return closed, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func closePipe(fd *int) {
	if *fd != closed {
		_ = unix.Close(*fd) // a pipe has nothing to flush
		*fd = closed
	}
}

func retry(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
