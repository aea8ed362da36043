package shell

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
)

const (
	// maxFaults bounds the free retries of a command that makes each node fail, say by filling its disk.
	maxFaults   = 5
	maxFailures = 20 // in the report
)

// cluster is the part of appmaster.Master that a run drives.
type cluster interface {
	Want(shape *pb.Ask, n int)
	Launch(grant *pb.Grant, process appmaster.Process)
	Release(container string)
}

// progress is what a later master needs to know, by rank. It is the checkpoint.
type progress struct {
	Done     []byte // 1 if the command has succeeded
	Failures []byte
}

// run decides what to start and what to start again. It does no I/O of its own.
type run struct {
	plan    Plan
	cluster cluster
	secrets map[string]string
	progress

	waiting  []int       // ranks without a container
	gathered []*pb.Grant // a gang's, until there is one for every rank
	running  map[string]*try
	tries    []int // by rank, under this master
	faults   []int
	avoid    []string
	regroup  bool // a gang has lost a member, and the others are stopping

	spans    []*try
	failures []*pb.Failure
	failed   int
	status   int32
}

// try is one start of one command.
type try struct {
	rank           int
	grant          *pb.Grant
	started, ended time.Time
	exit           *pb.Exit
}

func newRun(plan Plan, cluster cluster, secrets map[string]string, earlier progress) *run {
	r := &run{
		plan: plan, cluster: cluster, secrets: secrets, running: map[string]*try{},
		Done: make([]byte, plan.Count), Failures: make([]byte, plan.Count),
		tries: make([]int, plan.Count), faults: make([]int, plan.Count),
	}
	copy(r.Failures, earlier.Failures)
	if !plan.Gang || !slices.Contains(earlier.Done, 0) {
		copy(r.Done, earlier.Done)
	}
	r.queueUnfinished()
	return r
}

func (r *run) queueUnfinished() {
	r.waiting = nil
	for rank, done := range r.Done {
		if done == 0 {
			r.waiting = append(r.waiting, rank)
		}
	}
	r.want()
}

func (r *run) want() {
	shape := &pb.Ask{Id: 1, Resources: r.plan.Resources.Proto(), Gang: r.plan.Gang, AvoidNodes: r.avoid}
	r.cluster.Want(shape, len(r.waiting)-len(r.gathered))
}

func (r *run) finished() bool { return len(r.waiting) == 0 && len(r.running) == 0 }

// handle returns an error when the application has failed.
func (r *run) handle(event *pb.Event, now time.Time) error {
	if grant := event.GetGranted(); grant != nil {
		r.granted(grant, now)
	} else if exit := event.GetExited(); exit != nil {
		return r.exited(exit, now)
	}
	return nil
}

func (r *run) granted(grant *pb.Grant, now time.Time) {
	if len(r.waiting) == 0 {
		r.cluster.Release(grant.GetContainer())
		return
	}
	r.gathered = append(r.gathered, grant)
	if r.plan.Gang && len(r.gathered) < len(r.waiting) {
		return
	}
	var hosts []string
	if r.plan.Gang {
		for _, grant := range r.gathered {
			node, _ := url.Parse(grant.GetNodeUrl()) // The managers have checked it.
			hosts = append(hosts, node.Hostname())
		}
	}
	for i, grant := range r.gathered {
		r.start(r.waiting[i], grant, strings.Join(hosts, ","), now)
	}
	r.waiting, r.gathered = r.waiting[len(r.gathered):], nil
}

func (r *run) start(rank int, grant *pb.Grant, hosts string, now time.Time) {
	r.tries[rank]++
	env := map[string]string{EnvRank: strconv.Itoa(rank), EnvCount: strconv.Itoa(r.plan.Count), EnvTry: strconv.Itoa(r.tries[rank])}
	if hosts != "" {
		env[EnvHosts] = hosts
	}
	maps.Copy(env, r.plan.Launch.GetEnv())
	spec := &pb.LaunchSpec{Command: r.plan.Launch.GetCommand(), Files: r.plan.Launch.GetFiles(), Env: env}
	r.cluster.Launch(grant, appmaster.Process{Name: name(rank), Spec: spec, Secrets: r.secrets})
	started := &try{rank: rank, grant: grant, started: now}
	r.running[grant.GetContainer()], r.spans = started, append(r.spans, started)
}

func (r *run) exited(exit *pb.Exit, now time.Time) error {
	t := r.running[exit.GetContainer()]
	if t == nil {
		r.gathered = slices.DeleteFunc(r.gathered, func(g *pb.Grant) bool { return g.GetContainer() == exit.GetContainer() })
		r.want()
		return nil
	}
	delete(r.running, exit.GetContainer())
	t.ended, t.exit = now, exit
	switch {
	case r.regroup: // Its fate follows from the first failure.
	case api.Succeeded(exit):
		r.Done[t.rank] = 1
	default:
		if err := r.charge(t); err != nil {
			return err
		}
		if !r.plan.Gang {
			r.waiting = append(r.waiting, t.rank)
			r.want()
			return nil
		}
		r.regroup = true
		clear(r.Done)
		for _, container := range slices.Sorted(maps.Keys(r.running)) {
			r.cluster.Release(container)
		}
	}
	if r.regroup && len(r.running) == 0 {
		r.regroup = false
		r.queueUnfinished()
	}
	return nil
}

// charge counts a failure, unless it was the cluster's doing, and returns an error if it was one too many.
func (r *run) charge(t *try) error {
	if t.exit.GetReason() == pb.ExitReason_EXIT_REASON_NODE_FAULT {
		r.faults[t.rank]++
	}
	if api.Blameless(t.exit) && r.faults[t.rank] <= maxFaults {
		return nil
	}
	account := t.rank
	if r.plan.Gang {
		account = 0
	}
	r.Failures[account]++
	r.failed++
	if !slices.Contains(r.avoid, t.grant.GetNode()) && len(r.avoid) < maxFailures {
		r.avoid = append(r.avoid, t.grant.GetNode())
	}
	failure := &pb.Failure{
		Name: name(t.rank), Node: t.grant.GetNode(), Container: t.grant.GetContainer(),
		Message: api.DescribeExit(t.exit), StderrTail: t.exit.GetStderrTail(), Count: 1,
	}
	r.failures = append([]*pb.Failure{failure}, r.failures[:min(len(r.failures), maxFailures-1)]...)
	if int(r.Failures[account]) <= r.plan.Retries {
		return nil
	}
	r.status = t.exit.GetCode()
	return fmt.Errorf("%s on node %s: %s", failure.GetName(), failure.GetNode(), failure.GetMessage())
}
