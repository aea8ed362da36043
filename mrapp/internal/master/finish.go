package master

import (
	"context"
	"fmt"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/mrapp/internal/commit"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

// checkpoint says that the output is published. It holds what fits of the
// report, since the records that a successor could build one from go next.
type checkpoint struct{ Report []byte }

// commit follows the order that package commit describes.
func (m *master) commit(ctx context.Context, end jobstate.Commit, report *pb.Report) error {
	if err := m.ledger.Seal(ctx, end.Attempts); err != nil {
		return err
	}
	if err := m.Cluster.BeginCommit(ctx); err != nil {
		return err
	}
	if err := m.ledger.Publish(ctx, jobfile.SuccessFile.Get(m.job.Config)); err != nil {
		return err
	}
	summary := &pb.Report{Progress: 1, Phases: report.GetPhases(), Counters: report.GetCounters(), Notes: report.GetNotes()}
	if proto.Size(summary) > api.MaxCheckpointBytes-1024 {
		summary.Counters = nil
	}
	encoded, _ := proto.Marshal(summary) // Its text is valid, and the output counts for more than a report.
	if err := m.Cluster.SaveCheckpoint(ctx, jobfile.Encode(checkpoint{encoded})); err != nil {
		return err
	}
	m.removeStaging(ctx)
	return nil
}

func (m *master) resumeAfterCommit(ctx context.Context) error {
	saved, err := jobfile.Decode[checkpoint]("the checkpoint", m.Checkpoint)
	if report := new(pb.Report); err == nil && proto.Unmarshal(saved.Report, report) == nil {
		m.Cluster.Publish(report)
	}
	m.removeStaging(ctx)
	return nil
}

// removeStaging cannot fail the job, whose output is there.
func (m *master) removeStaging(ctx context.Context) {
	if err := commit.Cleanup(ctx, m.store, m.output); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
