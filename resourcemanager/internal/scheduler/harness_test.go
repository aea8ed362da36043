package scheduler

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const owner = "owner"

var (
	core       = api.Resources{MilliCPU: 1000, MemoryMiB: 1024}
	tinyMaster = api.Resources{MilliCPU: 10, MemoryMiB: 16}
)

// cluster plays the leader: it has the clock, names containers and remembers the live ones.
type cluster struct {
	*Scheduler
	now     time.Time
	granted map[api.AppID]uint32
	live    []Container // oldest first
}

func newCluster(tb testing.TB, configs ...*pb.QueueConfig) *cluster {
	tb.Helper()
	queues, err := NewQueues(configs)
	if err != nil {
		tb.Fatal(err)
	}
	return &cluster{Scheduler: New(queues, Options{Owner: owner}), now: time.Unix(1e9, 0), granted: map[api.AppID]uint32{}}
}

func appID(seq int) api.AppID { return api.AppID{Epoch: 1, Seq: uint64(seq)} }

func (c *cluster) nextID(app api.AppID, _ Role) api.ContainerID {
	c.granted[app]++
	return api.ContainerID{Attempt: api.AttemptID{App: app, Number: 1}, Seq: c.granted[app]}
}

// settle schedules until the scheduler has no more to do at this instant.
func (c *cluster) settle() (all Plan) {
	for more := true; more; {
		plan := c.Schedule(c.now, math.MaxInt, c.nextID)
		all.Grants, all.Preempt = append(all.Grants, plan.Grants...), append(all.Preempt, plan.Preempt...)
		more, all.Wake = plan.More, plan.Wake
	}
	c.live = append(c.live, all.Grants...)
	return all
}

// end ends at most count of the containers that match, oldest first.
func (c *cluster) end(count int, matches func(Container) bool) {
	c.live = slices.DeleteFunc(c.live, func(k Container) bool {
		if count == 0 || !matches(k) {
			return false
		}
		count--
		c.RemoveContainer(k.ID)
		return true
	})
}
