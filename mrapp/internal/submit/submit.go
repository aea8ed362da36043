package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/ship"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/commit"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

// masterMilliCPU is so little that a master never idles a core.
const masterMilliCPU = 10

// Earlier returns the live or succeeded application that has the run's id, or nil.
func (r *Run) Earlier(ctx context.Context, c *client.Client) (*pb.Application, error) {
	var (
		who    *pb.GetClusterResponse
		listed *pb.ListApplicationsResponse
		group  errgroup.Group
	)
	group.Go(func() (err error) { who, err = c.GetCluster(ctx, &pb.GetClusterRequest{}); return err })
	group.Go(func() (err error) {
		listed, err = c.ListApplications(ctx, &pb.ListApplicationsRequest{RunId: r.RunID, States: []pb.ApplicationState{
			pb.ApplicationState_APPLICATION_STATE_PENDING, pb.ApplicationState_APPLICATION_STATE_RUNNING,
			pb.ApplicationState_APPLICATION_STATE_COMMITTING, pb.ApplicationState_APPLICATION_STATE_SUCCEEDED,
		}})
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, app := range listed.GetApplications() {
		if app.GetUser() != who.GetUser() {
			continue // An administrator sees everyone's.
		}
		if app.GetFingerprint() != r.fingerprint() {
			return nil, fmt.Errorf("run id %q belongs to %s, which has another job, input, output or settings: choose a new id", r.RunID, app.GetId())
		}
		return app, nil
	}
	return nil, nil
}

// Submit ships a planned run and records it. The application's id differs from the one that
// the run was given if it joined another. Unless the outcome is unknown, a failure leaves nothing behind.
func (r *Run) Submit(ctx context.Context, c *client.Client) (app *pb.Application, joined bool, err error) {
	var (
		id    string
		spec  *pb.ApplicationSpec
		group errgroup.Group
	)
	group.Go(func() (err error) { spec, err = r.ship(ctx, c); return err })
	group.Go(func() error {
		fresh, err := c.NewApplication(ctx, &pb.NewApplicationRequest{})
		id = fresh.GetId()
		return err
	})
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return nil, false, err
	}
	// From here an interruption must wait, since only an application whose id is known can be killed.
	ctx = context.WithoutCancel(ctx)
	made := missingParents(r.output)
	var answer *pb.SubmitApplicationResponse
	if err = r.Store.Claim(ctx, r.Staged(id)); err == nil {
		answer, err = c.SubmitApplication(ctx, &pb.SubmitApplicationRequest{Id: id, Spec: spec})
	}
	if errors.Is(err, client.ErrUnreachable) {
		return nil, false, fmt.Errorf("%s may or may not have been submitted: %w", id, err)
	}
	if app = answer.GetApplication(); app.GetId() != id {
		_ = r.Store.Cleanup(ctx, r.Staged(id)) // It fails where the claim did, and that is the error to report.
		for _, dir := range made {
			_ = syscall.Rmdir(dir) // It stays if anyone has used it since.
		}
	}
	return app, app.GetId() != id, err
}

// missingParents returns the local directories that claiming an output will make, deepest first.
func missingParents(output storage.URL) (dirs []string) {
	for dir := output.Dir(); dir.Scheme == storage.SchemeFile; dir = dir.Dir() {
		if _, err := os.Lstat(dir.Path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dirs = append(dirs, dir.Path)
	}
	return dirs
}

// Staged returns the run's output as the application with this id writes it.
func (r *Run) Staged(id string) storage.Output { return jobfile.Location(r.output).StagedAs(id) }

// Cleanup removes what an unsuccessful application left beside the output. The cluster does
// that too, but not if no node was there, or none that shares the client's files.
func (r *Run) Cleanup(ctx context.Context, id string) error {
	return commit.Cleanup(ctx, r.Store, r.Staged(id))
}

func (r *Run) ship(ctx context.Context, c *client.Client) (*pb.ApplicationSpec, error) {
	program, err := ship.Executable(ctx, c, jobfile.ExecutableName, r.Executable)
	if err != nil {
		return nil, err
	}
	files, err := r.Shipped.Upload(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Made)) {
		file, err := c.Ship(ctx, name, r.Made[name])
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	launch := func(files []*pb.LocalFile, args ...string) *pb.LaunchSpec {
		return &pb.LaunchSpec{Command: append([]string{"./" + jobfile.ExecutableName}, args...), Files: append([]*pb.LocalFile{program}, files...)}
	}
	if r.Job.Launch, err = proto.Marshal(launch(files, jobfile.RoleTask)); err != nil {
		return nil, fmt.Errorf("ship the job's files: %w", err)
	}
	plan := jobfile.Encode(r.Job)
	planFile, err := c.Ship(ctx, jobfile.Name, plan)
	if err != nil {
		return nil, err
	}
	output, err := r.output.MarshalText()
	return &pb.ApplicationSpec{
		Name: api.Head(cmp.Or(r.Name, r.Program.Name), api.MaxNameBytes), Kind: "mapreduce", Queue: r.Queue, Priority: r.Priority,
		RunId: r.RunID, Fingerprint: r.fingerprint(), Tags: r.Tags, NodeLabels: r.NodeLabels, TimeLimitMs: r.TimeLimit.Milliseconds(),
		Master:          launch([]*pb.LocalFile{planFile}, jobfile.RoleMaster),
		MasterResources: r.masterSize(len(plan)).Proto(), MaxAttempts: uint32(jobfile.MasterAttempts.Get(r.Job.Config)),
		LargestContainer: r.largestTask().Proto(),
		Cleanup:          launch(nil, jobfile.RoleCleanup, string(output)),
		Secrets:          r.Secrets, Artifacts: ship.Artifacts(files),
	}, err
}

func (r *Run) masterSize(planBytes int) api.Resources {
	maps, reducers := int64(len(r.Job.Splits)), int64(r.Job.Reducers)
	// A task's state and its link, and each map's bit for each reducer; twice, for the garbage collector.
	needed := 2 * (2*int64(planBytes) + maps*2048 + reducers*4096 + min(maps+reducers, 10_000)*32768 + maps*reducers/8)
	return api.Resources{MilliCPU: masterMilliCPU, MemoryMiB: cmp.Or(int64(jobfile.MasterMemoryMiB.Get(r.Job.Config)), 128+needed>>20)}
}

func (r *Run) largestTask() api.Resources {
	largest := r.Job.Policy(jobstate.Map).Resources
	if r.Job.Reducers == 0 {
		return largest
	}
	// Named resources stay the maps': a node with both kinds' may not exist, and need not.
	reducer := r.Job.Policy(jobstate.Reduce).Resources
	if largest.Named == nil && largest.FitsIn(reducer) {
		return reducer
	}
	if largest.Named == nil {
		largest.MilliCPU, largest.MemoryMiB = max(largest.MilliCPU, reducer.MilliCPU), max(largest.MemoryMiB, reducer.MemoryMiB)
	}
	return largest
}
