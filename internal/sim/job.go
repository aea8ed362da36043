package sim

import (
	"fmt"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/mrapp/mrcore"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

const (
	doom         = "the job's own code failed"
	counterGroup = "sim"
	taskAttempts = 3
)

var (
	oneCore    = api.Resources{MilliCPU: 1000, MemoryMiB: 1024}
	masterSize = api.Resources{MilliCPU: 10, MemoryMiB: 32}
	caller     = rmcore.Caller{User: user}
)

// job is one submission, with what its user and its storage know of it.
type job struct {
	w        *world
	spec     *pb.ApplicationSpec
	gang     uint32 // 0 for MapReduce
	config   mrcore.Config
	taskTime time.Duration
	doomed   bool // its first task always fails
	unstable bool // a map that runs again may give other bytes

	id       api.AppID // zero until the submission is acknowledged
	killSent bool
	killed   bool // a kill was acknowledged
	blamed   map[mrcore.TaskID]int

	staging   *staging
	read      map[mrcore.AttemptID][]uint64 // by each attempt that wrote a part, the checksums of its input
	output    []mrcore.AttemptID
	cleanedUp bool
}

func (w *world) newJob() *job {
	j := &job{
		w: w, taskTime: pick(w, 100*time.Millisecond, time.Second, 4*time.Second), doomed: w.chance(0.06), unstable: w.chance(0.4),
		blamed: map[mrcore.TaskID]int{}, read: map[mrcore.AttemptID][]uint64{},
		staging: &staging{writers: map[mrcore.TaskID]mrcore.Winner{}},
	}
	reduceSize := pick(w, oneCore, oneCore, api.Resources{MilliCPU: 1000, MemoryMiB: 1536})
	j.spec = &pb.ApplicationSpec{
		Name: fmt.Sprint("job", len(w.jobs)), Queue: pick(w, "prod", "batch"), Priority: w.Int32N(2), MaxAttempts: 50,
		Master: &pb.LaunchSpec{}, Cleanup: &pb.LaunchSpec{}, MasterResources: masterSize.Proto(), LargestContainer: reduceSize.Proto(),
	}
	if w.chance(0.15) {
		j.gang, j.doomed = 2, false
		j.spec.LargestContainer, j.spec.LargestGang = oneCore.Proto(), j.gang
		return j
	}
	j.config = mrcore.Config{
		Splits: make([]mrcore.Split, 1+w.IntN(5)), Reduces: w.IntN(4), Timeout: 8 * time.Second, SlowStart: pick(w, 0, 0.5, 1),
		Policy: [2]mrcore.Policy{
			{Resources: oneCore, MaxAttempts: taskAttempts, Speculate: w.chance(0.7)},
			{Resources: reduceSize, MaxAttempts: taskAttempts, Speculate: w.chance(0.7)},
		},
	}
	if w.chance(0.3) {
		for i := range j.config.Splits {
			j.config.Splits[i].Hosts = []string{pick(w, w.nodes...).name}
		}
	}
	return j
}

// submit is the job's user. A request may be repeated, by the network or by the caller, but always under one id.
func (j *job) submit() {
	w, client := j.w, new(process)
	call(w, client, func(m *manager, reply answer[api.AppID]) {
		if id, safe := m.NewApplication(); safe {
			reply(id, nil)
		} else {
			hold(m, reply, id, nil)
		}
	}, func(id api.AppID, _ error) {
		if other := w.jobOf[id]; other != nil {
			w.failf("%s was issued twice", id)
		}
		w.jobOf[id] = j
		command(w, client, func(m *manager) (*pb.Application, error) { return m.Submit(caller, id, j.spec, nil) }, func(_ *pb.Application, err error) {
			if err != nil {
				w.failf("%s was refused: %v", id, err)
			}
			w.note("job submitted", id, j.spec.GetQueue())
			j.id = id
			w.checkCommitted()
		})
	})
}

func (w *world) kill(j *job) {
	if j.id == (api.AppID{}) {
		return
	}
	j.killSent = true
	command(w, new(process), func(m *manager) (*pb.Application, error) { return m.Kill(caller, j.id, "") }, func(app *pb.Application, err error) {
		switch {
		case err == nil:
			j.killed = app.GetState() != rmcore.Succeeded
			w.note("kill acknowledged", j.id, app.GetState())
		case api.Code(err) == connect.CodeFailedPrecondition:
			w.note("kill refused in a commit", j.id)
		default:
			w.failf("the kill of %s was refused: %v", j.id, err)
		}
	})
}

func (j *job) cleanUp(id api.AppID) {
	j.w.note("cleaned up", id)
	j.staging, j.cleanedUp = nil, true
}
