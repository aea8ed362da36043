package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// fullCluster has 10,000 full nodes, 50 queues and 500 applications that want more.
func fullCluster(b *testing.B, size func(app int) api.Resources) *cluster {
	var configs []*pb.QueueConfig
	for i := range 50 {
		configs = append(configs, &pb.QueueConfig{Path: fmt.Sprintf("p%d.q%d", i%5, i), Weight: float64(1 + i%3)})
	}
	c := newCluster(b, configs...)
	for i := range 10_000 {
		c.SetNode(Node{Name: fmt.Sprint("n", i), Capacity: core.Times(20)})
	}
	for i := range 500 {
		c.AddApp(App{ID: appID(i), User: "ann", Queue: configs[i%50].GetPath(), Master: tinyMaster, Largest: size(i)})
		c.Want(appID(i), Master, nil)
	}
	c.settle()
	for i := range 500 {
		c.SetAsk(appID(i), &pb.Ask{Id: 1, Total: 1 << 30, Resources: size(i).Proto()}, 0)
	}
	c.live = nil
	c.settle()
	return c
}

// BenchmarkGrant ends random containers of a full cluster, a batch between passes.
func BenchmarkGrant(b *testing.B) {
	sizes := map[string]func(int) api.Resources{
		"1size": func(int) api.Resources { return core },
		"500sizes": func(i int) api.Resources {
			return api.Resources{MilliCPU: int64(500 + i%4*500), MemoryMiB: int64(256 + i*4)}
		},
	}
	for name, size := range sizes {
		for _, batch := range []int{1, 200} {
			b.Run(fmt.Sprintf("%s/batch=%d", name, batch), func(b *testing.B) {
				c, random, grants := fullCluster(b, size), rand.New(rand.NewPCG(1, 2)), 0
				b.ReportAllocs()
				for i := 1; b.Loop(); i++ {
					victim, last := random.IntN(len(c.live)), len(c.live)-1
					c.RemoveContainer(c.live[victim].ID)
					c.live[victim], c.live = c.live[last], c.live[:last]
					if c.now = c.now.Add(10 * time.Microsecond); i%batch == 0 {
						plan := c.Schedule(c.now, math.MaxInt, c.nextID)
						c.live, grants = append(c.live, plan.Grants...), grants+len(plan.Grants)
					}
				}
				b.ReportMetric(float64(grants)/b.Elapsed().Seconds(), "grants/s")
			})
		}
	}
}

func BenchmarkIdlePass(b *testing.B) {
	c := fullCluster(b, func(int) api.Resources { return core })
	for b.Loop() {
		c.Schedule(c.now, math.MaxInt, nil)
	}
}
