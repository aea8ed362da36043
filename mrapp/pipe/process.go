package pipe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/mrapp"
)

// chunkBytes is the size of the pipes, and of one write. It stays in a core's
// cache, and a hundred tasks stay within Linux's allowance of pipe memory for a user.
const chunkBytes = 256 << 10

const maxNap = 4 // milliseconds

const closed = -1 // poll skips a negative descriptor

// A Process is a running child. One goroutine feeds it, and decodes its output
// whenever feeding would block, so records cross no goroutine, and no order of
// reads and writes in the child can deadlock.
type Process struct {
	task    *mrapp.Task
	command Command
	child   *exec.Cmd
	kill    context.CancelFunc

	// Our ends of the pipes. Nothing is written to exit: it closes once the child is reaped.
	stdin, stdout, stderr, exit int
	reaped                      chan struct{}

	input       []byte
	output      outputBuffer
	diagnostics diagnostics
	roomy       bool  // the pipes hold a chunk each
	sent, taken int   // bytes to and from the child since the last wait
	nap         int   // milliseconds; see doze
	unread      bool  // the child closed its input while there was more
	err         error // the first failure on our side
}

// Start runs the command, and passes the records that it writes to emit, during
// Send and Wait. They are valid until emit returns. The caller must call Wait or Kill.
func (c Command) Start(task *mrapp.Task, emit func(key, value []byte)) (*Process, error) {
	c = c.withDefaults(task)
	ctx, kill := context.WithCancel(task.Context())
	p := &Process{
		task: task, command: c, kill: kill, reaped: make(chan struct{}),
		stdin: closed, stdout: closed, stderr: closed, exit: closed,
		output:      outputBuffer{decode: c.Decode, emit: emit, limit: int(task.Memory() / 8)},
		diagnostics: diagnostics{log: task.Stderr(), intercept: c.Stderr},
	}
	if err := p.spawn(ctx); err != nil {
		kill()
		p.closePipes()
		return nil, fmt.Errorf("command %s: %w", c, err)
	}
	return p, nil
}

func (p *Process) spawn(ctx context.Context) error {
	var theirs [3]*os.File
	for i, ours := range []*int{&p.stdin, &p.stdout, &p.stderr} {
		var err error
		if *ours, theirs[i], err = openPipe(ours == &p.stdin); err != nil {
			return err
		}
		defer theirs[i].Close()
	}
	p.roomy = enlarge(p.stdin) && enlarge(p.stdout)
	exit, notify, err := openPipe(false)
	if err != nil {
		return err
	}
	p.exit = exit
	if p.child, err = p.command.exec(ctx, p.task, theirs); err != nil {
		return errors.Join(err, notify.Close())
	}
	go func() {
		defer notify.Close()
		_ = p.child.Wait() // the outcome is in ProcessState
		close(p.reaped)
	}()
	return nil
}

// Send gives the child a record. It reports false once the task cannot succeed,
// and Wait says why. Records for a child that has stopped reading are dropped.
func (p *Process) Send(key, value []byte) bool {
	p.input = p.command.Encode(p.input, key, value)
	return len(p.input) < chunkBytes || p.flush()
}

// SendGroup is Send for each record of a reducer's group. It encodes a record that repeats only once.
func (p *Process) SendGroup(key []byte, values *mrapp.Values[[]byte]) bool {
	for value := range values.All() {
		key := mrapp.CurrentKey(key, values)
		for left := 1 + values.SkipRepeats(); left > 0; {
			start := len(p.input)
			p.input = p.command.Encode(p.input, key, value)
			size := len(p.input) - start
			// Each turn doubles the copies.
			for copies := 1; len(p.input) < chunkBytes && left > 1; {
				more := min(copies, left-1)
				p.input = append(p.input, p.input[start:start+more*size]...)
				copies, left = copies+more, left-more
			}
			if left--; len(p.input) >= chunkBytes && !p.flush() {
				return false
			}
		}
	}
	return true
}

func (p *Process) flush() bool {
	for pending := p.input; len(pending) > 0 && p.healthy(); {
		if p.stdin == closed {
			p.unread = true
			p.exchange(0)
			break
		}
		n, err := unix.Write(p.stdin, pending)
		pending, p.sent = pending[max(n, 0):], p.sent+max(n, 0)
		switch {
		case errors.Is(err, unix.EPIPE):
			closePipe(&p.stdin)
		case err != nil && !retry(err):
			p.err = fmt.Errorf("writing its input: %w", err)
		case len(pending) == 0:
			p.exchange(0)
		default:
			p.exchange(p.patience())
		}
	}
	p.input = p.input[:0]
	return p.healthy()
}

func (p *Process) healthy() bool {
	if p.err != nil || p.exit != closed {
		return p.err == nil
	}
	return p.child.ProcessState.Success() || p.command.IgnoreExitStatus && p.child.ProcessState.Exited()
}

// patience bounds a wait, in milliseconds. A live child may be silent for as
// long as the task's time-out allows, and a cancelled task kills it.
func (p *Process) patience() int {
	if p.exit != closed {
		return -1
	}
	return 100
}

// exchange waits up to timeout milliseconds for any pipe, and reads those that are ready.
func (p *Process) exchange(timeout int) (output bool) {
	fds := [...]unix.PollFd{
		{Fd: int32(p.stdout), Events: unix.POLLIN},
		{Fd: int32(p.stderr), Events: unix.POLLIN},
		{Fd: int32(p.exit), Events: unix.POLLIN},
		{Fd: int32(p.stdin), Events: unix.POLLOUT},
	}
	if timeout != 0 && p.roomy {
		p.doze(fds[1:3])
	}
	ready, err := unix.Poll(fds[:], timeout)
	if err != nil && !retry(err) {
		p.fail(fmt.Errorf("waiting for its pipes: %w", err))
	}
	p.fail(context.Cause(p.task.Context()))
	if fds[0].Revents != 0 {
		p.fail(p.output.grew(p.read(&p.stdout, p.output.room())))
	}
	if fds[1].Revents != 0 {
		p.diagnostics.grew(p.read(&p.stderr, p.diagnostics.room()))
	}
	if fds[2].Revents != 0 {
		<-p.reaped
		closePipe(&p.exit)
		// Whatever else holds the input open is not going to read it.
		closePipe(&p.stdin)
	}
	if ready > 0 { // Any sign of life counts.
		p.task.Progress()
	}
	return fds[0].Revents != 0
}

// doze lets the pipes of a slow child fill and drain. An interpreter moves a few
// kilobytes at a time, and waking for each would cost more than the records do.
func (p *Process) doze(wakeFor []unix.PollFd) {
	// Output weighs more, since writes of an awkward size fill a pipe at half its capacity.
	if moved := max(p.sent, p.taken*7/4); moved < chunkBytes*5/8 {
		p.nap = min(p.nap+1, maxNap)
	} else if moved >= chunkBytes*7/8 { // The child may have had to wait.
		p.nap = max(p.nap, 0)/2 - 1
	}
	if p.sent, p.taken = 0, 0; p.nap > 0 && p.exit != closed {
		nap(wakeFor, time.Duration(p.nap)*time.Millisecond)
	}
}

func (p *Process) read(fd *int, room []byte) (n int, end bool) {
	n, err := unix.Read(*fd, room)
	if n > 0 || retry(err) {
		p.taken += max(n, 0)
		return max(n, 0), false
	}
	p.fail(err)
	closePipe(fd)
	return 0, true
}

func (p *Process) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// Wait ends the child's input, emits the rest of its output, and reports how it ended.
func (p *Process) Wait() error {
	defer p.Kill()
	p.flush()
	closePipe(&p.stdin)
	for p.exit != closed && p.err == nil {
		p.exchange(p.patience())
	}
	for heard := time.Now(); p.stdout != closed && p.healthy(); {
		if p.exchange(p.patience()) {
			heard = time.Now()
		} else if time.Since(heard) > p.command.Linger {
			p.fail(fmt.Errorf("it has exited, but a process that it left behind has held its output open for %v without writing; "+
				"wait for that process, or redirect its output", p.command.Linger))
		}
	}
	p.drainStderr()
	if !p.healthy() {
		return p.failure()
	}
	if p.unread {
		p.task.Counter(CounterGroup, StoppedReading).Add(1)
		fmt.Fprintf(p.task.Stderr(), "command %s ended before it had read all of its input\n", p.command)
	}
	return nil
}

// drainStderr stops the child if it still runs, and reads what it has left. A
// process that outlives it gets a second to finish, and cannot hold the task.
func (p *Process) drainStderr() {
	if p.exit != closed {
		// Bad output often comes from a child that is about to say why it fails.
		select {
		case <-p.reaped:
		case <-p.task.Context().Done():
		case <-time.After(time.Second):
		}
		p.kill()
		<-p.reaped
		closePipe(&p.exit)
	}
	closePipe(&p.stdout)
	for start := time.Now(); p.stderr != closed; {
		p.exchange(p.patience())
		if p.stderr != closed && time.Since(start) > time.Second {
			p.exchange(0)
			p.diagnostics.grew(0, true)
			return
		}
	}
}

// Kill ends the child and drops its output. After Wait it does nothing, so it suits a defer.
func (p *Process) Kill() {
	p.kill()
	<-p.reaped
	p.closePipes()
}

func (p *Process) closePipes() {
	for _, fd := range []*int{&p.stdin, &p.stdout, &p.stderr, &p.exit} {
		closePipe(fd)
	}
}
