package mrtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp/internal/master"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

const nodeName = "mrtest"

// cluster gives each job a node of its own.
type cluster struct {
	dir string
	log io.Writer

	mu   sync.Mutex
	apps []*application
}

// application is one job, as both its client and its master see the cluster.
type application struct {
	*node
	id, name string
	cancel   context.CancelCauseFunc
	done     chan struct{}

	mu                 sync.Mutex
	report             *pb.Report
	killed, committing bool
	end                *pb.Application
}

func (c *cluster) submit(ctx context.Context, run *submit.Run) (submit.Remote, error) {
	return c.start(ctx, run, func(ctx context.Context, _ *application, attempt master.Attempt) error {
		return master.Run(ctx, &run.Job, attempt)
	})
}

func (c *cluster) start(ctx context.Context, run *submit.Run, runMaster func(context.Context, *application, master.Attempt) error) (*application, error) {
	if err := run.Plan(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := api.AppID{Epoch: 1, Seq: uint64(len(c.apps) + 1)}.String()
	dir := filepath.Join(c.dir, id)
	served, shipped := filepath.Join(dir, "served"), filepath.Join(dir, "shipped")
	if err := errors.Join(os.MkdirAll(served, 0o700), os.Mkdir(shipped, 0o700), localize(ctx, run, shipped)); err != nil {
		return nil, err
	}
	if err := run.Store.Claim(ctx, run.Staged(id)); err != nil {
		return nil, err
	}
	server := httptest.NewServer(segfile.Dir(served))
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), api.EnvApplication + "=" + id, api.EnvHost + "=127.0.0.1",
		api.EnvNode + "=" + nodeName, api.EnvNodeURL + "=" + server.URL, api.EnvServedDir + "=" + served,
	}
	a := &application{id: id, name: run.Program.Name, done: make(chan struct{})}
	ctx, a.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	a.node = newNode(ctx, id, run.Program, dir, server.URL, env, c.log)
	for name, value := range run.Secrets {
		env = append(env, name+"="+value)
	}
	c.apps = append(c.apps, a)
	go func() {
		defer close(a.done)
		defer server.Close()
		err := runMaster(ctx, a, master.Attempt{Cluster: a, Application: id, Number: 1, Env: env})
		a.cancel(nil)
		a.running.Wait()
		a.finish(err)
	}()
	return a, nil
}

// close kills the jobs that nobody waited for, and returns the last job's report.
func (c *cluster) close() (last *pb.Report) {
	for _, a := range c.apps {
		_ = a.Kill(context.Background(), "the test has ended") // One that is committing ends by itself.
		<-a.done
		last = a.report
	}
	return last
}

func (a *application) finish(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end = &pb.Application{Id: a.id, Name: a.name, State: pb.ApplicationState_APPLICATION_STATE_SUCCEEDED}
	if err != nil {
		a.end.State, a.end.Diagnostics = pb.ApplicationState_APPLICATION_STATE_FAILED, err.Error()
	}
	if err != nil && a.killed {
		a.end.State = pb.ApplicationState_APPLICATION_STATE_KILLED
	}
}

func (a *application) ID() string { return a.id }

func (a *application) Follow(ctx context.Context, _ console.Watch) (*pb.Application, *pb.Report, error) {
	select {
	case <-a.done:
	case <-ctx.Done():
		_ = a.Kill(ctx, context.Cause(ctx).Error()) // One that is committing ends by itself.
		<-a.done
	}
	return a.end, a.report, console.Outcome(a.end, a.report)
}

func (a *application) Kill(_ context.Context, reason string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.committing && a.end == nil {
		return fmt.Errorf("%s is being committed, and can no longer be killed", a.id)
	}
	a.killed = true
	a.cancel(errors.New(reason))
	return nil
}

func (a *application) Publish(report *pb.Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report = report
}

func (a *application) BeginCommit(context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.killed {
		return appmaster.ErrFenced
	}
	a.committing = true
	return nil
}

// There is one master, so nothing is kept for another.

func (*application) SaveCheckpoint(context.Context, []byte) error { return nil }

func (*application) ListFiles(context.Context, string) ([]*pb.ServedFile, error) { return nil, nil }
