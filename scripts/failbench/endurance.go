package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/localcluster"
)

const (
	sortBytes = 256 << 20
	stages    = 4
)

// countElections keeps two sort jobs running at a time, which load both the cores and the managers' disk.
func (c *cluster) countElections(ctx context.Context, load time.Duration) error {
	if load <= 0 {
		return nil
	}
	input := filepath.Join(c.scratch, "input")
	lines := make([]byte, 0, sortBytes+64)
	for n := uint64(1); len(lines) < sortBytes; {
		n = n*6364136223846793005 + 1442695040888963407
		lines = append(strconv.AppendUint(lines, n, 10), '\n')
	}
	before, err := c.term(ctx)
	if err = errors.Join(err, os.WriteFile(input, lines, 0o644)); err != nil {
		return err
	}
	jobs, jobCtx := errgroup.WithContext(ctx)
	end := time.Now().Add(load)
	for worker := range 2 {
		jobs.Go(func() (err error) {
			output := filepath.Join(c.scratch, fmt.Sprint("output", worker))
			for err == nil && time.Now().Before(end) {
				err = errors.Join(c.bobbin(jobCtx, "run", "sort", "--input", input, "--output", output), os.RemoveAll(output))
			}
			return err
		})
	}
	if err := jobs.Wait(); err != nil {
		return err
	}
	after, err := c.term(ctx)
	if err != nil {
		return err
	}
	if fmt.Printf("elections in %s of sort jobs: %d (target 0)\n", load, after-before); after != before {
		return errors.New("load alone caused an election")
	}
	return nil
}

func (c *cluster) term(ctx context.Context) (int, error) {
	leader, err := c.manager(ctx, true)
	if err != nil {
		return 0, err
	}
	response, err := http.Get(leader.URL + api.PathMetrics)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if term := families["bobbin_raft_term"].GetMetric(); len(term) == 1 {
		return int(term[0].GetGauge().GetValue()), nil
	}
	return 0, errors.Join(errors.New("the leader reports no term"), err)
}

// age runs applications, and after each quarter of them prints what the managers have grown to.
func (c *cluster) age(ctx context.Context, apps int) error {
	for stage := 1; stage <= stages && apps >= stages; stage++ {
		runs, runCtx := errgroup.WithContext(ctx)
		runs.SetLimit(4)
		for range apps / stages {
			runs.Go(func() error { return c.bobbin(runCtx, "shell", "--cpu", "0.1", "--memory", "32MiB", "--", "true") })
		}
		if err := runs.Wait(); err != nil {
			return err
		}
		leader, err := c.manager(ctx, true)
		if err != nil {
			return err
		}
		memory, memoryErr := anonymousMiB(leader.PID)
		data := filepath.Join(c.Dir, "managers", leader.ID, "data")
		restart, restartErr := c.restartFollower(ctx)
		if err := errors.Join(memoryErr, restartErr); err != nil {
			return err
		}
		fmt.Printf("after %d applications: leader %.1f MiB of memory, %.1f MiB of log and snapshots, %.1f MiB of artifacts; a follower is ready again in %s\n",
			apps/stages*stage, memory, diskMiB(filepath.Join(data, "raft")), diskMiB(filepath.Join(data, "artifacts")), restart.Round(time.Millisecond))
	}
	return nil
}

func (c *cluster) restartFollower(ctx context.Context) (time.Duration, error) {
	follower, err := c.manager(ctx, false)
	if err != nil {
		return 0, err
	}
	err = errors.Join(syscall.Kill(follower.PID, syscall.SIGKILL), await(ctx, "the follower is gone", func() bool { return !localcluster.Alive(follower.PID) }))
	began := time.Now()
	err = errors.Join(err, c.Up(ctx))
	return time.Since(began), err
}

func anonymousMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kib float64
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

// diskMiB adds up the blocks under a directory, skipping files that go meanwhile.
func diskMiB(dir string) (mib float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			mib += float64(stat.Blocks) / 2048
		}
		return nil
	})
	return mib
}
