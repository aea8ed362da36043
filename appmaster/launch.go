package appmaster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	launchTimeout = 5 * time.Second
	// launchPatience outlasts a restart of the node, and the managers' noticing that it is lost.
	launchPatience = 20 * time.Second
	launchPause    = 100 * time.Millisecond
)

// Process is what to run in a container.
type Process struct {
	Name    string // shown in listings of logs
	Spec    *pb.LaunchSpec
	Secrets map[string]string // environment variables that are never written to disk
}

type launch struct {
	grant    *pb.Grant
	wire     *pb.Launch
	deadline time.Time
}

// Launch starts a process in a granted container. It does not wait: whatever goes wrong arrives as the container's exit.
func (m *Master) Launch(grant *pb.Grant, process Process) {
	wire := &pb.Launch{Ticket: grant.GetTicket(), Name: process.Name, Spec: process.Spec, Secrets: process.Secrets}
	url := grant.GetNodeUrl()
	m.mu.Lock()
	defer m.mu.Unlock()
	queue, running := m.launches[url]
	m.launches[url] = append(queue, &launch{grant, wire, time.Now().Add(launchPatience)})
	if !running && m.ctx.Err() == nil {
		m.workers.Go(func() { m.launchOn(url) })
	}
}

// launchOn sends a node its launches, in batches, until none is left.
func (m *Master) launchOn(url string) {
	node := m.nodes.At(url)
	for batch := m.nextBatch(url); len(batch) > 0; batch = m.nextBatch(url) {
		request := new(pb.StartContainersRequest)
		for _, l := range batch {
			request.Launches = append(request.Launches, l.wire)
		}
		ctx, cancel := context.WithTimeout(m.ctx, launchTimeout)
		_, err := node.StartContainers(ctx, request)
		cancel()
		if err != nil {
			m.launchFailed(url, batch, err)
			select {
			case <-m.ctx.Done():
				return
			case <-time.After(launchPause):
			}
		}
	}
}

// nextBatch takes launches off a node's queue. When there are none, the node's launcher must end.
func (m *Master) nextBatch(url string) []*launch {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := slices.DeleteFunc(m.launches[url], func(l *launch) bool { return !m.ledger.Holds(l.grant.GetContainer()) })
	if len(queue) == 0 {
		delete(m.launches, url)
		return nil
	}
	n := 1
	for size := proto.Size(queue[0].wire); n < len(queue); n++ {
		if size += proto.Size(queue[n].wire); size > api.MaxRequestBytes/2 {
			break
		}
	}
	m.launches[url] = queue[n:]
	return queue[:n:n]
}

// launchFailed queues again the launches that may yet work, and gives the others up.
func (m *Master) launchFailed(url string, batch []*launch, err error) {
	reason, final := pb.ExitReason_EXIT_REASON_NODE_FAULT, false
	switch api.Code(err) {
	case connect.CodeInvalidArgument, connect.CodeResourceExhausted:
		reason, final = pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, true
	case connect.CodePermissionDenied, connect.CodeUnauthenticated:
		final = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range batch {
		if !final && time.Now().Before(l.deadline) {
			m.launches[url] = append(m.launches[url], l)
			continue
		}
		message := fmt.Sprintf("the master could not launch it on node %s (%s): %v", l.grant.GetNode(), url, err)
		m.ledger.Abandon(l.grant.GetContainer(), reason, api.Head(message, api.MaxDiagnosticsBytes))
		m.updateReady.raise()
	}
}
