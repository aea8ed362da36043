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

// TestSharesFollowWeights saturates a cluster whose containers end at random.
// The first queue starts with all of it.
func TestSharesFollowWeights(t *testing.T) {
	configs := []*pb.QueueConfig{
		{Path: "adhoc", Weight: 1}, {Path: "etl", Weight: 3},
		{Path: "teams", Weight: 4}, {Path: "teams.red", Weight: 1}, {Path: "teams.blue", Weight: 3},
	}
	paths := []string{"adhoc", "etl", "teams.red", "teams.blue"}
	weights := []float64{1, 3, 1, 3}
	for name, sizes := range map[string][]api.Resources{
		"one size":                   {core, core, core, core},
		"large and small":            {core, core.Times(8), core.Times(2), core},
		"CPU-heavy and memory-heavy": {{MilliCPU: 2000, MemoryMiB: 512}, {MilliCPU: 500, MemoryMiB: 2048}, core, core},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, configs...)
			for i := range 40 {
				c.SetNode(Node{Name: fmt.Sprint("n", i), Capacity: core.Times(16)})
			}
			for i, path := range paths {
				c.AddApp(App{ID: appID(i), User: "ann", Queue: path})
				c.SetAsk(appID(i), &pb.Ask{Id: 1, Total: 1 << 30, Resources: sizes[i].Proto()}, 0)
				c.settle()
			}
			random := rand.New(rand.NewPCG(1, 2))
			shares := make([]float64, len(paths))
			var total, busy float64
			const warmUp, samples = 1000, 2000
			for step := range warmUp + samples {
				c.now = c.now.Add(100 * time.Millisecond)
				c.end(-1, func(Container) bool { return random.IntN(100) == 0 })
				c.settle()
				if step < warmUp {
					continue
				}
				var used api.Resources
				for i := range paths {
					share := dominantShare(c.apps[appID(i)].used, c.capacity)
					shares[i], total, used = shares[i]+share, total+share, used.Add(c.apps[appID(i)].used)
				}
				busy += dominantShare(used, c.capacity) / samples
			}
			for i, path := range paths {
				got, want := shares[i]/total, weights[i]/8
				t.Logf("%s has %.3f of %.3f", path, got, want)
				if math.Abs(got/want-1) > 0.05 {
					t.Errorf("%s has a share of %.3f, which is not within 5%% of %.3f", path, got, want)
				}
			}
			if t.Logf("%.3f of the cluster is in use", busy); busy < 0.9 {
				t.Error("fairness idles too much")
			}
		})
	}
}

// TestMastersIdleNoCore runs 20 jobs that arrive at once on two one-core nodes.
func TestMastersIdleNoCore(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"n1", "n2"} {
		c.SetNode(Node{Name: name, Capacity: core.Add(tinyMaster.Times(4))})
	}
	const jobs, tasks = 20, 6
	for i := range jobs {
		c.AddApp(App{ID: appID(i), User: "ann", Queue: api.DefaultQueue, Master: tinyMaster, Largest: core})
		c.Want(appID(i), Master, nil)
	}
	rounds := 0
	for ; len(c.apps) > 0 && rounds < 1000; rounds++ {
		for _, granted := range c.settle().Grants {
			if granted.Role == Master {
				c.SetAsk(granted.ID.App(), &pb.Ask{Id: 1, Total: tasks, Resources: core.Proto()}, 0)
			}
		}
		c.settle()
		c.end(-1, func(k Container) bool { return k.Role == Task })
		for i := range jobs {
			if c.granted[appID(i)] == 1+tasks {
				c.RemoveApp(appID(i))
			}
		}
		c.now = c.now.Add(time.Second)
	}
	if want := jobs * tasks / 2; rounds != want {
		t.Errorf("the jobs took %d rounds, and %d with both cores always busy", rounds, want)
	}
}
