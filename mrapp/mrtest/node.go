package mrtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/worker"
)

// slots is how many tasks run at once: enough for reducers to overlap maps.
const slots = 3

// node grants containers by priority, and runs each on a goroutine.
type node struct {
	ctx           context.Context
	job           *engine.Job
	app, dir, url string
	env           []string
	log           io.Writer
	ready         chan struct{}
	running       sync.WaitGroup

	mu         sync.Mutex
	asks       []*pb.Ask
	granted    map[uint64]uint32
	grants     int
	containers map[string]context.CancelFunc // nil until it is launched
	events     []*pb.Event
}

func newNode(ctx context.Context, app string, job *engine.Job, dir, url string, env []string, log io.Writer) *node {
	return &node{
		ctx: ctx, app: app, job: job, dir: dir, url: url, env: slices.Clone(env), log: log, ready: make(chan struct{}, 1),
		granted: map[uint64]uint32{}, containers: map[string]context.CancelFunc{},
	}
}

func (n *node) Ask(ask *pb.Ask) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asks = append(slices.DeleteFunc(n.asks, func(other *pb.Ask) bool { return other.GetId() == ask.GetId() }), ask)
	slices.SortStableFunc(n.asks, func(a, b *pb.Ask) int { return int(b.GetPriority() - a.GetPriority()) })
	n.grant()
}

func (n *node) grant() {
	for _, ask := range n.asks {
		for ; n.granted[ask.GetId()] < ask.GetTotal() && len(n.containers) < slots; n.granted[ask.GetId()]++ {
			n.grants++
			grant := &pb.Grant{Container: fmt.Sprintf("%s.1.%d", n.app, n.grants), Ask: ask.GetId(), Node: nodeName, NodeUrl: n.url}
			n.containers[grant.GetContainer()] = nil
			n.tell(&pb.Event{What: &pb.Event_Granted{Granted: grant}})
		}
	}
}

func (n *node) tell(event *pb.Event) {
	n.events = append(n.events, event)
	select {
	case n.ready <- struct{}{}:
	default:
	}
}

func (n *node) Ready() <-chan struct{} { return n.ready }

func (n *node) Take() (event *pb.Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.events) > 0 {
		event, n.events = n.events[0], n.events[1:]
	}
	return event
}

func (n *node) Release(container string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if stop, held := n.containers[container]; stop != nil {
		stop()
	} else if held {
		n.exited(&pb.Exit{Container: container, Reason: pb.ExitReason_EXIT_REASON_RELEASED})
	}
}

func (n *node) exited(exit *pb.Exit) {
	delete(n.containers, exit.GetContainer())
	n.tell(&pb.Event{What: &pb.Event_Exited{Exited: exit}})
	n.grant()
}

func (n *node) Launch(grant *pb.Grant, process appmaster.Process) {
	ctx, stop := context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.containers[grant.GetContainer()] = stop
	n.running.Go(func() {
		defer stop()
		stderr := new(taskLog)
		exit := &pb.Exit{Container: grant.GetContainer(), Reason: pb.ExitReason_EXIT_REASON_EXITED}
		if err := n.run(ctx, grant.GetContainer(), process, stderr); err != nil {
			if !errors.Is(err, worker.ErrReported) && ctx.Err() == nil {
				fmt.Fprintln(stderr, err)
			}
			exit.Code, exit.StderrTail = 1, stderr.tail()
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if tail := stderr.tail(); tail != "" {
			fmt.Fprintf(n.log, "stderr of %s:\n%s\n", process.Name, tail)
		}
		n.exited(exit)
	})
}

func (n *node) run(ctx context.Context, container string, process appmaster.Process, stderr io.Writer) error {
	dir, shipped := filepath.Join(n.dir, container), filepath.Join(n.dir, "shipped")
	files, err := os.ReadDir(shipped)
	err = errors.Join(err, os.Mkdir(dir, 0o700))
	defer func() { _ = os.RemoveAll(dir) }() // The test's end removes what is left.
	for _, file := range files {
		err = errors.Join(err, os.Symlink(filepath.Join(shipped, file.Name()), filepath.Join(dir, file.Name())))
	}
	if err != nil {
		return err
	}
	env := slices.Concat(n.env, []string{"TMPDIR=" + dir, api.EnvContainer + "=" + container})
	for name, value := range process.Secrets {
		env = append(env, name+"="+value)
	}
	return worker.Run(ctx, worker.Container{Dir: dir, Env: env, Stderr: stderr}, func(string) *engine.Job { return n.job })
}

// taskLog keeps the end of a task's stderr.
type taskLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *taskLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Next(max(l.text.Len()-api.MaxStderrTailBytes, 0))
	return l.text.Write(p)
}

func (l *taskLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return api.Tail(l.text.String(), api.MaxStderrTailBytes)
}
