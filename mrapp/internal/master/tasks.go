package master

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
)

const (
	maxHeartbeat = 500 * time.Millisecond
	minHeartbeat = 10 * time.Millisecond
)

func (m *master) start(ctx context.Context, id jobstate.AttemptID, grant *pb.Grant) {
	secrets := map[string]string{}
	secrets[link.EnvInvitation], m.invitations[grant.GetContainer()] = m.links.Invite(func(peer *link.Peer) { m.serve(ctx, id, peer) })
	for _, name := range []string{storage.EnvAccess, jobfile.EnvSecrets} {
		if value := jobfile.Getenv(m.Env, name); value != "" {
			secrets[name] = value
		}
	}
	spec := m.launch
	if grant.GetResources().GetMilliCpu() < 1000 {
		// Go would otherwise spread over every core of the node, and waking those threads is a tenth of a small task's cost.
		spec = &pb.LaunchSpec{Command: spec.GetCommand(), Files: spec.GetFiles(), Env: map[string]string{"GOMAXPROCS": "1"}}
	}
	m.Cluster.Launch(grant, appmaster.Process{Name: id.String(), Spec: spec, Secrets: secrets})
}

func (m *master) assignment(id jobstate.AttemptID) link.Assignment {
	job := m.job
	a := link.Assignment{
		Application: m.Application, Attempt: id, Program: job.Program, Maps: len(job.Splits), Reducers: job.Reducers,
		Config: job.Config, Output: job.Output, MemoryBytes: job.Policy(id.Task.Kind).Resources.MemoryMiB << 20, Heartbeat: maxHeartbeat,
	}
	if timeout := jobfile.Timeout.Get(job.Config); timeout > 0 {
		a.Heartbeat = min(max(timeout/8, minHeartbeat), maxHeartbeat)
	}
	if id.Task.Kind == jobstate.Map {
		a.Split = job.Splits[id.Task.Index].Data
	} else {
		a.ShuffleToken = m.TaskToken
	}
	return a
}

// serve relays what one attempt says. A link that breaks needs no event, since its task exits.
func (m *master) serve(ctx context.Context, id jobstate.AttemptID, peer *link.Peer) {
	if peer.Assign(m.assignment(id)) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	defer telling.Wait()
	defer peer.Close()
	defer cancel()
	if id.Task.Kind == jobstate.Reduce {
		telling.Go(func() { m.outputs.follow(ctx, id.Task.Index, peer.Tell) })
	}
	var event jobstate.Event = jobstate.Progressed{Attempt: id}
	for last := false; ; {
		select {
		case m.fromTasks <- event:
		case <-ctx.Done():
			return
		}
		if last {
			return
		}
		switch update, err := peer.Next(); {
		case err != nil:
			return
		case update.Result != nil:
			event, last = jobstate.Succeeded{Attempt: id, Result: *update.Result}, true
		case update.Failure != nil:
			event, last = jobstate.Failed{Attempt: id, Failure: *update.Failure}, true
		case update.Fault != nil:
			event = jobstate.FetchFailed{Attempt: id, Fault: *update.Fault}
		case update.Progress != nil:
			event = jobstate.Progressed{Attempt: id, Progress: *update.Progress}
		}
	}
}
