package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

// heartbeatSlices spreads the nodes' heartbeats over their interval.
const heartbeatSlices = 200

// node is a simulated NodeManager. It starts masters, and no tasks: those run until the load ends them.
type node struct {
	session     atomic.Pointer[client.Session]
	heartbeatMs atomic.Int64
	beaten      time.Time
}

func (n *node) send(message *pb.NodeMessage) error { return n.session.Load().Send(message) }

func (l *load) inParallel(count int, work func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(l.ctx)
	group.SetLimit(100)
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

// Nothing ever calls a simulated node, so its URL only has to be well formed.
const nodeURL = "http://127.0.0.1:1"

func nodeName(i int) string { return fmt.Sprint("sim", i) }

func (l *load) startNodes() error {
	issued, err := l.client.Admin().IssueToken(l.ctx, &pb.IssueTokenRequest{Join: true})
	if err != nil {
		return err
	}
	tracker, all := l.client.WithToken(issued.GetSecret()).Tracker(), make([]*node, l.nodeCount)
	for i := range all {
		all[i] = new(node)
		l.nodes[nodeName(i)] = all[i]
	}
	l.spawn(func() error { return l.beat(all) })
	err = l.inParallel(l.nodeCount, func(ctx context.Context, i int) error {
		joined, err := tracker.Join(ctx, &pb.JoinRequest{Name: nodeName(i), Identity: fmt.Sprintf("%032d", i), Url: nodeURL})
		if err != nil {
			return err
		}
		return l.attend(all[i], joined.GetToken(), fmt.Sprint("rack", i/40))
	})
	if err != nil {
		return err
	}
	return l.await("the nodes", func() bool { return l.welcomed.Load() == int64(l.nodeCount) })
}

func (l *load) attend(n *node, token, rack string) error {
	session, err := l.client.WithToken(token).Attend(l.ctx)
	if err != nil {
		return err
	}
	n.heartbeatMs.Store(session.Heartbeat().Milliseconds())
	l.spawn(func() error {
		defer session.Close()
		for {
			message, err := session.Receive()
			if err == nil {
				err = l.obey(n, message)
			}
			if err != nil {
				return err
			}
		}
	})
	defer n.session.Store(session)
	return session.Send(&pb.NodeMessage{Status: &pb.NodeStatus{}, Hello: &pb.Hello{
		Url: nodeURL, Rack: rack, Version: api.Version, Platform: "linux/amd64", Isolation: "sampling",
		Capacity: taskSize.Times(int64(l.slots)).Add(masterSize.Times(50)).Proto(),
	}})
}

func (l *load) obey(n *node, message *pb.ManagerMessage) error {
	if welcome := message.GetWelcome(); welcome != nil {
		n.heartbeatMs.Store(welcome.GetHeartbeatMs())
		l.welcomed.Add(1)
		l.notify()
	}
	for _, launch := range message.GetStart() {
		token := cmp.Or(launch.GetSecrets()[api.EnvMasterToken], launch.GetSpec().GetEnv()[api.EnvMasterToken])
		l.spawn(func() error { return l.runMaster(token) })
	}
	if len(message.GetStop()) > 0 {
		return fmt.Errorf("a node was told %v", message.GetStop()[0])
	}
	return nil
}

// beat visits each node once a second, and sends its heartbeat if that is due.
func (l *load) beat(nodes []*node) error {
	ticker := time.NewTicker(time.Second / heartbeatSlices)
	defer ticker.Stop()
	for slice := 0; ; slice = (slice + 1) % heartbeatSlices {
		select {
		case <-l.ctx.Done():
			return nil
		case <-ticker.C:
		}
		now := time.Now()
		for _, n := range nodes[len(nodes)*slice/heartbeatSlices : len(nodes)*(slice+1)/heartbeatSlices] {
			interval := time.Duration(n.heartbeatMs.Load()) * time.Millisecond
			if n.session.Load() != nil && now.Sub(n.beaten) > interval-time.Second/2 {
				n.beaten = now
				if err := n.send(&pb.NodeMessage{}); err != nil {
					return err
				}
			}
		}
	}
}
