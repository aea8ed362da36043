// Package keeper runs containers in a process that outlives the NodeManager.
//
// One keeper serves one directory. It is the parent of every container, copies
// their output into logs, enforces their limits, and holds each exit until it
// is told to forget it. A container has ended only when its whole process tree
// has: the keeper is a subreaper, so whatever detaches becomes its child.
//
// A keeper exits when its client has left and it holds nothing, when its directory is
// removed, or on SIGTERM. If it is killed, its containers' first processes die
// with it, and its successor kills the rest.
//
//	DIR/lock      locked while a keeper lives
//	DIR/socket    one client at a time; JSON, one message a line
//	DIR/traces    how a successor recognises what a killed keeper left
//	DIR/log       the keeper's stderr
package keeper

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
)

// Role is the first argument that makes an executable a keeper; see Main.
const Role = "__keeper"

// protocol rises only for a change that an older side cannot ignore, since a keeper outlives upgrades.
const protocol = 1

// Options apply to a keeper that is started. One that is found running keeps its own.
type Options struct {
	Dir       string `json:"dir"`
	NoCgroups bool   `json:"no_cgroups,omitempty"`
	// Supervised says that a service manager starts the keeper, through Exec, so that Connect only waits for it.
	Supervised bool `json:"supervised,omitempty"`
	// RemoveWhenAbandoned makes the keeper kill every container, remove
	// this directory and exit as soon as its client is gone.
	RemoveWhenAbandoned string `json:"remove_when_abandoned,omitempty"`
}

func (o Options) arguments() []string {
	argument, err := json.Marshal(o)
	if err != nil {
		panic(err) // Every field can be encoded.
	}
	return []string{os.Args[0], Role, string(argument)}
}

// Greeting is what a keeper holds when a client connects.
type Greeting struct {
	Protocol  int                 `json:"protocol"`
	PID       int                 `json:"pid"`
	Isolation container.Isolation `json:"isolation"`
	// WhySampling says why cgroups are not in use.
	WhySampling string `json:"why_sampling,omitempty"`
	// Containers are running, or have an exit that follows the greeting.
	Containers []string `json:"containers"`
}

// Exit is how a container ended.
type Exit struct {
	Exit        *pb.Exit `json:"exit"`
	StdoutBytes int64    `json:"stdout_bytes,omitempty"`
	StderrBytes int64    `json:"stderr_bytes,omitempty"`
}

type request struct {
	Start  *container.Spec `json:"start,omitempty"`
	Stop   *pb.Stop        `json:"stop,omitempty"`
	Forget []string        `json:"forget,omitempty"`
}

// outbox sends messages in order without ever blocking their author, who may hold a lock that the peer waits for.
type outbox struct {
	conn    net.Conn
	mu      sync.Mutex
	queued  []byte
	writing bool
	idle    sync.WaitGroup
}

func post[Message request | Greeting | Exit](o *outbox, message Message) {
	line, err := json.Marshal(message)
	if err != nil {
		panic(err) // Every field of every message can be encoded.
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queued = append(append(o.queued, line...), '\n')
	if !o.writing {
		o.writing = true
		o.idle.Go(o.write)
	}
}

func (o *outbox) write() {
	for {
		o.mu.Lock()
		batch := o.queued
		o.queued, o.writing = nil, len(batch) > 0
		o.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		_, _ = o.conn.Write(batch) // The connection's reader sees that it is broken.
	}
}

// close delivers what is queued, unless the peer has stopped reading. Nothing may be posted meanwhile.
func (o *outbox) close() error {
	_ = o.conn.SetWriteDeadline(time.Now().Add(time.Second))
	o.idle.Wait()
	return o.conn.Close()
}

// withSocketPath calls use with a name for dir's socket that fits a socket address however long dir is.
func withSocketPath(dir string, use func(*net.UnixAddr) error) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", handle.Fd())})
}

func lockPath(dir string) string { return filepath.Join(dir, "lock") }
