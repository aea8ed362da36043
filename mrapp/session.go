package mrapp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/localcluster"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

// Options describe one run of a job: its Inputs, Output, Config, shipped Files and
// Archives, Queue, RunID and so on. Each has a flag of "bobbin run".
type Options = submit.Options

// SessionOptions say where jobs run.
type SessionOptions struct {
	// Cluster is what --cluster takes. If it is empty, the configured cluster is used, or else a private one.
	Cluster string
	// NoPrivate refuses to start a private cluster.
	NoPrivate bool
	// Stderr takes progress and counters. Nil means os.Stderr.
	Stderr io.Writer
	// Runner stands in for a cluster. Package mrtest sets it.
	Runner submit.Runner
}

// Session submits jobs to one cluster. It is safe for concurrent use.
type Session struct {
	options SessionOptions

	mu      sync.Mutex
	cluster *localcluster.Session // opened at the first use, so that bad input starts no private one
	handles []*Handle
	steps   map[string]int // by run id and job: the submissions so far; only under a Driver
	driven  Options        // what the Driver was given
	temps   []Options
}

// Connect returns a session. The program must call Main or RunRole first thing in its main function.
func Connect(options SessionOptions) (*Session, error) {
	options.Stderr = cmp.Or[io.Writer](options.Stderr, os.Stderr)
	if options.NoPrivate && options.Runner == nil {
		if _, err := client.Locate(options.Cluster); err != nil {
			return nil, err
		}
	}
	return &Session{options: options}, nil
}

func (s *Session) open(ctx context.Context) (_ *localcluster.Session, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster == nil {
		if s.cluster, err = localcluster.Open(ctx, s.options.Cluster, !s.options.NoPrivate, s.options.Stderr); err != nil {
			return nil, err
		}
		s.cluster.OnTrouble = func(err error) { s.say("still trying: %v", err) }
	}
	return s.cluster, nil
}

func (s *Session) say(format string, args ...any) {
	fmt.Fprintln(s.options.Stderr, console.Text(fmt.Sprintf(format, args...)))
}

// Submit plans a job and hands it to the cluster. Bad input is refused here, and leaves nothing behind.
func (s *Session) Submit(ctx context.Context, job *Job, options Options) (*Handle, error) {
	options.Config = options.Config.Clone()
	if options.HadoopPaths = options.HadoopPaths || HadoopPaths.Get(options.Config); options.HadoopPaths {
		options.Config[HadoopPaths.Name] = "true" // Hadoop's names are many, and its translation judges them.
	} else {
		for _, warning := range submit.Warnings(options.Config) {
			s.say("warning: %s", warning)
		}
	}
	options.RunID = s.stepID(options.RunID, job.Name)
	run, err := submit.New(job.Engine(), options)
	if err != nil {
		return nil, err
	}
	h := &Handle{session: s, run: run}
	if s.options.Runner != nil {
		h.remote, err = s.options.Runner(ctx, run)
	} else {
		h.remote, err = s.submit(ctx, run)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, run.Store.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handles = append(s.handles, h)
	return h, nil
}

// stepID gives each job of a driver a run id of its own, the same in every retry.
func (s *Session) stepID(runID, job string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if runID == "" || s.steps == nil {
		return runID
	}
	step := runID + "/" + job
	if s.steps[step]++; s.steps[step] > 1 {
		return fmt.Sprintf("%s/%d", step, s.steps[step])
	}
	return step
}

func (s *Session) submit(ctx context.Context, run *submit.Run) (submit.Remote, error) {
	app, err := s.earlier(ctx, run)
	joined := app != nil
	if err == nil && !joined {
		if app, joined, err = s.submitAnew(ctx, run); errors.Is(err, submit.ErrOutputExists) {
			// A twin may have finished since the first look.
			if twin, _ := s.earlier(ctx, run); twin != nil {
				app, joined, err = twin, true, nil
			}
		}
	}
	switch {
	case err != nil:
		return nil, err
	case joined:
		s.say("run id %q is %s (%s): joining it", run.RunID, app.GetId(), api.Word(app.GetState()))
		if app.GetState() == pb.ApplicationState_APPLICATION_STATE_SUCCEEDED && !s.isTemp(run.Output) && submit.CheckOutput(ctx, run.Options) == nil {
			s.say("warning: its output %s is no longer there; a new run id writes it again", run.Output)
		}
	default:
		s.say("submitted %s as %s: %s, %s", app.GetName(), app.GetId(), console.Count(len(run.Job.Splits), "map"), console.Count(run.Job.Reducers, "reducer"))
	}
	cluster, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	return submit.OnCluster(cluster.Client, app.GetId(), cluster.Private), nil
}

// earlier returns the run to join, if there is one. A private cluster remembers none.
func (s *Session) earlier(ctx context.Context, run *submit.Run) (*pb.Application, error) {
	if run.RunID == "" {
		return nil, nil
	}
	if _, err := client.Locate(s.options.Cluster); errors.Is(err, client.ErrNoCluster) {
		return nil, nil
	}
	cluster, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	return run.Earlier(ctx, cluster.Client)
}

func (s *Session) submitAnew(ctx context.Context, run *submit.Run) (*pb.Application, bool, error) {
	if err := s.checkChain(ctx, run); err != nil {
		return nil, false, err
	}
	if err := run.Plan(ctx); err != nil {
		return nil, false, err
	}
	cluster, err := s.open(ctx)
	if err != nil {
		return nil, false, err
	}
	return run.Submit(ctx, cluster.Client)
}

// checkChain refuses to begin a driver's chain of jobs whose last one will find its output taken.
// With a run id that is known only here, once the first job has had no earlier run to join.
func (s *Session) checkChain(ctx context.Context, run *submit.Run) error {
	s.mu.Lock()
	driven, first := s.driven, len(s.handles) == 0
	s.mu.Unlock()
	if !first || driven.RunID == "" || driven.Output == "" || !s.isTemp(run.Output) {
		return nil
	}
	return submit.CheckOutput(ctx, driven)
}

func (s *Session) isTemp(output string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.temps, func(temp Options) bool { return temp.Output == output })
}

// Run submits a job and waits for it.
func (s *Session) Run(ctx context.Context, job *Job, options Options) (Counters, error) {
	h, err := s.Submit(ctx, job, options)
	if err != nil {
		return nil, err
	}
	err = h.Wait(ctx)
	return h.Counters(), err
}

// TempOutput returns a path beside options.Output for a job whose output only feeds another.
// Close removes it. After a driver with a run id has failed, it stays for the retry.
func (s *Session) TempOutput(options Options, name string) string {
	unique := rand.Text()
	if options.RunID != "" {
		unique = options.RunID
	}
	options.HadoopPaths = options.HadoopPaths || HadoopPaths.Get(options.Config)
	sum := sha256.Sum256([]byte(unique + "\x00" + options.Output))
	path, err := submit.Beside(options, fmt.Sprintf(".bobbin-%s-%x", url.PathEscape(name), sum[:8]))
	if err != nil || options.Output == "" {
		return options.Output // Submit will refuse it, and say why.
	}
	options.Output = path
	s.mu.Lock()
	defer s.mu.Unlock()
	s.temps = append(s.temps, options)
	return options.Output
}

// Close ends the session. Jobs that are still running go on, unless the cluster is a private one.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		errs            []error
		failed, running bool
	)
	ctx := context.Background()
	for _, h := range s.handles {
		failed, running = failed || h.failed(), running || !h.ended()
	}
	if s.cluster != nil {
		errs = append(errs, s.cluster.Close(failed))
	}
	private := s.cluster != nil && s.cluster.Private
	for _, h := range s.handles {
		if h.failed() || private && !h.ended() {
			errs = append(errs, h.run.Cleanup(ctx, h.ID()))
		}
		errs = append(errs, h.run.Store.Close())
	}
	for _, temp := range s.temps {
		if private || !running {
			errs = append(errs, submit.Remove(ctx, temp))
		}
	}
	s.cluster, s.handles, s.temps = nil, nil, nil
	return errors.Join(errs...)
}
