package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/internal/cgroup"
	"github.com/bobbin/bobbin/container/internal/proctree"
)

// The keeper's loop must own the main thread (see hasOrphans), and only an init function can claim it.
func init() {
	if len(os.Args) > 1 && os.Args[1] == Role {
		runtime.LockOSThread()
	}
}

const firstConnectionFD = 3

type keeper struct {
	options  Options
	greeting Greeting
	traces   traces
	lock     *os.File
	cgroups  *cgroup.Tree // nil when memory is sampled
	devNull  *os.File
	nice     int
	wake     chan struct{} // asks the loop to look around
	finishes sync.WaitGroup

	mu      sync.Mutex
	client  *outbox
	held    map[string]*tree // from its start until it is forgotten
	running map[uint64]*tree // by mark, while it has processes
	firsts  map[int]*tree    // by the id of its first process, until that is reaped
	orphans map[int]*tree    // as the last scan found them
	serial  uint64
	scanner proctree.Scanner
	visited bool // a client has connected
	leaving bool
}

// Main is the keeper. The main goroutine must call it with the arguments after Role, and then exit.
func Main(args []string) error {
	k := &keeper{
		wake: make(chan struct{}, 1),
		held: map[string]*tree{}, running: map[uint64]*tree{}, firsts: map[int]*tree{},
	}
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &k.options) != nil {
		return errors.New("only a NodeManager starts a keeper")
	}
	if unix.Gettid() != os.Getpid() {
		return errors.New("the keeper must be started from the main goroutine")
	}
	childEnded, terminated := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(childEnded, unix.SIGCHLD)
	signal.Notify(terminated, unix.SIGTERM, unix.SIGINT)
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP) // Were it ignored instead, containers would inherit that.

	first, err := k.inheritedConnection()
	if err = errors.Join(err, k.prepareProcess()); err != nil {
		return err
	}
	listener, err := k.claimDirectory()
	if err != nil {
		return err
	}
	go k.serveAll(first, listener)
	abandoned := k.loop(childEnded, terminated)
	return errors.Join(listener.Close(), k.leave(abandoned))
}

func (k *keeper) inheritedConnection() (*net.UnixConn, error) {
	if k.options.Supervised {
		return nil, nil
	}
	file := os.NewFile(firstConnectionFD, "client")
	defer file.Close()
	conn, err := net.FileConn(file)
	unixConn, _ := conn.(*net.UnixConn)
	return unixConn, err
}

// prepareProcess sheds what the keeper inherited, so that no container does.
func (k *keeper) prepareProcess() error {
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	unix.Umask(0o022)
	_ = os.WriteFile("/proc/self/comm", []byte("bobbin-keeper"), 0) // For ps, which would show "exe".
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err == nil {
		k.nice = 20 - priority
	}
	if k.devNull, err = os.Open(os.DevNull); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func (k *keeper) claimDirectory() (listener *net.UnixListener, err error) {
	dir := k.options.Dir
	if k.lock, err = takeLock(dir, func(int) {}); err != nil {
		return nil, err
	}
	if err := removeTraces(dir); err != nil {
		return nil, err
	}
	_ = os.Remove(filepath.Join(dir, "socket")) // If it stays, listening fails.
	if err := withSocketPath(dir, func(address *net.UnixAddr) (err error) {
		listener, err = net.ListenUnix("unix", address)
		return err
	}); err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)

	k.traces = traces{Version: tracesVersion, Family: 1<<37 | rand.Uint64N(1<<37)}
	k.greeting = Greeting{Protocol: protocol, PID: os.Getpid(), Isolation: container.Sampling, WhySampling: "cgroups are turned off"}
	if scratch := k.options.RemoveWhenAbandoned; scratch != "" && inMemory(scratch) {
		k.greeting.WhySampling = "a cgroup would count the files in " + scratch + ", which is on tmpfs, as memory"
	} else if !k.options.NoCgroups {
		if k.cgroups, err = cgroup.Open(fmt.Sprintf("bobbin-%x", k.traces.Family), os.Getppid()); err != nil {
			k.greeting.WhySampling = err.Error()
		} else {
			k.greeting.Isolation, k.greeting.WhySampling, k.traces.Cgroups = k.cgroups.Isolation, "", k.cgroups.Dirs
		}
	}
	return listener, nil
}

// serveAll serves one client at a time. A newcomer displaces the
// last, and is greeted only when all the last one's requests have had their effect.
func (k *keeper) serveAll(conn *net.UnixConn, listener *net.UnixListener) {
	for {
		var served sync.WaitGroup
		if conn != nil {
			k.attach(conn)
			served.Go(func() { k.serve(conn) })
		}
		next, err := listener.AcceptUnix()
		for ; err != nil; next, err = listener.AcceptUnix() {
			if errors.Is(err, net.ErrClosed) {
				return
			}
			time.Sleep(100 * time.Millisecond) // Out of descriptors, until a container ends.
		}
		if conn != nil {
			_ = conn.CloseRead() // It fails if the client has already gone.
		}
		served.Wait()
		conn = next
	}
}

func (k *keeper) attach(conn *net.UnixConn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.leaving {
		_ = conn.Close()
		return
	}
	k.client, k.visited = &outbox{conn: conn}, true
	k.greeting.Containers = slices.Collect(maps.Keys(k.held))
	post(k.client, k.greeting)
	for _, t := range k.held {
		if t.exit != nil {
			post(k.client, *t.exit)
		}
	}
}

func (k *keeper) serve(conn *net.UnixConn) {
	for in := json.NewDecoder(conn); ; {
		var r request
		if in.Decode(&r) != nil {
			break
		}
		k.handle(r)
	}
	k.mu.Lock()
	k.client = nil
	k.mu.Unlock()
	_ = conn.Close()
	k.nudge()
}

func (k *keeper) handle(r request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, id := range r.Forget {
		if t := k.held[id]; t != nil && t.exit != nil {
			delete(k.held, id)
		}
	}
	if r.Start != nil && k.held[r.Start.ID] == nil && !k.leaving {
		k.start(*r.Start)
	}
	if t := k.held[r.Stop.GetContainer()]; t != nil {
		k.stop(t, r.Stop)
	}
}

func (k *keeper) nudge() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// loop runs until the keeper is leaving and its containers are gone. It reports whether the client left first.
func (k *keeper) loop(childEnded, terminated <-chan os.Signal) (abandoned bool) {
	interval := sampleInterval
	if k.cgroups != nil {
		interval = cgroupInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for done := false; !done; {
		var ticked, told bool
		select {
		case <-childEnded:
		case <-k.wake:
		case <-ticker.C:
			ticked = true
		case <-terminated:
			told = true
		}
		k.mu.Lock()
		if ticked {
			k.checkMemory()
		}
		if !k.leaving && (told || k.visited && k.client == nil && !k.worthKeeping()) {
			k.leaving, abandoned = true, !told
			for _, t := range k.running {
				k.stop(t, &pb.Stop{Reason: pb.ExitReason_EXIT_REASON_NODE_FAULT, Message: "the node's keeper was shut down"})
			}
		}
		k.reap()
		done = k.leaving && len(k.running) == 0
		k.mu.Unlock()
	}
	return abandoned
}

// worthKeeping reports whether a later client could want what the keeper holds.
func (k *keeper) worthKeeping() bool {
	var lock unix.Stat_t
	removed := unix.Fstat(int(k.lock.Fd()), &lock) == nil && lock.Nlink == 0
	return len(k.held) > 0 && !removed && k.options.RemoveWhenAbandoned == ""
}

func (k *keeper) leave(abandoned bool) (err error) {
	k.finishes.Wait()
	k.mu.Lock() // For good.
	if k.client != nil {
		err = k.client.close()
	}
	if k.cgroups != nil {
		err = errors.Join(err, k.cgroups.Close())
	}
	if err == nil {
		_ = os.Remove(tracesPath(k.options.Dir)) // At worst a successor looks for leftovers in vain.
	}
	if abandoned && k.options.RemoveWhenAbandoned != "" {
		err = errors.Join(err, container.RemoveAll(k.options.RemoveWhenAbandoned))
	}
	return err
}
