package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/localcluster"
)

// patience bounds each wait for the cluster, so that a stall is an error and not a hang.
const patience = 2 * time.Minute

func measure(ctx context.Context, s *settings, dir string, nodes int) (r result, err error) {
	if err := localcluster.Up(ctx, dir, localcluster.Shape{Managers: 3, Nodes: 1}, s.bobbin); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, localcluster.Down(context.WithoutCancel(ctx), dir)) }()
	status, err := localcluster.Inspect(ctx, dir)
	if err != nil {
		return r, err
	}
	c, err := client.Dial(dir)
	if err != nil {
		return r, err
	}
	defer c.Close()
	r = result{Nodes: nodes, Containers: nodes * s.slots}
	daemons := []int{status.Nodes[0].PID}
	for _, m := range status.Managers {
		daemons = append(daemons, m.PID)
	}
	if r.IdleMiB, err = mostAnonymousMiB(daemons); err != nil {
		return r, err
	}
	// A local cluster has a real node, which must get none of the load.
	if _, err := c.Admin().DrainNode(ctx, &pb.DrainNodeRequest{Node: status.Nodes[0].ID, DeadlineInMs: 1}); err != nil {
		return r, err
	}

	l := newLoad(ctx, s, c, nodes)
	defer l.close()
	if err := l.start(); err != nil {
		return r, err
	}
	if err := measureRate(l, status.Managers, &r); err != nil {
		return r, err
	}
	if r.LoadedMiB, err = mostAnonymousMiB(daemons); err != nil {
		return r, err
	}
	r.AskRate = cmp.Or(float64(s.rate), r.Grants/2)
	runtime.GC() // The next one is then due after the asks.
	waits, err := l.timeAsks(r.AskRate)
	if err != nil {
		return r, err
	}
	slices.Sort(waits)
	r.P50, r.P99 = waits[len(waits)/2].Seconds()*1e3, waits[len(waits)*99/100].Seconds()*1e3
	return r, nil
}

func measureRate(l *load, managers []localcluster.ManagerStatus, r *result) error {
	if err := l.churn(l.duration / 5); err != nil { // to warm up
		return err
	}
	before, err := cpuSeconds(managers)
	if err != nil {
		return err
	}
	start, granted := time.Now(), l.granted.Load()
	if err := l.churn(l.duration); err != nil {
		return err
	}
	grants := float64(l.granted.Load() - granted)
	r.Grants = grants / time.Since(start).Seconds()
	after, err := cpuSeconds(managers)
	if err != nil || grants == 0 {
		return cmp.Or(err, errors.New("nothing was granted"))
	}
	r.LeaderCPU = (after.leader - before.leader) * 1e6 / grants
	r.FollowerCPU = (after.followers - before.followers) * 1e6 / grants
	r.GeneratorCPU = (after.generator - before.generator) * 1e6 / grants
	return nil
}

type cpuTimes struct{ leader, followers, generator float64 }

func cpuSeconds(managers []localcluster.ManagerStatus) (times cpuTimes, err error) {
	of := func(pid int) float64 {
		proc, procErr := procfs.NewProc(pid)
		stat, statErr := proc.Stat()
		err = cmp.Or(err, procErr, statErr)
		return stat.CPUTime()
	}
	times.generator = of(os.Getpid())
	for _, m := range managers {
		if m.Leader {
			times.leader = of(m.PID)
		} else {
			times.followers += of(m.PID)
		}
	}
	return times, err
}

func mostAnonymousMiB(pids []int) (most float64, _ error) {
	for _, pid := range pids {
		proc, procErr := procfs.NewProc(pid)
		status, statusErr := proc.NewStatus()
		if err := cmp.Or(procErr, statusErr); err != nil {
			return 0, fmt.Errorf("process %d: %w", pid, err)
		}
		most = max(most, float64(status.RssAnon)/(1<<20))
	}
	return most, nil
}
