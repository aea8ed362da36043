package mrapp

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/bobbin/bobbin/api"
	_ "github.com/bobbin/bobbin/internal/earlystack" // Every task pays for the start of its process.
	"github.com/bobbin/bobbin/internal/localcluster"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/commit"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/master"
	"github.com/bobbin/bobbin/mrapp/internal/worker"
)

// RunRole returns at once in the client. If a cluster started this process, it runs as the
// master, task or helper that was asked for, and exits. Main calls it; a program
// with a command line of its own calls it first thing in its main function.
func RunRole(programs ...Program) {
	if len(os.Args) < 2 {
		return
	}
	var err error
	switch ctx := context.Background(); os.Args[1] {
	case jobfile.RoleMaster:
		err = master.Main(ctx)
	case jobfile.RoleTask:
		err = runTask(ctx, programs)
	case jobfile.RoleCleanup:
		err = runCleanup(ctx, os.Args[len(os.Args)-1])
	default:
		localcluster.RunRole()
		return
	}
	if err == nil {
		os.Exit(0)
	}
	if !errors.Is(err, worker.ErrReported) {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func runTask(ctx context.Context, programs []Program) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return worker.Run(ctx, worker.Container{Dir: dir, Env: os.Environ(), Stderr: os.Stderr, OwnsProcess: true}, func(name string) *engine.Job {
		for _, program := range programs {
			for _, job := range program.jobs() {
				if job.Name == name {
					return job.Engine()
				}
			}
		}
		return nil
	})
}

func runCleanup(ctx context.Context, url string) error {
	output := storage.Output{Job: os.Getenv(api.EnvApplication)}
	if err := output.URL.UnmarshalText([]byte(url)); err != nil {
		return err
	}
	store := storage.New(storage.Env{Vars: os.Environ()})
	defer store.Close()
	return commit.Cleanup(ctx, store, output)
}
