// Package disks lays out a node's work directories, and judges whether they can be used.
package disks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/units"
)

const (
	probeName      = "bobbin-probe"
	defaultMinFree = 1 << 30
	// A healthy disk under heavy writeback can stall for many seconds.
	probePatience = time.Minute
)

// Problems of a disk that works.
var (
	ErrFull  = errors.New("too little free space")
	ErrInUse = errors.New("in use by another NodeManager")
)

// Disk is a directory that one node uses. It may hold other things, which are left alone.
// It is safe for concurrent use.
type Disk struct {
	Dir     string
	minFree int64

	probing sync.Mutex
	lock    *os.File // the directory, while it works
	making  sync.Mutex

	mu          sync.Mutex
	probeStart  time.Time // zero between probes
	problem     error
	lastProblem time.Time
	free        int64
}

// New returns a disk that is healthy until its first Probe.
// With no minFreeBytes it needs 1 GiB, or a twentieth of a small volume.
func New(dir string, minFreeBytes int64) *Disk { return &Disk{Dir: dir, minFree: minFreeBytes} }

// Problem returns what the last probe found wrong, if anything. It never touches the disk.
func (d *Disk) Problem() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.probeStart.IsZero() && time.Since(d.probeStart) > probePatience {
		return fmt.Errorf("%s has not answered for %s", d.Dir, probePatience)
	}
	return d.problem
}

// FailedSince reports whether a probe has found a problem since then.
func (d *Disk) FailedSince(then time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastProblem.After(then)
}

// FreeBytes returns what the last probe found.
func (d *Disk) FreeBytes() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free
}

// Probe makes the directory if it is missing, checks its free space, and writes and reads a file in it.
func (d *Disk) Probe() error {
	d.probing.Lock()
	defer d.probing.Unlock()
	d.mu.Lock()
	d.probeStart = time.Now()
	wasFull := errors.Is(d.problem, ErrFull)
	d.mu.Unlock()

	free, err := d.probe(wasFull)
	if err != nil && !errors.Is(err, ErrFull) {
		d.unlock() // So that it can be unmounted or replaced.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.probeStart, d.problem, d.free = time.Time{}, err, free
	if err != nil {
		d.lastProblem = time.Now()
	}
	return err
}

func (d *Disk) probe(wasFull bool) (free int64, err error) {
	if err := d.claim(); err != nil {
		return 0, err
	}
	var stat syscall.Statfs_t
	if err := syscall.Statfs(d.Dir, &stat); err != nil {
		return 0, fmt.Errorf("%s: %w", d.Dir, err)
	}
	needed := cmp.Or(d.minFree, min(defaultMinFree, int64(stat.Blocks*uint64(stat.Bsize))/20))
	comeBack := needed + needed/4 // Or it would flap.
	if free = int64(stat.Bavail * uint64(stat.Bsize)); free < needed || wasFull && free < comeBack {
		return free, fmt.Errorf("%s has %w: it fell below %s, and is used again from %s", d.Dir, ErrFull, units.Size(needed), units.Size(comeBack))
	}
	// No sync: that would make every task's writes wait for the file system's journal.
	path, want := filepath.Join(d.Dir, probeName), []byte(time.Now().String())
	if err := os.WriteFile(path, want, 0o600); err != nil {
		return free, err
	}
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) {
		err = fmt.Errorf("%s does not return what was written to it", d.Dir)
	}
	return free, errors.Join(err, os.Remove(path))
}

func (d *Disk) claim() error {
	info, err := os.Stat(d.Dir)
	if errors.Is(err, os.ErrNotExist) {
		d.unlock()
		if err = MakeAllPassable(d.Dir); err == nil {
			info, err = os.Stat(d.Dir)
		}
	}
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", d.Dir)
	case os.Geteuid() == 0 && (info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o002 != 0):
		return fmt.Errorf("%s must belong to root and not be writable by all, or users could redirect what root writes; name a new directory inside it", d.Dir)
	case d.lock != nil:
		return nil
	}
	if d.lock, err = os.Open(d.Dir); err != nil {
		return err
	}
	if errors.Is(syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s is %w", d.Dir, ErrInUse)
	}
	return nil
}

func (d *Disk) unlock() {
	if d.lock != nil {
		// Closing alone would leave the lock with any child that is between fork and exec.
		_, _ = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN), d.lock.Close()
		d.lock = nil
	}
}

// Close lets another node use the directory.
func (d *Disk) Close() {
	d.probing.Lock()
	defer d.probing.Unlock()
	d.unlock()
}
