package client

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const longPoll = 25 * time.Second

// Submit records an application, exactly once however often the call is repeated
// underneath. Joined reports that spec's run id matched an earlier application.
// If the outcome is unknown, the error comes with the id that it would have.
func (c *Client) Submit(ctx context.Context, spec *pb.ApplicationSpec) (app *pb.Application, joined bool, err error) {
	fresh, err := c.NewApplication(ctx, &pb.NewApplicationRequest{})
	if err != nil {
		return nil, false, err
	}
	submitted, err := c.SubmitApplication(ctx, &pb.SubmitApplicationRequest{Id: fresh.GetId(), Spec: spec})
	if err != nil {
		return &pb.Application{Id: fresh.GetId()}, false, err
	}
	return submitted.GetApplication(), submitted.GetApplication().GetId() != fresh.GetId(), nil
}

// Wait returns an application, with its report but no spans, once it has ended.
// OnChange, if not nil, sees each earlier state that the call learns of.
func (c *Client) Wait(ctx context.Context, id string, onChange func(*pb.Application)) (*pb.Application, *pb.Report, error) {
	request := &pb.GetApplicationRequest{Id: id, WaitMs: longPoll.Milliseconds(), Report: pb.ReportDetail_REPORT_DETAIL_SUMMARY}
	for {
		response, err := c.GetApplication(ctx, request)
		if err != nil {
			return nil, nil, err
		}
		app := response.GetApplication()
		if api.Ended(app.GetState()) {
			return app, response.GetReport(), nil
		}
		if onChange != nil {
			onChange(app)
		}
		request.Revision = app.GetRevision()
	}
}
