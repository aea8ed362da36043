// Package renamecommit commits a job's output on a file system that renames
// directories atomically.
//
//	.bobbin-staging-HASH-JOB/    a sibling of the output
//	  master-N/                  renamed by each master to its own number
//	    output/                  filled at the job's commit, then renamed into place
//	    attempts/ATTEMPT/        one attempt's files
//	    tasks/TASK               the manifest of the attempt that committed
//
// Nothing recreates master-N, so after a takeover every path that an older
// master or its tasks know leads nowhere. output/ is made before tasks/, so
// tasks/ without output/ proves that this job published. That proof survives a
// crash, and a rename that NFS reports as failed when it happened.
//
// A claim does not exclude other jobs: a lock would outlive a job that died with
// its cluster, and block the rerun. The first job to publish wins, and removes the
// staging areas of the others.
package renamecommit

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const (
	masterPrefix = "master-"
	outputDir    = "output"
	attemptsDir  = "attempts"
	tasksDir     = "tasks"
	doomedSuffix = ".removing"
)

// Output implements [driver.Output].
type Output struct {
	fs            driver.FS
	path, staging string
}

// New returns the protocol for job's output at the path output.
func New(fsys driver.FS, output, job string) *Output {
	return &Output{fs: fsys, path: output, staging: driver.Staging(output, job)}
}

func (o *Output) masterDir(master int) string {
	return path.Join(o.staging, masterPrefix+strconv.Itoa(master))
}

// Claim makes the directories of a master 0, for the first real master to take over.
func (o *Output) Claim(ctx context.Context) error {
	if err := driver.MkdirBelow(ctx, o.fs, "/", o.staging); err != nil {
		return err
	}
	if newest, err := o.newestMaster(ctx); newest > 0 || (err != nil && !errors.Is(err, driver.ErrNoStaging)) {
		return err
	}
	for _, dir := range []string{outputDir, attemptsDir, tasksDir} {
		if err := driver.MkdirBelow(ctx, o.fs, o.staging, path.Join(o.masterDir(0), dir)); err != nil {
			return err
		}
	}
	return nil
}

// newestMaster returns the number of the master that holds the staging area.
func (o *Output) newestMaster(ctx context.Context) (int, error) {
	// A listing can miss a directory that is renamed meanwhile, so look twice.
	for range 2 {
		dirs, err := o.fs.List(ctx, o.staging, masterPrefix)
		if err != nil && !driver.Missing(err) {
			return 0, err
		}
		var masters []int
		for _, dir := range dirs {
			if n, err := strconv.Atoi(strings.TrimPrefix(dir.Name, masterPrefix)); err == nil {
				masters = append(masters, n)
			}
		}
		if len(masters) > 0 {
			return slices.Max(masters), nil
		}
	}
	return 0, driver.ErrNoStaging
}

func (o *Output) TakeOver(ctx context.Context, master int) (driver.Session, []driver.TaskRecord, error) {
	for {
		newest, err := o.newestMaster(ctx)
		switch {
		case err != nil:
			return nil, nil, o.explain(ctx, master, err)
		case newest > master:
			return nil, nil, driver.ErrFenced
		case newest == master:
			s := &session{Output: o, master: master, dir: o.masterDir(master)}
			tasks, err := s.recorded(ctx)
			return s, tasks, o.explain(ctx, master, err)
		}
		// Whoever else moved the directory first shows in the next listing.
		if err := o.fs.Rename(ctx, o.masterDir(newest), o.masterDir(master)); err != nil && !driver.Missing(err) {
			return nil, nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
	}
}

// explain replaces an error by its cause, if that is that the master's directory has gone.
func (o *Output) explain(ctx context.Context, master int, err error) error {
	if err == nil {
		return nil
	}
	newest, listErr := o.newestMaster(ctx)
	switch {
	case errors.Is(listErr, driver.ErrNoStaging):
		if taken, _ := driver.Exists(ctx, o.fs, o.path); taken {
			return driver.ErrExists
		}
		return listErr
	case newest > master:
		return driver.ErrFenced
	}
	return err
}

func (o *Output) Cleanup(ctx context.Context) error { return o.removeStaging(ctx, o.staging) }

// removeStaging moves a staging area out of its job's reach before it removes
// anything, or a master that was only paused could publish half of it.
func (o *Output) removeStaging(ctx context.Context, staging string) error {
	doomed := staging + doomedSuffix
	err := o.fs.Rename(ctx, staging, doomed)
	if errors.Is(err, fs.ErrExist) { // left by a clean-up that crashed
		if err := o.fs.RemoveAll(ctx, doomed); err != nil {
			return err
		}
		err = o.fs.Rename(ctx, staging, doomed)
	}
	if err != nil && !driver.Missing(err) {
		return err
	}
	return o.fs.RemoveAll(ctx, doomed)
}

func (o *Output) sync(ctx context.Context, name string) error {
	if syncer, ok := o.fs.(driver.Syncer); ok {
		return syncer.Sync(ctx, name)
	}
	return nil
}
