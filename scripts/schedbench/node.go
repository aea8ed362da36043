package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	// nodesPerConnection is modest because the server looks through all of a connection's streams for each frame that it writes.
	nodesPerConnection = 100
	// heartbeatSlices spreads the nodes' heartbeats over their interval.
	heartbeatSlices = 50
)

// node is a simulated NodeManager. It starts masters, and no tasks: those run until the load ends them.
type node struct {
	*stream
	heartbeatMs atomic.Int64
	beaten      time.Time
}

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
	tracker, tokens := l.client.WithToken(issued.GetSecret()).Tracker(), make([]string, l.nodeCount)
	err = l.inParallel(l.nodeCount, func(ctx context.Context, i int) error {
		joined, err := tracker.Join(ctx, &pb.JoinRequest{Name: nodeName(i), Identity: fmt.Sprintf("%032d", i), Url: nodeURL})
		tokens[i] = joined.GetToken()
		return err
	})
	if err != nil {
		return err
	}
	var all []*node
	for i, token := range tokens {
		if i%nodesPerConnection == 0 {
			k, err := dial(l.ctx, l.client.Leader())
			if err != nil {
				return err
			}
			l.links = append(l.links, k)
			l.spawn(k.read)
		}
		n := new(node)
		if n.stream, err = l.links[len(l.links)-1].attend(token, func(m *pb.ManagerMessage) error { return l.obey(n, m) }); err != nil {
			return err
		}
		l.nodes[nodeName(i)], all = n, append(all, n)
		err = n.send(&pb.NodeMessage{Status: &pb.NodeStatus{}, Hello: &pb.Hello{
			Url: nodeURL, Rack: fmt.Sprint("rack", i/40), Version: api.Version, Platform: "linux/amd64", Isolation: "sampling",
			Capacity: taskSize.Times(int64(l.slots)).Add(masterSize.Times(50)).Proto(),
		}})
		if err != nil {
			return err
		}
	}
	l.spawn(func() error { return l.beat(all) })
	return l.await("the nodes", func() bool { return l.welcomed.Load() == int64(l.nodeCount) })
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
			if interval > 0 && now.Sub(n.beaten) > interval-time.Second/2 {
				n.beaten = now
				if err := n.send(&pb.NodeMessage{}); err != nil {
					return err
				}
			}
		}
		if err := l.flush(); err != nil {
			return err
		}
	}
}

func (l *load) flush() error {
	for _, k := range l.links {
		if err := k.flush(); err != nil {
			return err
		}
	}
	return nil
}
