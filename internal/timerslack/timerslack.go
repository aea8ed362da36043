// Package timerslack starts processes whose sleeps the kernel may let run a little long.
//
// Whenever a Go program has work, its runtime's monitor thread sleeps 20 µs at a time. In
// programs that work in short bursts, as daemons and small tasks do, that makes half of all context
// switches. A thread's slack is fixed by whoever starts it, so a program cannot do this for itself.
package timerslack

import (
	"os/exec"
	"runtime"
	"time"
)

// Slack is what a started process and its descendants get. The systemd units state it too.
const Slack = 500 * time.Microsecond

// Start is command.Start for a process with Slack, where the system has such a thing.
func Start(command *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer set(set(Slack))
	return command.Start()
}
