package mrapp

import (
	"context"
	"errors"
	"flag"
	"slices"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

// Program is what a command line runs: a *Job or a *Driver.
type Program interface {
	describe() (name, summary string)
	jobs() []*Job
}

// Driver is a program of several jobs, or with flags of its own. It runs only in the client.
type Driver struct {
	Name    string
	Summary string
	// Jobs lists every job that Run may submit, since tasks find theirs by name.
	Jobs []*Job
	// Flags, if set, adds flags to those of "bobbin run".
	Flags func(*flag.FlagSet)
	// Run gets the options that the command line gave. If it fails, the jobs that it left running are killed.
	// With a run id, each job gets an id of its own under it, so that a retry goes on from the first that had not succeeded.
	Run func(ctx context.Context, s *Session, options Options) error
}

func (j *Job) describe() (name, summary string)    { return j.Name, j.Summary }
func (j *Job) jobs() []*Job                        { return []*Job{j} }
func (d *Driver) describe() (name, summary string) { return d.Name, d.Summary }
func (d *Driver) jobs() []*Job                     { return d.Jobs }

// Drive runs a driver in this session.
func (s *Session) Drive(ctx context.Context, driver *Driver, options Options) error {
	// Otherwise only the last job would notice, after all the others have run.
	if options.Output != "" && options.RunID == "" {
		if err := submit.CheckOutput(ctx, options); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.steps, s.driven = map[string]int{}, options
	s.mu.Unlock()

	err := driver.Run(ctx, s, options)
	if err == nil {
		return nil
	}
	s.mu.Lock()
	handles := slices.Clone(s.handles)
	s.temps = slices.DeleteFunc(s.temps, func(temp Options) bool { return temp.RunID != "" && (s.cluster == nil || !s.cluster.Private) })
	s.mu.Unlock()
	stop, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	cancel(err)
	for _, h := range handles {
		if !h.ended() && !errors.Is(err, client.ErrUnreachable) {
			_ = h.Watch(stop, nil) // That kills it, and the driver's error is the one to report.
		}
	}
	return err
}
