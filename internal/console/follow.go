package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

// WaitPatience is how long a waiting client outlasts a cluster without a leader.
const WaitPatience = 5 * time.Minute

// Watch says how to follow an application.
type Watch struct {
	// Private says that the cluster ends with this command, so that no other can ask it for logs.
	Private bool
	// Out takes the progress: a bar if it is a terminal, else plain lines. Nil shows nothing.
	Out io.Writer
	// Quiet shows only waits and trouble, for a command whose application has output of its own.
	Quiet bool
	// Kill makes the end of the context kill the application, and wait for that, instead of leaving it.
	Kill bool
	// OnChange, if set, sees each state before the last.
	OnChange func(*pb.Application)
}

// Submit records an application, and tells out its id. An interruption does not stop
// it halfway, since only an application whose id is known can be killed.
func Submit(ctx context.Context, c *client.Client, spec *pb.ApplicationSpec, out io.Writer) (*pb.Application, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	app, joined, err := c.Submit(context.WithoutCancel(ctx), spec)
	switch {
	case app != nil && errors.Is(err, client.ErrUnreachable):
		return nil, fmt.Errorf("%s may or may not have been submitted: %w", app.GetId(), err)
	case err != nil:
		return nil, err
	case joined:
		fmt.Fprintf(out, "run id %q is %s (%s): joining it\n", spec.GetRunId(), app.GetId(), api.Word(app.GetState()))
	default:
		fmt.Fprintf(out, "submitted %s as %s\n", Cell(spec.GetName()), app.GetId())
	}
	return app, nil
}

// Follow waits for an application to end. If it ends without success, the
// application and report come with the error that Outcome gives.
func Follow(ctx context.Context, c *client.Client, id string, watch Watch) (*pb.Application, *pb.Report, error) {
	display := newDisplay(watch.Out, watch.Quiet)
	defer display.close()
	c = c.Clone()
	c.Patience = WaitPatience
	c.OnTrouble = func(err error) { display.say(fmt.Sprintf("still trying; running containers go on: %v", err)) }
	onChange := func(app *pb.Application) {
		display.update(app)
		if watch.OnChange != nil {
			watch.OnChange(app)
		}
	}
	app, report, err := c.Wait(ctx, id, onChange)
	if err != nil && ctx.Err() != nil {
		if !watch.Kill {
			return nil, nil, WithStatus(fmt.Errorf("stopped waiting; %s goes on", id), StatusUnknown)
		}
		display.say(fmt.Sprintf("killing %s (interrupt again to leave at once)", id))
		reason := "its client stopped: " + context.Cause(ctx).Error()
		ctx = context.WithoutCancel(ctx)
		_, err = c.KillApplication(ctx, &pb.KillApplicationRequest{Id: id, Reason: reason})
		if err != nil && api.Code(err) == connect.CodeFailedPrecondition {
			display.say(err.Error())
			err = nil
		}
		if err == nil {
			app, report, err = c.Wait(ctx, id, onChange)
		}
	}
	if errors.Is(err, client.ErrUnreachable) {
		return nil, nil, fmt.Errorf("the outcome of %s is unknown (try `bobbin app wait %[1]s`): %w", id, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return app, report, outcome(app, report, watch.Private)
}
