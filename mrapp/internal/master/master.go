// Package master is the MapReduce application master: a thin shell that feeds
// package jobstate what the cluster and the tasks say, and performs its effects.
package master

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/commit"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
)

// Cluster is the part of *appmaster.Master that a job uses.
type Cluster interface {
	Ask(*pb.Ask)
	Release(container string)
	Launch(*pb.Grant, appmaster.Process)
	Ready() <-chan struct{}
	Take() *pb.Event
	Publish(*pb.Report)
	ListFiles(ctx context.Context, nodeURL string) ([]*pb.ServedFile, error)
	BeginCommit(context.Context) error
	SaveCheckpoint(context.Context, []byte) error
}

// Attempt is one run of a job's master.
type Attempt struct {
	Cluster     Cluster
	Application string
	Number      uint32
	Env         []string // of its container
	TaskToken   string
	// What earlier attempts left.
	Checkpoint   []byte
	Committing   bool
	EarlierNodes []*pb.NodeAddress
}

// Main runs the master in this process, which is its container's.
func Main(ctx context.Context) error {
	return appmaster.Run(ctx, func(ctx context.Context, m *appmaster.Master) error {
		data, err := os.ReadFile(jobfile.Name)
		if err != nil {
			return fmt.Errorf("%w: %w", appmaster.ErrRetry, err)
		}
		job, err := jobfile.Decode[jobfile.Job]("the job's plan", data)
		if err != nil {
			return err
		}
		return Run(ctx, &job, Attempt{
			Cluster: m, Application: m.Attempt.App.String(), Number: m.Attempt.Number, Env: os.Environ(), TaskToken: m.TaskToken,
			Checkpoint: m.Checkpoint, Committing: m.Committing, EarlierNodes: m.EarlierNodes,
		})
	})
}

type master struct {
	Attempt
	job    *jobfile.Job
	store  *storage.Store
	output storage.Output
	ledger *commit.Ledger
	state  *jobstate.Job

	links       *link.Server
	launch      *pb.LaunchSpec
	invitations map[string]func() // by container: what withdraws its invitation
	fromTasks   chan jobstate.Event
	outputs     outputLog

	held  jobstate.Event // from the cluster, until what was ahead of it in fromTasks is handled
	ahead int
}

// Run takes a job to its end. It returns nil once the output is committed.
func Run(ctx context.Context, job *jobfile.Job, attempt Attempt) error {
	m := &master{
		Attempt: attempt, job: job, store: storage.New(storage.Env{Vars: attempt.Env}), output: job.Output.StagedAs(attempt.Application),
		launch: new(pb.LaunchSpec), invitations: map[string]func(){}, fromTasks: make(chan jobstate.Event, 256),
	}
	defer m.store.Close()
	err := m.run(ctx)
	if errors.Is(err, storage.ErrFenced) {
		return fmt.Errorf("%w: %w", appmaster.ErrFenced, err)
	}
	return jobfile.ExplainNotShared(err, attempt.Env)
}

func (m *master) run(ctx context.Context) (err error) {
	if len(m.Checkpoint) > 0 {
		return m.resumeAfterCommit(ctx)
	}
	if err := proto.Unmarshal(m.job.Launch, m.launch); err != nil {
		return fmt.Errorf("read the job's plan: %w", err)
	}
	var winners []jobstate.Winner
	if m.ledger, winners, err = commit.Open(ctx, m.store, m.output, m.Number); err != nil {
		return err
	}
	defer m.ledger.Close()
	m.state = m.job.State(m.Number)
	m.state.Recover(winners, m.survey(ctx))

	if m.links, err = link.Listen(jobfile.Getenv(m.Env, api.EnvHost)); err != nil {
		return fmt.Errorf("%w: %w", appmaster.ErrRetry, err)
	}
	defer m.links.Close()
	end, err := m.runTasks(ctx)
	report := m.state.Report()
	m.Cluster.Publish(report)
	if err != nil {
		return err
	}
	return m.commit(ctx, end, report)
}

// runTasks is the only goroutine that touches the job's state.
func (m *master) runTasks(ctx context.Context) (jobstate.Commit, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticker := time.NewTicker(jobstate.TickInterval)
	defer ticker.Stop()
	changed := true
	for effects := m.state.Start(time.Now()); ; {
		for _, effect := range effects {
			switch e := effect.(type) {
			case jobstate.Commit:
				return e, nil
			case jobstate.Fail:
				return jobstate.Commit{}, errors.New(e.Diagnostics)
			case jobstate.Ask:
				if m.Committing {
					return jobstate.Commit{}, errors.New("the job was being committed, but the records of its tasks are gone from the staging area")
				}
			}
			m.perform(ctx, effect)
		}
		event, err := m.next(ctx, ticker.C)
		if err != nil {
			return jobstate.Commit{}, err
		}
		effects = m.state.Step(time.Now(), event)
		if _, tick := event.(jobstate.Tick); !tick || len(effects) > 0 {
			changed = true
		} else if changed {
			changed = false
			m.Cluster.Publish(m.state.Report())
		}
	}
}

// next waits for an event. What tasks have said comes first: a task exits only
// after its last words are in fromTasks, and its exit must not overtake them.
func (m *master) next(ctx context.Context, ticks <-chan time.Time) (jobstate.Event, error) {
	for {
		if m.held == nil {
			m.held = m.fromCluster()
			m.ahead = len(m.fromTasks)
		}
		if m.held != nil && m.ahead > 0 {
			m.ahead--
			return <-m.fromTasks, nil
		}
		if event := m.held; event != nil {
			m.held = nil
			return event, nil
		}
		select {
		case event := <-m.fromTasks:
			return event, nil
		case <-ticks:
			return jobstate.Tick{}, nil
		case <-m.Cluster.Ready():
		case err := <-m.ledger.Failed():
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// fromCluster returns the cluster's next event that matters to the job, or nil.
func (m *master) fromCluster() jobstate.Event {
	for event := m.Cluster.Take(); event != nil; event = m.Cluster.Take() {
		switch what := event.GetWhat().(type) {
		case *pb.Event_Granted:
			return jobstate.Granted{Grant: what.Granted}
		case *pb.Event_NodeGone:
			return jobstate.NodeGone{Node: what.NodeGone}
		case *pb.Event_Exited:
			if withdraw := m.invitations[what.Exited.GetContainer()]; withdraw != nil {
				withdraw()
				delete(m.invitations, what.Exited.GetContainer())
			}
			return jobstate.Exited{Exit: what.Exited}
		}
	}
	return nil
}

func (m *master) perform(ctx context.Context, effect jobstate.Effect) {
	switch e := effect.(type) {
	case jobstate.Ask:
		m.Cluster.Ask(e.Ask)
	case jobstate.Release:
		m.Cluster.Release(e.Container)
	case jobstate.Launch:
		m.start(ctx, e.Attempt, e.Grant)
	case jobstate.Won:
		m.ledger.Add(e.Winner)
		if e.Winner.Result.File != "" {
			m.outputs.publish(e.Winner)
		}
	case jobstate.OutputLost:
		m.outputs.withdraw(e.Map)
	}
}
