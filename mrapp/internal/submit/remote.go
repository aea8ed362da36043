package submit

import (
	"context"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
)

// ErrOutputExists is the error of a run whose output's path is taken.
var ErrOutputExists = storage.ErrExists

// Runner plans a run and starts it somewhere else than on a cluster.
type Runner func(context.Context, *Run) (Remote, error)

// Remote is a run that has been submitted.
type Remote interface {
	ID() string
	// Follow is as console.Follow.
	Follow(context.Context, console.Watch) (*pb.Application, *pb.Report, error)
	Kill(ctx context.Context, reason string) error
}

// OnCluster returns the run that is a cluster's application.
func OnCluster(c *client.Client, id string, private bool) Remote { return application{c, id, private} }

type application struct {
	client  *client.Client
	id      string
	private bool
}

func (a application) ID() string { return a.id }

func (a application) Follow(ctx context.Context, watch console.Watch) (*pb.Application, *pb.Report, error) {
	watch.Private = a.private
	return console.Follow(ctx, a.client, a.id, watch)
}

func (a application) Kill(ctx context.Context, reason string) error {
	_, err := a.client.KillApplication(ctx, &pb.KillApplicationRequest{Id: a.id, Reason: reason})
	return err
}
