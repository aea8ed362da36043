package keeper

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/logs"
)

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// output carries one stream from a pipe to its log.
type output struct {
	readEnd  *os.File
	writeEnd int
	log      *logs.Writer
	tail     []byte // kept here too, so that a failure can be explained when the disk is full
	copying  sync.WaitGroup
}

func newOutput(spec container.Spec, stream logs.Stream) (*output, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	err := unix.SetNonblock(ends[0], true)
	if spec.Account != nil {
		// Only a pipe's owner can open it as /dev/stdout.
		err = errors.Join(err, unix.Fchown(ends[1], int(spec.Account.UID), int(spec.Account.GID)))
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
	}
	return &output{
		readEnd: os.NewFile(uintptr(ends[0]), string(stream)), writeEnd: ends[1],
		log: logs.NewWriter(spec.LogDir, stream, spec.LogBytes),
	}, nil
}

// copyToLog gives up the write end, and copies in the background until every process has.
func (o *output) copyToLog() {
	_ = unix.Close(o.writeEnd)
	o.copying.Go(func() {
		defer o.readEnd.Close()
		defer o.log.Close()
		buffer := copyBuffers.Get().(*[32 << 10]byte)
		defer copyBuffers.Put(buffer)
		for {
			n, err := o.readEnd.Read(buffer[:])
			if err != nil {
				return
			}
			o.log.Append(buffer[:n])
			o.tail = append(o.tail, buffer[max(n-api.MaxStderrTailBytes, 0):n]...)
			o.tail = o.tail[max(len(o.tail)-api.MaxStderrTailBytes, 0):]
		}
	})
}

// drain returns the stream's size once its log is complete. A process outside the container may have been handed the pipe.
func (o *output) drain() int64 {
	_ = o.readEnd.SetReadDeadline(time.Now().Add(killPatience)) // It fails if the copy has ended.
	o.copying.Wait()
	return o.log.Written()
}
